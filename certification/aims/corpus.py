"""The aim of labelling a corpus with a model, and the steps that every aim with a contract ends in."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms
from django.urls import reverse

from annotation.aims import FILE, QUESTION, invite_button, label_button
from certification import contracts, status
from certification.cohorts.budget import labels_spent
from certification.kinds import KINDS, accepting
from certification.kinds.selective_risk import SelectiveRisk
from certification.models import Contract, EngineState, Phase, Status
from certification.options import LabelBudget, is_on
from certification.sentences import Sentences
from judging import actions, runs
from judging.aims import LABELLER, LabellerStartForm, in_dollars
from projects import panels
from projects.aims.forms import Quote, start_step
from projects.aims.guide import Advice, AimStep, Button, Guide, ProjectAim
from projects.models import Job, Project
from projects.words import count

USUAL_LABELS = 400
LABELS_AT_BEST = 5  # divided by the error allowed: a pilot and a test in which the model is never wrong
READING_AN_ESTIMATE = (
    "An interval is the range in which the true figure probably lies. Blind items are those that people labelled "
    "without seeing the model’s answer."
)
Finder = Callable[[Project], Contract | None]


def latest_of(kinds: Iterable[str]) -> Finder:
    return lambda project: project.contracts.filter(kind__in=kinds).select_related("scheme").last()


def fewest_labels(error: float) -> int:
    return round(LABELS_AT_BEST / error)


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
        left = sample.labels - sample.done
        needs = f"{count(left, 'more label')}, of {sample.labels:,}" if sample.done else count(left, "label")
        return Advice(
            f"A random sample needs {needs}. You can give them yourself.",
            [label_button(guide), invite_button(guide), page],
            f"The model’s answers stay hidden, so that yours can measure it. {purpose}",
            (sample.done, sample.labels),
            replaces=said.headline,
        )
    if lead and lead.phase == Phase.COMPLETING:
        return Advice(now["headline"], [label_button(guide), page], now["next_step"])
    if lead and lead.phase == Phase.WAITING and not (lead.idle or lead.failed_source):
        job = Job.objects.filter(model_run=lead.run).first() if lead.run else None
        return Advice(
            "The model labels the items, and then a random sample is drawn for people.",
            [page],
            "This page goes on by itself when there are items for you to label.",
            (job.done, job.total) if job and job.total else None,
            heading="The model is at work",
            waits=True,
            replaces=said.headline,
        )
    buttons = [*_ways_on(guide, contract, state), page]
    return Advice(now["headline"], buttons, now["next_step"], heading="This needs your attention")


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
        edit = reverse("admin:certification_contract_change", args=[contract.pk])
        found.append(Button("Change what you asked for", edit))
    return found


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
            if now["certificate_id"]:
                buttons.append(Button("See the certificate", guide.url("certificate")))
                detail = f"{READING_AN_ESTIMATE} {detail}"
            more = reverse("admin:certification_contract_add", query={"project": guide.project.pk})
            buttons.append(Button("Ask another question", more))
        elif status.budgets(guide.project, state)["human_labels_waiting"]:
            buttons.append(label_button(guide))
        if KINDS[contract.kind].accepts or now["status"] != Status.MET:
            buttons += _ways_on(guide, contract, state)
        return Advice(now["headline"], buttons, detail)

    return result


class CorpusForm(ContractStartForm):
    about = (
        "The model labels every item, and people label a random sample without seeing its answers. "
        "You then keep the model’s labels where the sample shows that they are right often enough."
    )
    folded = ("confidence",)

    error = forms.FloatField(
        label="Wrong labels that you can accept, in percent",
        min_value=0.1,
        max_value=99,
        initial=10,
        help_text="Of the model’s labels that you keep. A stricter limit keeps fewer of them.",
    )
    labels = forms.IntegerField(
        label="Most labels to ask people for",
        min_value=10,
        max_value=10_000_000,
        initial=USUAL_LABELS,
        help_text="You can raise it later.",
    )

    def quote(self) -> Quote:
        most = min(self.value("labels"), self.project.size)
        least = fewest_labels(self.value("error") / 100)
        note = (
            "The number depends on how good the model is, which nobody knows yet. A model that is wrong too often "
            "gets no label kept. People also label the items that the model is unsure of, within your limit."
        )
        if least >= most:
            note = f"That is probably too few: at this limit, even a model that is never wrong takes about {least:,}."
        work = f"to label {count(self.project.size, 'item')}"
        labels = f"{least:,} to {most:,}" if least < most else f"Up to {most:,}"
        return Quote(labels, note, *in_dollars(self.model_cost(), work))

    def save(self) -> None:
        self.allow_labels(self.cleaned_data["labels"])
        self.make_contract(SelectiveRisk.name, {"error": round(self.cleaned_data["error"] / 100, 12)})


_keeping = latest_of(accepting())

CORPUS = ProjectAim(
    title="Label a corpus with a model",
    about="A model labels everything, people check a small sample, and you keep the labels that can be trusted.",
    order=20,
    precedence=4,
    file="Add the texts to label. If a model has already labelled them, keep its answers in a column.",
    steps=[
        FILE,
        QUESTION,
        LABELLER,
        start_step(
            "Say how many wrong labels you can accept, and see what it takes to check the model.",
            lambda guide: _keeping(guide.project),
            lambda guide: {"corpus": CorpusForm},
        ),
        sample_step(_keeping),
    ],
    result=contract_result(_keeping),
    evident=lambda project: bool(_keeping(project)),
    fits=lambda question: not question.free_text,
)
