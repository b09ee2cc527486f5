"""What the aims with a contract share: its start, its samples and its result."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms
from django.urls import reverse

from annotation.aims import invite_button, label_button
from certification import contracts, status
from certification.cohorts.budget import labels_spent
from certification.kinds import KINDS
from certification.models import Contract, EngineState, Phase, Status
from certification.options import LabelBudget, is_on
from certification.sentences import Sentences, may_grow
from judging import actions, runs
from judging.aims.start_forms import LabellerStartForm
from projects import panels
from projects.aims.guide import Advice, AimStep, Button, Guide
from projects.models import Job, Project
from projects.words import count

# What a newcomer needs in order to read an estimate, by the words in it that call for each sentence.
MEANINGS = {
    "interval": "An interval is the range in which the true figure probably lies.",
    "blind item": "Blind items are those that people labelled without seeing the model’s answer.",
}
ROUNDED = f"The Label page rounds the number up to the next {status.COUNTDOWN_STEP}."
Finder = Callable[[Project], Contract | None]


def latest_of(kinds: Iterable[str]) -> Finder:
    return lambda project: project.contracts.filter(kind__in=kinds).select_related("scheme").last()


class ContractStartForm(LabellerStartForm):
    confidence = forms.FloatField(
        label="Confidence, in percent",
        min_value=50,
        max_value=99.9,
        initial=90,
        help_text="How sure the result must be. More confidence takes more labels, or gives a wider interval.",
    )

    def prepare(self) -> None:
        super().prepare()
        if offer := runs.batch_offer(self.labeller, self.asked):
            self.fields["batches"] = forms.BooleanField(
                label="Ask the model in batches, for this and later large runs",
                required=False,
                help_text=offer,
            )

    def make_contract(self, kind: str, options: Mapping[str, Any]) -> None:
        if self.cleaned_data.get("batches"):
            actions.use_batches(self.actor, True)
        which = f"{self.asked.name}: " * (len(self.actor.schemes) > 1)
        name = contracts.unused_name(self.project, f"{which}{KINDS[kind].title}"[:140])
        terms = {**options, "confidence": round(self.cleaned_data["confidence"] / 100, 12)}
        contracts.save(
            self.actor,
            self.asked,
            kind,
            terms,
            name=name,
            cascade=[self.labeller.name],
            confirmed=self.confirmed,
        )
        panels.change(self.actor, "assignment", {"order": "engine"})

    def allow_labels(self, more: int) -> None:
        """The budget counts every label that a contract has asked for, so earlier ones are added."""
        panels.change(self.actor, LabelBudget.section, {"human_labels": labels_spent(self.project) + more})


def sample_step(find: Finder, title: str = "Label a sample") -> AimStep:
    def todo(guide: Guide) -> Advice | None:
        contract = find(guide.project)
        return _contract_todo(guide, contract) if contract else None

    return AimStep("label", title, todo)


def _contract_todo(guide: Guide, contract: Contract) -> Advice | None:
    state = status.state_of(guide.project)
    said = Sentences(status.figure_of(contract, state), contract.scheme.question)
    lead, page = said.lead, Button("See the details", contract.get_absolute_url())
    if said.status in (Status.MET, Status.INFEASIBLE) or status.falls_short(said.figure):
        return None
    now = status.of_contract(contract, state, said.figure)
    if not is_on(guide.project):
        off = "The engine is off, so no sample is drawn and no model is called."
        return Advice(
            off, [Button("Open the contracts", guide.url("contracts"))], heading="The work is paused"
        )
    if lead and lead.phase in (Phase.PILOT, Phase.LOOK) and (sample := lead.sample):
        purpose = (
            "This sample shows how good the model is, so that the test can be planned. More samples follow."
            if lead.phase == Phase.PILOT
            else "This sample is the test. Afterwards, people may be asked for items that the model is unsure of."
            if KINDS[contract.kind].accepts
            else "The result comes when this sample is labelled."
        )
        later_round = lead.phase == Phase.PILOT and sample.round > 1  # it may be of the riskiest items
        which, left = "The next sample" if later_round else "A random sample", sample.labels - sample.done
        needs = f"{count(left, 'more label')}, of {sample.labels:,}" if sample.done else count(left, "label")
        return Advice(
            f"{which} needs {needs}.{may_grow(sample)} You can give them yourself.",
            [label_button(guide), invite_button(guide), page],
            f"The model’s answers stay hidden, so that yours can measure it. {purpose} {ROUNDED}",
            (sample.done, sample.labels),
            replaces=said.headline,
        )
    if lead and lead.phase == Phase.COMPLETING:
        return Advice(now["headline"], [label_button(guide), page], now["next_step"])
    if lead and lead.phase == Phase.WAITING and not (lead.idle or lead.failed_source):
        return _waiting(guide, said, lead.run, page)
    buttons = [*_ways_on(guide, contract, state), page]
    return Advice(now["headline"], buttons, now["next_step"], heading="This needs your attention")


def _waiting(guide: Guide, said: Sentences, run: int | None, page: Button) -> Advice:
    """A contract waits for its model's run, for another sample, or for the engine's next pass."""
    goes_on = "This page goes on by itself when there are items for you to label."
    if job := run and Job.objects.filter(model_run=run).first():
        return Advice(
            "The model labels the items, and then a random sample is drawn for people.",
            [page],
            goes_on,
            (job.done, job.total) if job.total else None,
            heading="The model is at work",
            waits=True,
            replaces=said.headline,
        )
    if status.labels_to_finish_samples(guide.project):
        return Advice(said.headline, [label_button(guide), invite_button(guide), page])
    return Advice(said.headline, [page], goes_on, heading="One moment", waits=True)


def _ways_on(guide: Guide, contract: Contract, state: EngineState) -> list[Button]:
    """What a manager can change where a contract has stopped short."""
    budget, found = status.budgets(guide.project, state), []
    lead = Sentences(status.figure_of(contract, state), contract.scheme.question).lead
    spent = budget["human_labels"] is not None and budget["human_labels_given"] >= budget["human_labels"]
    if spent or (lead and lead.budget_needed):
        panel = reverse("admin:projects_project_panel", args=[guide.project.pk, LabelBudget.section])
        found.append(Button("Allow more labels", panel))
    if lead and lead.failed_source and lead.run:
        found.append(Button("See why the model stopped", guide.url("model-run", lead.run)))
    elif lead and lead.phase in (Phase.INFEASIBLE, Phase.WAITING):
        found.append(Button("Change what you asked for", _edit_page(contract)))
    return found


def _edit_page(contract: Contract) -> str:
    return reverse("admin:certification_contract_change", args=[contract.pk])


def contract_result(find: Finder) -> Callable[[Guide], Advice]:
    def result(guide: Guide) -> Advice:
        contract = find(guide.project)
        assert contract is not None, "the steps before have found it"
        state = status.state_of(guide.project)
        now, page = status.of_contract(contract, state), contract.get_absolute_url()
        buttons = [Button("Export the labels", guide.url("export"))] * bool(now["accepted"])
        buttons.append(Button("See the details", page))
        detail = now["next_step"]
        if not KINDS[contract.kind].accepts:
            if KINDS[contract.kind].shortfall(status.figure_of(contract, state)):
                buttons.append(Button("Edit the contract", _edit_page(contract)))
            if now["certificate_id"]:
                buttons.append(Button("See the certificate", guide.url("certificate")))
            meanings = (meaning for words, meaning in MEANINGS.items() if words in now["headline"])
            detail = " ".join([*meanings, detail])
            more = f"{guide.url('aim-step', 'start')}?after={contract.pk}"
            buttons.append(Button("Ask another question", more))
        elif status.budgets(guide.project, state)["human_labels_waiting"]:
            buttons.append(label_button(guide))
        if KINDS[contract.kind].accepts or now["status"] != Status.MET:
            buttons += _ways_on(guide, contract, state)
        return Advice(now["headline"], buttons, detail)

    return result
