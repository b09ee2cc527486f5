"""The aim of aligning a judge: a rubric, a random sample that people label, one run, and the verdict."""

from dataclasses import replace

from django import forms

from annotation.aims import FILE, QUESTION, invite_button, label_button
from judging.aims.model_step import CONNECTION
from judging.aims.start_forms import JudgeStartForm, in_dollars
from judging.alignment import judges, reference, reports, running
from judging.alignment.scoring import NO_VERDICT, SAMPLE, Trust
from judging.alignment.store import JudgeScores
from judging.labellers import MAX_RUBRIC
from judging.models.alignment import DEFAULT_REFERENCE, FEWEST_FOR_A_VERDICT, Judge
from projects import panels
from projects.aims.forms import Quote, StepForm, button_step, start_step
from projects.aims.guide import Advice, AimStep, Button, Guide, ProjectAim
from projects.errors import Conflict
from projects.templatetags.ui import percent
from projects.words import count

KAPPA = "Kappa measures agreement: 0 is no better than chance, 1 is perfect, and over 0.6 counts as good."
REVISED = (
    "A revised rubric is tested only on the half of the sample that you cannot read, "
    f"so a verdict takes a sample of about {2 * FEWEST_FOR_A_VERDICT} items or more."
)
COUNTING = Advice("The latest answers are being counted.", heading="One moment", waits=True)


class AlignForm(JudgeStartForm):
    about = (
        "A judge is a model that follows your rubric. People label a random sample without seeing its answers. "
        "The judge then labels the same items, and you learn whether it agrees with them."
    )
    folded = ("size",)

    rubric = forms.CharField(
        label="Rubric",
        required=False,
        max_length=MAX_RUBRIC,
        widget=forms.Textarea({"rows": 5, "dir": "auto"}),
        help_text="Tell the judge how to decide. It gets your question and its answers anyway, so this may be empty.",
    )
    size = forms.IntegerField(
        label="Items in the sample",
        min_value=FEWEST_FOR_A_VERDICT,
        max_value=judges.MAX_REFERENCE,
        initial=DEFAULT_REFERENCE,
        help_text="A revised rubric is tested on half of them, so choose well over 100 if you may revise it.",
    )

    def quote(self) -> Quote:
        size = min(self.value("size"), self.project.size)
        cost = self.model_cost(self.value("rubric") or "", size)
        note = "One for each item of the sample. A close verdict may call for a second sample."
        return Quote(
            f"{size:,}", note, *in_dollars(cost, "for one run. Each revised rubric costs that again")
        )

    def save(self) -> None:
        if self.project.size < FEWEST_FOR_A_VERDICT:
            raise Conflict(
                f"A verdict takes {FEWEST_FOR_A_VERDICT} items, and the project has {self.project.size}. Import more."
            )
        given = self.cleaned_data
        judges.create(self.actor, self.asked, self.connection, given["rubric"], reference_size=given["size"])
        panels.change(self.actor, "assignment", {"order": "engine"})


def _judge(guide: Guide) -> Judge:
    return judges.judges_of(guide.project).order_by("id")[0]


def _sample_todo(guide: Guide) -> Advice | None:
    judge = _judge(guide)
    scores = JudgeScores(judge).latest()
    trust = scores.trust(judges.current(judge))
    if not trust.number:
        draw = Button("Draw a random sample", judge.url("judge-sample"), posts=True)
        buttons = [draw] if reference.can_draw(judge) else [Button("Open the judge", judge.url("judge"))]
        return Advice(trust.statement, buttons)
    if not trust.waiting:
        return None
    # The stored count lags behind the labels, and may be of the held-out half alone.
    sample = reference.sample_of(judge)
    waiting, size = (
        (len(reference.sample_progress(judge, sample).waiting), len(sample.items)) if sample else (0, 0)
    )
    if not waiting:
        return COUNTING
    return Advice(
        f"People have {count(waiting, 'more item')} to label, of a random sample of {size:,}.",
        [label_button(guide), invite_button(guide)],
        "The judge’s answers stay hidden, so that yours can measure it.",
        (size - waiting, size),
    )


