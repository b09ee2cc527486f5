"""The tables that only some schemes have: a row for each step, and a score for each text of best-worst scaling."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from annotation.export.rows import Row, changed_meanings
from annotation.export.walk import Labelled, label_reader
from annotation.export.writers import Columns
from projects.errors import Invalid
from projects.models import Project
from projects.options import Layout
from projects.schemes import Question
from projects.schemes.step_items import words_of
from projects.traces import steps_of

LEVEL = 0.95
EARLIER = "earlier_meaning"


def _step_rows(project: Project, questions: list[Question], items: Iterable[Labelled]) -> Iterator[Row]:
    layout, labels_of = Layout.of(project), label_reader(project)
    for item in items:
        shown, found = layout.visible(item.fields), labels_of(item)
        for question in questions:
            value, origin, votes = found[question.name]
            label = {} if value is None else question.by_step(value, shown)
            given = [(vote.annotator, question.by_step(vote.value, shown)) for vote in votes]
            for step in steps_of(shown.get(question.text_key(shown))) if label or given else ():
                answers = [
                    {"annotator": who, "value": own[step.number]} for who, own in given if step.number in own
                ]
                if answers or step.number in label:
                    yield {
                        "id": item.id,
                        "schema": question.name,
                        "step": step.number,
                        "speaker": step.speaker,
                        "kind": step.kind,
                        "text": words_of(step),
                        "label": label.get(step.number),
                        "origin": origin,
                        "answers": answers,
                        EARLIER: item.of_earlier_meaning(question.name, found[question.name]),
                    }


def _score_rows(project: Project, questions: list[Question], items: Iterable[Labelled]) -> Iterator[Row]:
    """Each text's share of best less its share of worst. Tuples weigh the same, and the interval counts them."""
    import numpy as np

    from labelstats.agreement.intervals import clustered_share

    layout, labels_of = Layout.of(project), label_reader(project)
    scores: dict[tuple[str, str], list[list[int]]] = defaultdict(list)
    earlier = set()
    for item in items:
        shown, found = layout.visible(item.fields), labels_of(item)
        for question in questions:
            here = defaultdict(list)
            for vote in found[question.name].answers:
                for text, score in question.text_scores(vote.value, shown):
                    here[text].append(score)
                    if not vote.present:
                        earlier.add((question.name, text))
            for text, given in here.items():
                scores[question.name, text].append(given)
    means = {key: [fmean(given) for given in tuples] for key, tuples in scores.items()}
    for key in sorted(means, key=lambda key: (key[0], -fmean(means[key]))):
        shares, every = (np.array(means[key]) + 1) / 2, [score for given in scores[key] for score in given]
        found_share = clustered_share(shares, np.ones(len(shares)), level=LEVEL, method="").stretched(-1)
        yield {
            "schema": key[0],
            "text": key[1],
            "score": fmean(means[key]),
            "lo": found_share.lo,
            "hi": found_share.hi,
            "tuples": len(shares),
            "answers": len(every),
            "best": every.count(1),
            "worst": every.count(-1),
            EARLIER: key in earlier,
        }


class OwnTable(NamedTuple):
    title: str
    needs: str
    fits: Callable[[Question], bool]
    columns: Columns
    rows: Callable[[Project, list[Question], Iterable[Labelled]], Iterator[Row]]

    def questions(self, project: Project) -> list[Question]:
        found = [scheme.question for scheme in project.schemes.all() if self.fits(scheme.question)]
        if not found:
            raise Invalid(f"That table needs {self.needs}, and this project has none.")
        return found

    def table(self, project: Project, items: Iterable[Labelled]) -> tuple[Columns, Iterator[Row]]:
        """Its columns and rows, which have the mark of an earlier meaning only if a question has had one."""
        questions, columns = self.questions(project), self.columns
        if {each.name for each in questions}.intersection(changed_meanings(project)):
            columns = columns | {EARLIER: "flag"}
        return columns, (
            {name: row[name] for name in columns} for row in self.rows(project, questions, items)
        )


OWN_TABLES = {
    "step": OwnTable(
        "Step: its number, its label, and each annotator’s answer",
        "a scheme that asks about steps",
        lambda question: question.about_steps,
        {
            "id": "text",
            "schema": "text",
            "step": "integer",
            **dict.fromkeys(("speaker", "kind", "text", "label", "origin", "answers"), "text"),
        },
        _step_rows,
    ),
    "score": OwnTable(
        "Text of best-worst scaling: its score, with an interval",
        "a bws scheme",
        lambda question: question.scores_texts,
        {
            "schema": "text",
            "text": "text",
            **dict.fromkeys(("score", "lo", "hi"), "number"),
            **dict.fromkeys(("tuples", "answers", "best", "worst"), "integer"),
        },
        _score_rows,
    ),
}
