"""The aims that end in an estimate: answering a research question, and comparing versions."""

import json
from typing import Any, ClassVar

from django import forms

from annotation.aims import FILE, QUESTION
from annotation.columns import sampled_columns, sampled_values
from certification.aims.corpus import ContractStartForm, contract_result, latest_of, sample_step
from certification.cohorts.budget import left_for_evidence
from certification.kinds import KINDS, accepting
from certification.models import Contract
from certification.questions.posing import LEAST_SIZE, USUAL_SIZE
from judging.aims import LABELLER, in_dollars
from judging.labellers import answer_columns
from projects.aims.forms import Quote, StepForm, start_step
from projects.aims.guide import Guide, ProjectAim, has_aim
from projects.models import Project
from projects.options import Layout
from projects.schemes import Question
from projects.words import count

COMPARING = ("difference", "win_rates")
VERSION_WORDS = ("version", "system", "variant", "release", "model", "arm", "group")
BASELINE_WORDS = ("old", "base", "control", "before", "prev", "current", "prod")
MOST_VALUES = 60
NO_VERSIONS = (
    "The file has no column that names the versions. Import one that has, such as “version” with A and B."
)


class EstimateForm(ContractStartForm):
    """A subclass names its fields as its kind of contract names the options."""

    kind: ClassVar[str]
    folded: tuple[str, ...] = ("confidence",)

    items = forms.IntegerField(
        label="Items for people to label",
        min_value=LEAST_SIZE,
        max_value=100_000,
        initial=USUAL_SIZE,
        help_text="Four times as many make the interval about half as wide.",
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

    def columns(self) -> list[tuple[str, str]]:
        return [(name, name) for name in sampled_columns(self.project) if name not in self.hidden]

    def quote(self) -> Quote:
        items = min(self.value("items"), self.project.size)
        note = "How narrow the interval will be depends on how good the model is, which nobody knows yet."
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
    title = "Does it differ between groups?"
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
    return sorted(versions, key=lambda name: not name.lower().startswith(BASELINE_WORDS))


class DifferenceForm(EstimateForm):
    kind = "difference"
    title = "Each item is from one version"
    about = f"You learn whether one version gets the good answer more often than another. {HOW}"
    folded = ("paired", "confidence")

    group = forms.ChoiceField(label="New version")
    baseline = forms.ChoiceField(label="Version to compare it with")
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
        found = {k: v for k, v in sampled_values(self.project, MOST_VALUES).items() if k not in self.hidden}
        names = sorted(found, key=lambda name: not any(word in name.lower() for word in VERSION_WORDS))
        choices = [
            (name, [(json.dumps([name, v]), f"{name}: {v}") for v in _oldest_first(found[name])])
            for name in names
        ]
        for field, place in (("group", 1), ("baseline", 0)):
            self.offer(field, choices, choices[0][1][place][0] if choices else None)
        if not choices:
            self.fields["group"].help_text = NO_VERSIONS
        self.offer("paired", [("", "No column"), *self.columns()])
        if "label" in self.fields:  # no default, since a wrong one would turn the verdict round
            labels = [(each.name, each.name) for each in self.asked.question.labels]
            self.offer("label", [("", "Choose an answer"), *labels])

    def clean(self) -> None:
        columns = {
            json.loads(sent)[0] for name in ("group", "baseline") if (sent := self.cleaned_data.get(name))
        }
        if len(columns) > 1:
            self.add_error("baseline", "Choose two values of the same column.")

    def options(self) -> dict[str, Any]:
        (by, group), (_, baseline) = (json.loads(self.cleaned_data[name]) for name in ("group", "baseline"))
        return super().options() | {"by": by, "group": group, "baseline": baseline, "better": "higher"}


class WinRatesForm(EstimateForm):
    kind = "win_rates"
    title = "Each item is a pair"
    about = f"You learn how often each version is preferred to the one that it is paired with. {HOW}"

    system_a = forms.ChoiceField(label="Column that names the first side’s version", initial="system_a")
    system_b = forms.ChoiceField(label="Column that names the second side’s version", initial="system_b")

    def prepare(self) -> None:
        super().prepare()
        for name in ("system_a", "system_b"):
            self.offer(name, [("", "Choose a column"), *self.columns()])


def _comparisons(guide: Guide) -> dict[str, type[StepForm]]:
    pairs = any(scheme.question.pair for scheme in guide.schemes)
    return ({"pairs": WinRatesForm} if pairs else {}) | {"difference": DifferenceForm}


def _countable(question: Question) -> bool:
    return bool(question.has_classes or question.numeric)


def _question(project: Project) -> Contract | None:
    """Where no aim is chosen, every kind of contract that has no aim of its own counts as a question."""
    own = [form.kind for form in (SharesForm, GroupsForm, RegressionForm)]
    return latest_of(own if has_aim(project) else KINDS.keys() - {*accepting(), *COMPARING})(project)


_comparison = latest_of(COMPARING)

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
        start_step(
            "Choose what you want to know, and see what it takes to find out.",
            lambda guide: _question(guide.project),
            lambda guide: {"shares": SharesForm, "groups": GroupsForm, "regression": RegressionForm},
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
    file="Add the outputs of both versions. It needs a column that says which version made each, such as “version”.",
    steps=[
        FILE,
        QUESTION,
        LABELLER,
        start_step(
            "Name the two versions, and see what it takes to tell which is better.",
            lambda guide: _comparison(guide.project),
            _comparisons,
        ),
        sample_step(_comparison),
    ],
    result=contract_result(_comparison),
    evident=lambda project: bool(_comparison(project)),
    fits=_countable,
)