def _run_todo(guide: Guide) -> Advice | None:
    judge = _judge(guide)
    version = judges.current(judge)
    run, scores = running.last_run(version), JudgeScores(judge).latest()
    if not scores.trust(version).not_run:
        return None
    if run and not run.job.ended:
        follow = Button("Follow the run", run.get_absolute_url())
        return Advice(
            run.job.message or "This page goes on by itself.",
            [follow],
            heading="The judge is labelling",
            waits=True,
        )
    if not scores.current:
        return COUNTING
    dollars, note, _ = in_dollars(running.RunPlan(version, running.sample(scores)).estimate(), "are needed")
    return Advice(
        "The sample is labelled. Now have the judge label the same items.",
        [Button("Run the judge", guide.url("aim-step", "run"), posts=True)],
        f"Cost: {dollars.lower()}. {note}",
    )


def _run(form: StepForm) -> None:
    running.plan(form.actor, JudgeScores(_judge(form.guide)).latest()).start()


def _in_figures(trust: Trust) -> str:
    score = trust.score
    if not score or score["lo"] is None:
        return ""
    said = (
        f"Its {trust.measure} is {score['value']:.2f}, and probably lies between {score['lo']:.2f} and "
        f"{score['hi']:.2f} ({percent(score['level'])} interval, from {count(score['n'], 'item')})."
    )
    return f"{said} {KAPPA}" if "kappa" in trust.measure else said


def _result(guide: Guide) -> Advice:
    """The first judge's verdict, and the way on where a later judge's sample is not labelled yet."""
    advice, later = _verdict(guide), judges.judges_of(guide.project).filter(active=True).order_by("id")[1:]
    for judge in later:
        if JudgeScores(judge).latest().trust(judges.current(judge)).waiting:
            waits = f"The judge of “{judge.scheme.name}” waits for people to label its sample."
            return replace(
                advice, buttons=[*advice.buttons, label_button(guide)], detail=f"{advice.detail} {waits}"
            )
    return advice


def _verdict(guide: Guide) -> Advice:
    judge = _judge(guide)
    scores, version = JudgeScores(judge).latest(), judges.current(judge)
    trust, sample = scores.trust(version), scores.figures(version).get(SAMPLE)
    report = Button("See the whole report", judge.url("judge"))
    buttons = [
        Button("Read where it disagrees", judge.url("judge-items")),
        Button("Revise the rubric", judge.url("judge-rubric")),
    ]
    if trust.held_out and trust.score:
        reports.note_read(judge, [version])
    counted = f"Compared with people’s answers, {sample['summary']}." if sample and trust.score else ""
    if trust.verdict != NO_VERDICT:
        return Advice(f"{trust.finding}. {counted}".strip(), [*buttons, report], _in_figures(trust))
    if not counted or trust.outgrown:
        return Advice(trust.statement, [report, *buttons], "The report has its figures so far.")
    why = f" {REVISED}" * trust.held_out
    return Advice(f"{counted} {trust.statement}", [report, *buttons], f"{_in_figures(trust)}{why}")


ALIGN = ProjectAim(
    title="Align a judge",
    about="Have a model grade texts by your rubric, learn whether it agrees with people, and improve it.",
    order=40,
    precedence=1,
    file=f"Add at least {FEWEST_FOR_A_VERDICT} texts for the judge to grade, such as a chatbot’s replies.",
    steps=[
        FILE,
        QUESTION,
        CONNECTION,
        start_step(
            "Give the judge its rubric, and see what it takes to measure it.",
            lambda guide: judges.judges_of(guide.project).exists(),
            lambda guide: {"judge": AlignForm},
        ),
        AimStep("label", "Label a sample", _sample_todo),
        button_step("run", "Run the judge", _run_todo, _run),
    ],
    result=_result,
    evident=lambda project: judges.judges_of(project).exists(),
    fits=lambda question: not question.free_text,
)
