"""Contracts and the engine's settings in the admin. A contract's form comes from its kind's own options."""

from typing import Any, cast

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotation.options import Assignment
from annotation.setup.columns import sampled_columns
from certification import contracts
from certification.engine.waking import wake
from certification.kinds import KINDS, Kind
from certification.models import Contract
from certification.options import Engine, Humans, LabelBudget
from projects.admin_base import ManagedAdmin
from projects.errors import Invalid
from projects.models import Project
from projects.option_fields import LinesField, PairsField, field_for
from projects.preferences.panels import Panel, offer
from projects.sections import Section

WORDS = {
    "error": "Error allowed",
    "scope": "As a share of",
    "accepted": "The accepted machine labels",
    "dataset": "All delivered labels",
    "per_class": "For each label",
    "tier": "Labeller",
    "estimand": "Estimate",
    "prevalence": "Each label’s share",
    "mean": "The mean",
    "by": "Also by column",
    "max_width": "Widest interval",
    "items": "Items to sample",
    "epsilon": "Allowance for the model",
    "neg_rmse": "Distance on the scale",
    "accuracy": "Agreement",
    "min_items_per_annotator": "Fewest items a person",
    "max_distance": "Largest distance",
    "groups_by": "Also by attribute",
    "human_labels": "Labels",
    "human_usd": "Dollars",
    "reward_per_label_usd": "Dollars a label",
    "calibration_rate": "Share to sample",
    "dev_fraction": "Share of that for planning",
    "audit_rate": "Share to audit",
    "overlap": "Share with several people",
    "overlap_k": "People on each of those",
    "distribution_k": "People for a distribution",
    "truth": "Truth",
    "dawid_skene": "Dawid-Skene, which weighs people by their accuracy",
    "verify_visibility": "The machine’s answer to the rest",
    "blind": "Hidden",
}


def _worded(name: str) -> str:
    return WORDS.get(name) or name.replace("_", " ").capitalize()


def _cascade_field(project: Project, empty: str) -> forms.Field:
    known = ", ".join(project.labellers.values_list("name", flat=True)) or "none yet"
    return LinesField(
        label="Labellers", help_text=f"One a line, the cheapest first. Empty: {empty}. There are: {known}."
    )


def _option_fields(project: Project, kind: Kind, options: dict[str, Any]) -> dict[str, forms.Field]:
    fields = {}
    for name, info in sorted(kind.Options.model_fields.items(), key=lambda pair: not pair[1].is_required()):
        if name == "tier":
            names = project.labellers.values_list("name", "name")
            field: forms.Field = forms.ChoiceField(
                choices=[("", "The project’s first labeller"), *names], required=False
            )
        elif name == "by" and project.item_count:
            columns = dict.fromkeys(filter(None, [*sampled_columns(project), options.get(name)]))
            field = forms.ChoiceField(
                choices=[("", "None"), *zip(columns, columns, strict=True)], required=False
            )
        elif isinstance(info.default, dict):
            field = PairsField(help_text="One a line: a label, a colon and its own threshold.")
        else:
            field = field_for(info, "", words=WORDS)
        field.label, field.initial = (
            _worded(name),
            options.get(name, None if info.is_required() else info.default),
        )
        fields[name] = field
    return fields


