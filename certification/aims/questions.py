"""The aims that end in an estimate: answering a research question, and comparing versions."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar

from django import forms
from django.urls import reverse

from annotation.aims import FILE, QUESTION
from annotation.columns import sampled_columns, sampled_values
from certification.aims.contract_steps import (
    ContractStartForm,
    Finder,
    contract_result,
    latest_of,
    sample_step,
)
from certification.aims.pairs import ONE_OR_TWO, twins
from certification.cohorts.budget import left_for_evidence
from certification.kinds import KINDS, accepting
from certification.models import Contract
from certification.questions.posing import LEAST_SIZE, USUAL_SIZE
from certification.questions.systems import SIDES
from judging.aims.model_step import LABELLER
from judging.aims.start_forms import in_dollars
from judging.labellers import answer_columns
from projects.aims.forms import Quote, Ways, start_step
from projects.aims.guide import AimStep, Button, Guide, ProjectAim, has_aim
from projects.errors import Invalid
from projects.models import Project
from projects.options import Layout
from projects.schemes import Question
from projects.words import count

COMPARING = ("difference", "win_rates")
VERSION_WORDS = ("version", "system", "variant", "release", "model", "arm", "group")
BASELINE_WORDS = ("old", "base", "control", "before", "prev", "current", "prod")
MOST_VALUES = 60


class EstimateForm(ContractStartForm):
    """A subclass names its fields as its kind of contract names the options."""

    kind: ClassVar[str]
    folded: tuple[str, ...] = ("confidence",)

    items = forms.IntegerField(
        label="Items for people to label",
        min_value=LEAST_SIZE,
        max_value=100_000,
        initial=USUAL_SIZE,
        help_text="More give a more exact result. Four times as many about halve its margin of error.",
    )

    def prepare(self) -> None:
        super().prepare()
        self.hidden = {*Layout.of(self.project).open_keys, *answer_columns(self.project)}
        self.order_fields([name for name in self.fields if name != "items"])
        if "label" in self.fields:
            names = [each.name for each in self.asked.question.labels]
            self.offer("label", list(zip(names, names, strict=True)))
            if not names:
                del self.fields["label"]

    def links(self) -> list[Button]:
        full = reverse("admin:certification_contract_add", query={"project": self.project.pk})
        return [*super().links(), Button("See every kind of question", full)]

    def columns(self) -> list[tuple[str, str]]:
        return [(name, name) for name in sampled_columns(self.project) if name not in self.hidden]

    def quote(self) -> Quote:
        items = min(self.value("items"), self.project.size)
        note = "How exact the result will be depends on how good the model is, which nobody knows yet."
        note += f" Its intervals will have {self.value('confidence'):g}% confidence."
        work = f"to label {count(self.project.size, 'item')}"
        return Quote(f"About {items:,}", note, *in_dollars(self.model_cost(), work))

    def options(self) -> dict[str, Any]:
        known = KINDS[self.kind].Options.model_fields.keys() - {"model"}
        return {name: value for name, value in self.cleaned_data.items() if name in known}

    def save(self) -> None:
        left = left_for_evidence(self.project)
        if left is not None and left < self.cleaned_data["items"]:
            self.allow_labels(self.cleaned_data["items"])
        self.make_contract(self.kind, self.options())


HOW = (
    "The model labels every item, and people label a random sample without seeing its answers. The sample corrects "
    "the model’s mistakes, so the result is what people would have found."
)


class SharesForm(EstimateForm):
    kind = "ppi"
    title = "How common is each answer?"
    about = f"You get each answer’s share of the items, with an interval. {HOW}"


class GroupsForm(EstimateForm):
    kind = "groups"
    title = "How common in each group?"
    about = f"You get an answer’s share in each group of items, with an interval. {HOW}"

    label = forms.ChoiceField(label="Answer to count")
    by = forms.ChoiceField(label="Column that names the group")

    def prepare(self) -> None:
        super().prepare()
        self.offer("by", [("", "Choose a column"), *self.columns()])


class RegressionForm(EstimateForm):
    kind = "regression"
    title = "What predicts an answer?"
    about = f"You get a regression of an answer on columns of your file, with intervals. {HOW}"

    label = forms.ChoiceField(label="Answer to predict")
    predictors = forms.MultipleChoiceField(
        label="Columns that may predict it", widget=forms.CheckboxSelectMultiple
    )

    def prepare(self) -> None:
        super().prepare()
        self.offer("predictors", self.columns())


def _oldest_first(versions: list[str]) -> list[str]:
    """Names that suggest a baseline come first, and whole numbers in their order."""
    return sorted(
        versions, key=lambda name: (not name.lower().startswith(BASELINE_WORDS), len(name) * name.isdigit())
    )


class TwoGroupsForm(EstimateForm):
    kind = "difference"
    title = "Do two groups differ?"
    about = f"You learn whether an answer is commoner in one group of items than in another. {HOW}"
    no_column = "The file has no column that puts the items in groups. Import one that has."

    group = forms.ChoiceField(label="One group")
    baseline = forms.ChoiceField(label="Group to compare it with", required=False)
    label = forms.ChoiceField(label="Answer to count")

    def prepare(self) -> None:
        super().prepare()
        found = {k: v for k, v in sampled_values(self.project, MOST_VALUES).items() if k not in self.hidden}
        names = sorted(found, key=lambda name: not any(word in name.lower() for word in VERSION_WORDS))
        choices = [
            (name, [(json.dumps([name, v]), f"{name}: {v}") for v in _oldest_first(found[name])])
            for name in names
        ]
        self.values, first = found, choices[0][1] if choices else []
        self.offer("group", choices, first[1][0] if first else None)
        other = ("", "The same column’s other value")
        self.offer("baseline", [other, *choices], first[0][0] if len(first) > 2 else "")
        if not choices:
            self.fields["group"].help_text = self.no_column

    def quote(self) -> Quote:
        quote = super().quote()
        note = "If the two groups have no more items than that, people label them all and the model saves nothing."
        return replace(quote, labels_note=f"{quote.labels_note} {note}")

    def clean(self) -> None:
        given = self.cleaned_data
        if "group" not in given or "baseline" not in given:
            return
        by, group = json.loads(given["group"])
        others = [json.dumps([by, value]) for value in self.values[by] if value != group]
        if not given["baseline"] and len(others) == 1:
            given["baseline"] = others[0]
        elif given["baseline"] not in others:
            self.add_error(
                "baseline", f"Choose two values of the same column. Here that is another of “{by}”."
            )

    def options(self) -> dict[str, Any]:
        (by, group), (_, baseline) = (json.loads(self.cleaned_data[name]) for name in ("group", "baseline"))
        return super().options() | {"by": by, "group": group, "baseline": baseline}


class DifferenceForm(TwoGroupsForm):
    title = "Each item is from one version"
    about = f"You learn whether one version gets the good answer more often than another. {HOW}"
    no_column = (
        "The file has no column that names the versions. Import one that has, such as “version” with A and B."
    )
    folded = ("paired", "confidence")

    group = forms.ChoiceField(label="New version")
    baseline = forms.ChoiceField(label="Version to compare it with", required=False)
    label = forms.ChoiceField(
        label="The good answer", help_text="The version that gets it more often is better."
    )
    paired = forms.ChoiceField(
        label="Column that both versions share",
        required=False,
        help_text="If both did the same tasks, name the column of the task. That makes the comparison sharper.",
    )

    def prepare(self) -> None:
        super().prepare()
        self.offer("paired", [("", "No column"), *self.columns()])
        if "label" in self.fields:  # no default, since a wrong one would turn the verdict round
            labels = [(each.name, each.name) for each in self.asked.question.labels]
            self.offer("label", [("", "Choose an answer"), *labels])

    def options(self) -> dict[str, Any]:
        return super().options() | {"better": "higher"}


class WinRatesForm(EstimateForm):
    kind = "win_rates"
    title = "Columns name the versions"
    about = f"You learn how often each version is preferred to the one that it is paired with. {HOW}"

    system_a = forms.ChoiceField(label="Column that names the first side’s version")
    system_b = forms.ChoiceField(label="Column that names the second side’s version")

    def prepare(self) -> None:
        super().prepare()
        columns = sampled_columns(self.project)
        for name, guess in zip(SIDES, _naming_columns(self.guide) or ("", ""), strict=True):
            self.offer(name, [("", "Choose a column"), *zip(columns, columns, strict=True)], guess)


class SidesForm(EstimateForm):
    kind = "win_rates"
    title = "Each output’s column is one version"
    about = f"You learn how often people prefer the output in one column to that in the other. {HOW}"

    def options(self) -> dict[str, Any]:
        pair = self.asked.question.pair
        if not pair or len(pair.side_keys) < 2:
            raise Invalid("This needs a question about two outputs that each have a column.")
        return super().options() | dict(zip(SIDES, pair.side_keys, strict=True)) | {"by_column": True}


def _naming_columns(guide: Guide) -> tuple[str, str] | None:
    """The two columns that seem to name the versions on a pair's sides."""
    found = twins(sampled_columns(guide.project))
    shown = Layout.of(guide.project).open_keys
    named = [pair for pair in found if any(word in pair[0].lower() for word in VERSION_WORDS)]
    hidden = (pair for pair in named if pair[0] not in shown)
    return next(hidden, SIDES if SIDES in found else None)


