"""A dataset card: what the labels are, who made them, and how far a model may have steered them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from django.utils import timezone

from annotation.agreement.anchoring import anchoring_summary, dataset_card_lines
from annotation.codebook import versions
from annotation.codebook.history import label_line
from annotation.export.walk import (
    CERTIFIED,
    CORRECTED,
    PROVISIONAL,
    UNCERTIFIED,
    Labelled,
    label_reader,
    walk,
    with_machine_labels,
)
from annotation.labels import NOT_ASKED, Final
from projects.models import Project, Scheme
from projects.options import About
from projects.schemes import Question
from projects.words import count

MARKUP = re.compile(r"([\\`*_\[\]<>|#&!~])")
MOST_LABELS = 50
ORIGINS = {
    "review": "A reviewer's decision",
    "consensus": "The consensus of several annotators",
    "single": "One annotator",
    CERTIFIED: "A model, under a certificate",
    CORRECTED: "A model corrected from people's labels, under a certificate",
    UNCERTIFIED: "A model, uncertified: nothing was tested",
    PROVISIONAL: "A model, provisional: the stream's certificate does not cover it yet",
    "tie": "No label: the annotators are tied",
    NOT_ASKED: "No label: the item's other labels hide the question",
    None: "No label: no person has answered",
}


@dataclass
class LabelCounts:
    origins: Counter[str | None] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    annotators: Counter[str] = field(default_factory=Counter)
    earlier: int = 0  # labels that were made under an earlier meaning

    def add(self, question: Question, label: Final, item: Labelled) -> None:
        self.origins[label.origin] += 1
        self.earlier += item.of_earlier_meaning(question.name, label)
        for answer in item.answers_to(question.name):
            self.annotators[answer.annotator] += 1
        if label.value is not None and question.has_classes:
            self.labels.update(question.labels_in(label.value))


def dataset_card(project: Project, extra: Sequence[str] = (), items: Iterable[Labelled] | None = None) -> str:
    """Markdown, with `extra` sections after the schemes. It reads every item, so call it from a job."""
    schemes = list(project.schemes.all())
    tallies = {scheme.name: LabelCounts() for scheme in schemes}
    labels_of, size = label_reader(project), 0
    for item in with_machine_labels(project, walk(project)) if items is None else items:
        size += 1
        labels = labels_of(item)
        for scheme in schemes:
            tallies[scheme.name].add(scheme.question, labels[scheme.name], item)
    people = {name for tally in tallies.values() for name in tally.annotators}
    parts = [
        f"# {escaped(project.name)}",
        f"{count(size, 'item')}, {count(len(people), 'annotator')}. "
        f"Exported from Potato Site on {timezone.localdate()}.",
        *filter(None, [escaped(About.of(project).origin)]),
        *(["## Instructions to annotators", quoted(project.instructions)] if project.instructions else []),
        *(part for scheme in schemes for part in _scheme_parts(scheme, tallies[scheme.name])),
        *extra,
        "## For the publisher to add",
        "Where the items came from, their licence, who the annotators were, and what the data should not be used for.",
    ]
    return "\n\n".join(parts) + "\n"


def escaped(text: str) -> str:
    """Escape a user's text for one line of Markdown."""
    return MARKUP.sub(r"\\\1", " ".join(text.split()))


def quoted(text: str) -> str:
    return "\n".join(f"> {escaped(line)}".rstrip() for line in text.splitlines())


def _table(heads: tuple[str, str], rows: Iterable[tuple[str, int]]) -> str:
    return "\n".join(
        [f"| {heads[0]} | {heads[1]} |", "|---|--:|", *(f"| {name} | {n:,} |" for name, n in rows)]
    )


def _wordings(scheme: Scheme) -> Iterator[str]:
    """Each codebook version that people's labels were made under."""
    rows = scheme.answers.standing().values_list("codebook_version").annotate(**versions.TALLIES)
    used = {number: versions.answers_and_decisions(*tallies) for number, *tallies in rows}
    if used:
        yield "### The wording that annotators read"
    if 0 in used:
        yield f"{used[0]} had an earlier meaning, whose wording was not recorded."
    for version in scheme.codebook.filter(number__in=list(used)):
        wording, which = version.wording, "the present" if version.meaning == scheme.meaning else "an earlier"
        yield f"Codebook version {version.number}, with {which} meaning: {used[version.number]}."
        lines = [wording["description"], *map(label_line, wording["labels"][:MOST_LABELS])]
        lines += [f"{name}: {value}" for name, value in wording["options"].items() if name != "display_logic"]
        if more := wording["labels"][MOST_LABELS:]:
            lines.append(f"And {count(len(more), 'more label')}.")
        if wording["instructions"] != scheme.project.instructions:
            lines.append(f"The instructions at that time: {wording['instructions'] or 'none'}")
        yield quoted("\n\n".join(filter(None, lines)))


def _scheme_parts(scheme: Scheme, tally: LabelCounts) -> Iterator[str]:
    yield f"## {escaped(scheme.name)}"
    yield f"{escaped(scheme.description)} ({scheme.type})"
    if tally.earlier:
        yield (
            f"**{count(tally.earlier, 'item has', 'items have')} a label that answers an earlier meaning of this "
            "question.** The tables count those too, and each wording is given below."
        )
    origins = [(words, tally.origins[origin]) for origin, words in ORIGINS.items() if tally.origins[origin]]
    yield _table(("The label comes from", "Items"), origins)
    if tally.labels:
        unit = "Spans" if scheme.question.marks_text else "Links" if scheme.question.compound else "Items"
        yield _table(
            ("Label", unit), ((escaped(name), n) for name, n in tally.labels.most_common(MOST_LABELS))
        )
    if scheme.question.marks_text:
        yield "Offsets count Unicode code points into the text as imported. The end is not included."
    yield from _wordings(scheme)
    if tally.annotators:
        yield f"{count(len(tally.annotators), 'annotator')} gave {count(tally.annotators.total(), 'answer')}."
        yield "### What the annotators could see"
        yield "People tend to follow a suggestion that they can see. Figures come with their 95% interval and n."
        yield "\n".join(f"- {line}" for line in dataset_card_lines(anchoring_summary(scheme)))