@admin.register(Contract)
class ContractAdmin(ManagedAdmin):
    """Promises about a model’s labels, which the engine tests on samples that people label blind."""

    list_display = ["name", "scheme", "promise", "project"]
    list_filter = ["project"]
    logs_changes = False
    menu_order = 46
    delete_words = (
        "Delete",
        "Its machine labels are revoked. Its looks stay counted, and stay in the ledger.",
    )

    def promise(self, contract: Contract) -> str:
        return contracts.promise_of(contract)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.enter(request):
            return self.pick_project(request)
        if kind := KINDS.get(request.GET.get("kind", "")):
            return super().add_view(request, form_url, {"title": f"New contract: {kind.title}"})
        return self.page(request, "pick_contract", "What do you want to know?", kinds=KINDS.values())

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        project, kind = cast(Any, request).actor.project, KINDS[obj.kind if obj else request.GET["kind"]]
        fields: dict[str, forms.Field] = {
            "scheme": forms.ModelChoiceField(project.schemes.all(), empty_label=None),
            **_option_fields(project, kind, obj.options if obj else {}),
        }
        if kind.cascades:
            fields["labellers"] = _cascade_field(project, "the project’s cascade")
            fields["labellers"].initial = obj and obj.cascade
        if Assignment.of(project).order != "engine":
            fields["only_asked"] = forms.BooleanField(
                label="Hand out only what the engine asks for",
                help_text="Otherwise people go on to label every item.",
                required=False,
                initial=obj is None,
            )
        fields["name"] = forms.CharField(
            max_length=contracts.LONGEST_NAME, required=False, help_text="Optional."
        )
        form = type("ContractForm", (forms.ModelForm,), {"kind": kind, **fields})
        return super().get_form(request, obj, change, form=form, fields=["scheme", "name"])

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return list(self.get_form(request, obj).declared_fields)

    def save_model(self, request: HttpRequest, obj: Contract, form: Any, change: bool) -> None:
        actor, sent = cast(Any, request).actor, form.cleaned_data
        obj.project, options = actor.project, {name: sent[name] for name in form.kind.Options.model_fields}
        cascade = sent.get("labellers", obj.cascade)
        name = obj.name or contracts.unused_name(actor.project, f"{obj.scheme.name}: {form.kind.title}")
        contracts.save(actor, obj.scheme, form.kind.name, options, name=name, cascade=cascade, contract=obj)
        if sent.get("only_asked"):
            contracts.hand_out_only_requests(actor.project)
            actor.log("settings.changed", "Assignment: people get only what contracts ask for.")

    def delete_model(self, request: HttpRequest, obj: Contract) -> None:
        contracts.remove(self.actor(request, obj), obj)

    def response_post_save_change(self, request: HttpRequest, obj: Any) -> Any:
        return redirect(obj) if obj.pk else redirect("contracts", obj.project.slug)

    response_post_save_add = response_post_save_change


def _described(section: type[Section]) -> dict[str, tuple[str, str]]:
    return {name: (_worded(name), info.description or "") for name, info in section.model_fields.items()}


def _check_engine(project: Project, before: Engine, after: Engine) -> None:
    if after.cascade != before.cascade:
        contracts.check_cascade(project, after.cascade)


def _check_budget(project: Project, before: LabelBudget, after: LabelBudget) -> None:
    if after.human_usd is not None and after.reward_per_label_usd is None:
        raise Invalid("A budget in dollars needs the price of one label.")


def _wake(project: Project, before: Section, after: Section) -> None:
    wake(project)


offer(
    Panel(
        Engine,
        "Engine",
        "Whether contracts advance, and which labellers they use.",
        order=47,
        options={
            "enabled": (
                "The engine is on",
                "While it is off, no new sample is drawn and no model is called.",
            ),
            "cascade": (
                "Cascade",
                "Labellers’ names, one a line, the cheapest first. Empty: the first labeller.",
            ),
            "planner_interval": ("Seconds from an answer to its reading", ""),
        },
        check=_check_engine,
        then=_wake,
    )
)
offer(
    Panel(
        Humans,
        "Samples",
        "How people are asked for evidence: sizes, audits and overlap. A sample that is drawn stays as it is.",
        order=48,
        options=_described(Humans),
        words=WORDS,
        then=_wake,
    )
)
offer(
    Panel(
        LabelBudget,
        "Budget of labels",
        "The most that the engine may ask of people. Evidence is paid for first.",
        order=49,
        options=_described(LabelBudget),
        check=_check_budget,
        then=_wake,
    )
)
