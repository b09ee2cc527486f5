"""The forms that start work with a model, and the dollars that it will cost."""

from typing import Any

from django import forms
from django.urls import reverse

from judging import labellers
from judging.aims.model_step import may_connect, working_connections, working_labellers
from judging.kinds import kind_named
from judging.models import Connection, Labeller, Version
from judging.runs.selection import CostEstimate, estimate, estimate_anew
from judging.templatetags.judges import dollars
from projects.aims.forms import QuotedForm
from projects.aims.guide import Button
from projects.models import Project, Scheme
from projects.words import count


def in_dollars(cost: CostEstimate, work: str) -> tuple[str, str, float | None]:
    """A `Quote`'s dollars, their note and their amount. `work` says what the calls are for."""
    if not cost.calls:
        return "$0", "The model’s answers are there already, so it is not called.", 0
    calls = f"About {count(cost.calls, 'call')} {work}."
    if cost.cost_usd is None:
        tokens = f"They send some {cost.input_tokens:,} tokens (pieces of words) and get {cost.output_tokens:,} back."
        return (
            "Not known",
            f"{calls} {tokens} No price is known for this model. You can set one on its connection.",
            None,
        )
    if not cost.cost_usd:
        return "$0", f"{calls} Its price is nothing, as for a model on your own server.", 0
    over = (
        f" The project’s limit leaves {dollars(cost.left_usd)}, so it would pause there." * cost.over_budget
    )
    return f"About {dollars(cost.cost_usd)}", f"{calls} {' '.join(cost.notes)}{over}", cost.cost_usd


class ModelStartForm(QuotedForm):
    """A start that uses a model, which is a choice only where the project has several."""

    model = forms.ChoiceField(label="Model")

    def offer_models(self, found: list[Any]) -> None:
        self.models = {str(each.pk): each for each in found}
        self.offer("model", [(pk, str(each)) for pk, each in self.models.items()], str(found[0].pk))
        if len(found) == 1:
            self.fields["model"].widget = forms.HiddenInput()

    @property
    def connection(self) -> Connection | None:
        raise NotImplementedError

    def links(self) -> list[Button]:
        found = [Button("Edit the question", reverse("admin:projects_scheme_change", args=[self.asked.pk]))]
        if may_connect(self.guide):
            found.append(Button("Use another model", self.guide.url("aim-step", "model")))
            if self.connection:
                edit = reverse("admin:judging_connection_change", args=[self.connection.pk])
                found.append(Button("Edit the connection or its price", edit))
        return found


class LabellerStartForm(ModelStartForm):
    def prepare(self) -> None:
        super().prepare()
        self.offer_models(working_labellers(self.guide))

    @property
    def labeller(self) -> Labeller:
        return self.models[self.value("model")]

    @property
    def connection(self) -> Connection | None:
        return self.labeller.connection

    def model_cost(self, items: int | None = None) -> CostEstimate:
        """The cost of the items that the labeller has yet to answer, or of this many new ones."""
        if not labellers.schemes_of(self.labeller, [self.asked]):
            return CostEstimate(0, 0)  # saving refuses it, and says why
        version = labellers.current_version(self.labeller, self.asked)
        if items is not None and kind_named(version.kind).calls_model:
            return estimate_anew(version, items)
        return estimate(version)


class JudgeStartForm(ModelStartForm):
    def prepare(self) -> None:
        super().prepare()
        self.offer_models(working_connections(self.project))

    @property
    def connection(self) -> Connection:
        return self.models[self.value("model")]

    def model_cost(self, rubric: str, items: int) -> CostEstimate:
        return estimate_anew(_unsaved_judge(self.project, self.asked, self.connection, rubric), items)


def _unsaved_judge(project: Project, scheme: Scheme, connection: Connection, rubric: str) -> Version:
    """The version that a new judge would have, for an estimate that stores nothing."""
    kind, labeller = kind_named("judge"), Labeller(project=project, kind="judge")
    settings = kind.Settings()
    return Version(
        labeller=labeller,
        scheme=scheme,
        kind="judge",
        rubric=rubric,
        examples=[],
        settings=settings.model_dump(mode="json"),
        pins=kind.pins(labeller, scheme, settings, connection),
        connection=connection,
        provider=connection.provider,
        model=connection.model,
        method=str(kind.method(scheme, settings, connection)),
    )
