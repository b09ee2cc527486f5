"""Contracts in the admin. A contract's form comes from its kind's own options."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotation.columns import sampled_columns
from annotation.options import Assignment
from certification import contracts, terms
from certification.kinds import KINDS, ContractKind
from certification.kinds.base import Names
from certification.models import Contract
from certification.streams.status import displaced_by_contract
from judging import actions, runs
from projects.admin_base import ManagedAdmin
from projects.errors import Invalid
from projects.models import Project
from projects.option_fields import LinesField, fields_for, options_in
from projects.words import count

ASKING = {"batches": "In batches, for this and later large runs", "directly": "Directly, at the full price"}


def _cascade_field(project: Project, contract: Contract | None) -> forms.Field:
    known = ", ".join(project.labellers.values_list("name", flat=True)) or "none yet"
    help_text = f"One a line, the cheapest first. Empty: the project’s cascade. There are: {known}."
    return LinesField(label="Labellers", help_text=help_text, initial=contract and contract.cascade)


def _label_field(project: Project, given: str) -> forms.Field:
    """Each scheme's labels. The contract's own is offered too, since it may be a former name."""
    names = {each.name: [label.name for label in each.question.labels] for each in project.schemes.all()}
    groups = [(scheme, [(name, name) for name in own]) for scheme, own in names.items() if own]
    former = [(given, given)] * bool(given and not any(given in own for own in names.values()))
    return forms.ChoiceField(choices=[("", "No one label"), *former, *groups])


def _option_fields(project: Project, kind: ContractKind, given: dict[str, Any]) -> dict[str, forms.Field]:
    def choice(empty: str, names: Iterable[str | None]) -> forms.Field:
        return forms.ChoiceField(choices={"": empty} | {name: name for name in names if name})

    own = {}
    for name, info in kind.Options.model_fields.items():
        if Names.LABELLER in info.metadata:
            own[name] = choice(
                "The project’s first labeller", project.labellers.values_list("name", flat=True)
            )
        elif Names.LABEL in info.metadata:
            own[name] = _label_field(project, given.get(name, ""))
        elif Names.COLUMN in info.metadata and info.annotation is str and project.item_count:
            own[name] = choice("No column", [*sampled_columns(project), given.get(name)])
    fields = fields_for(kind.Options, kind.words, own)
    for name, value in given.items():
        fields[name].initial = value
    return fields


def _batch_offer(contract: Contract) -> str:
    names = terms.cascade_of(contract) if KINDS[contract.kind].reads_all else []
    first = contract.project.labellers.filter(name__in=names[:1]).first()
    return runs.batch_offer(first, contract.scheme) if first else ""


class _ContractForm(forms.ModelForm):
    """Hides the generated name of an unnamed contract, and keeps that name while the scheme stays the same."""

    kind: ContractKind

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.unnamed = bool(self.instance.pk) and str(self.instance) != self.instance.name
        if self.unnamed:
            self.initial["name"] = ""

    def clean_name(self) -> str:
        stays = self.unnamed and "scheme" not in self.changed_data
        return str(self.cleaned_data["name"] or (self.instance.name if stays else ""))

    def clean(self) -> dict[str, Any] | None:
        """An edit that withholds certified labels is refused once, with a box to tick.

        So is a contract that starts a large run, with the choice of batches.
        """
        sent = self.cleaned_data
        if self.errors:
            return super().clean()
        scheme, cascade, offer = sent["scheme"], sent.get("labellers", self.instance.cascade), ""
        contract = Contract(pk=self.instance.pk, project=scheme.project, kind=self.kind.name)
        lost = displaced_by_contract(scheme) if self.kind.accepts else ""
        with suppress(Invalid):  # saving names the cause
            options = contracts.checked_options(
                self.kind, scheme.question, options_in(self.kind.Options, sent)
            )
            if labels := contracts.withdrawn_by(contract, options, sent.get("labellers", ()), scheme):
                lost += f" This withholds {count(labels, 'certified label')} until a new look passes."
            contract.scheme, contract.options, contract.cascade = scheme, options, list(cascade)
            offer = "" if sent["asking"] else _batch_offer(contract)
        if lost and not sent.get("withhold"):
            self.fields["withhold"].widget = forms.CheckboxInput()
            self.add_error("withhold", f"{lost.strip()} Tick to go on.")
        if offer:
            self.fields["asking"].widget = forms.RadioSelect(choices=ASKING.items())
            self.add_error("asking", f"{offer} Choose one, and save again.")
        return super().clean()


@admin.register(Contract)
class ContractAdmin(ManagedAdmin):
    """Promises about a model’s labels, which the engine tests on samples that people label blind."""

    list_display = ["__str__", "scheme", "promise", "project"]
    list_filter = ["project"]
    logs_changes = False
    menu_order = 46
    delete_words = (
        "Delete",
        "Its machine labels are revoked. Its looks stay counted, and stay in the ledger.",
    )

    def promise(self, contract: Contract) -> str:
        return terms.promise_of(contract)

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
            fields["labellers"] = _cascade_field(project, obj)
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
        if kind.accepts:
            fields["withhold"] = forms.BooleanField(
                label="Withhold the certified labels", required=False, widget=forms.HiddenInput
            )
        fields["asking"] = forms.ChoiceField(
            label="Ask the model", choices=ASKING, required=False, widget=forms.HiddenInput
        )
        form = type("ContractForm", (_ContractForm,), {"kind": kind, **fields})
        return super().get_form(request, obj, change, form=form, fields=["scheme", "name"])

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return list(self.get_form(request, obj).declared_fields)

    def save_model(self, request: HttpRequest, obj: Contract, form: Any, change: bool) -> None:
        actor, sent = cast(Any, request).actor, form.cleaned_data
        obj.project, options = actor.project, options_in(form.kind.Options, sent)
        cascade = sent.get("labellers", obj.cascade)
        name = obj.name or contracts.unused_name(actor.project, f"{obj.scheme.name}: {form.kind.title}")
        contracts.save(
            actor,
            obj.scheme,
            form.kind.name,
            options,
            name=name,
            cascade=cascade,
            contract=obj,
            confirmed=bool(sent.get("withhold")),
        )
        if sent["asking"] == "batches":
            actions.use_batches(actor, True)
        if sent.get("only_asked"):
            contracts.hand_out_only_requests(actor.project)
            actor.log("settings.changed", "Assignment: people get only what contracts ask for.")

    def delete_model(self, request: HttpRequest, obj: Contract) -> None:
        contracts.remove(self.actor(request, obj), obj)

    def response_post_save_change(self, request: HttpRequest, obj: Any) -> Any:
        return redirect(obj) if obj.pk else redirect("contracts", obj.project.slug)

    response_post_save_add = response_post_save_change