def _comparisons(guide: Guide) -> Ways:
    ways: Ways = {}
    if any(scheme.question.pair for scheme in guide.schemes):
        ways = {"pairs": WinRatesForm} if _naming_columns(guide) else {}
        ways |= {"sides": SidesForm, "pairs": WinRatesForm}
    if not all(scheme.question.pair for scheme in guide.schemes):
        ways["difference"] = DifferenceForm
    return ways


QUESTIONS: dict[str, type[EstimateForm]] = {
    "shares": SharesForm,
    "groups": GroupsForm,
    "difference": TwoGroupsForm,
    "regression": RegressionForm,
}


def _countable(question: Question) -> bool:
    return bool(question.has_classes or question.numeric)


def _question(project: Project) -> Contract | None:
    """Where no aim is chosen, every kind of contract that has no aim of its own counts as a question."""
    if not has_aim(project):
        return latest_of(KINDS.keys() - {*accepting(), *COMPARING})(project)
    own = _newest_first(project, [form.kind for form in QUESTIONS.values()])
    return next((each for each in own if not _ranks(each)), None)


def _comparison(project: Project) -> Contract | None:
    found = _newest_first(project, COMPARING)
    return next((each for each in found if _ranks(each) or not has_aim(project)), None)


def _newest_first(project: Project, kinds: Iterable[str]) -> Iterable[Contract]:
    return project.contracts.filter(kind__in=kinds).select_related("scheme").order_by("-id")


def _ranks(contract: Contract) -> bool:
    """Both aims can ask for a difference. Only comparing versions calls one side better."""
    return contract.kind == "win_rates" or contract.options.get("better", "neither") != "neither"


def _start(text: str, find: Finder, offered: Callable[[Guide], Ways]) -> AimStep:
    """A start that can be taken again, for another question."""

    def last_made(guide: Guide) -> Contract | None:
        return find(guide.project)

    return replace(start_step(text, last_made, offered), last_made=last_made)


RESEARCH = ProjectAim(
    title="Answer a research question",
    about="Learn how common something is, whether groups differ, or what predicts it, with intervals for a paper.",
    order=30,
    precedence=2,
    file="Add the texts to study. Keep any columns that you want to compare by, such as a date or a group.",
    steps=[
        FILE,
        QUESTION,
        LABELLER,
        _start(
            "Choose what you want to know, and see what it takes to find out.",
            _question,
            lambda guide: {**QUESTIONS},
        ),
        sample_step(_question),
    ],
    result=contract_result(_question),
    evident=lambda project: bool(_question(project)),
    fits=_countable,
)

COMPARE = ProjectAim(
    title="Compare versions",
    about="Learn whether a new prompt, model or release does better than the old one.",
    order=50,
    precedence=3,
    file="Add the outputs of both versions. Give each output a row, with a column that names its version, or put two "
    "outputs for the same request in one row.",
    steps=[
        FILE,
        ONE_OR_TWO,
        LABELLER,
        _start(
            "Say which versions to compare, and see what it takes to tell which is better.",
            _comparison,
            _comparisons,
        ),
        sample_step(_comparison),
    ],
    result=contract_result(_comparison),
    evident=lambda project: bool(_comparison(project)),
    fits=_countable,
)
