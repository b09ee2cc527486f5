"""The aim of working alone: label beside a model until it agrees with you, and then hand the rest over."""

from django import forms

from annotation.aims import FILE, QUESTION, label_button
from annotation.options import Suggestions
from certification.aims.contract_steps import contract_result, sample_step
from certification.aims.corpus import fewest_labels
from certification.models import Contract
from certification.solo import handoff, rubric, study
from certification.solo.options import MAX_DESCRIPTION
from judging.aims.model_step import CONNECTION
from judging.aims.start_forms import JudgeStartForm, in_dollars
from projects.aims.forms import Quote, button_step, start_step
from projects.aims.guide import Advice, AimStep, Button, Guide, ProjectAim
from projects.models import Project
from projects.templatetags.ui import percent
from projects.words import count


class AloneForm(JudgeStartForm):
    about = (
        "You label items, and see the model’s answer when it differs from yours. Once it agrees with you often "
        "enough, it labels the rest, and you check a random sample."
    )

    description = forms.CharField(
        label="Describe the task",
        required=False,
        max_length=MAX_DESCRIPTION,
        widget=forms.Textarea({"rows": 4, "dir": "auto"}),
        help_text="As you would to a new colleague. The model writes its own instructions from this. It may be empty.",
    )
    target = forms.FloatField(
        label="How often it must agree with you, in percent", min_value=1, max_value=99.9, initial=90
    )

    def quote(self) -> Quote:
        size, first = self.project.size, Suggestions.of(self.project).minimum_blind_sample
        least = max(first, fewest_labels(1 - self.value("target") / 100))  # the first ones are its pilot
        note = (
            f"All are yours: at least {first:,} beside the model, and then a test that often takes a few hundred. "
            "How many depends on the model, which nobody knows yet. If it never agrees enough, you label every item."
        )
        work = f"to label {count(size, 'item')}, most of them after you hand over. New instructions add some"
        labels = f"{least:,} to {size:,}" if least < size else f"Up to {size:,}"
        return Quote(labels, note, *in_dollars(self.model_cost(self.value("description") or "", size), work))

    def save(self) -> None:
        given = self.cleaned_data
        rubric.begin(
            self.actor,
            self.asked,
            self.connection,
            description=given["description"],
            display="after_label",  # so that every label is blind, and counts towards the handoff
            target=round(given["target"] / 100, 12),
        )


def _beside_todo(guide: Guide) -> Advice | None:
    found = study.study_of(guide.project)
    if found.handed_over or (offer := handoff.offer_for(found)).made:
        return None
    fewest, solo = Suggestions.of(guide.project).minimum_blind_sample, guide.url("solo")
    if found.judge.trouble:
        choose = Button("Choose another model", guide.url("solo-rubric"))
        return Advice(
            found.judge.trouble, [choose, label_button(guide)], heading="The model is not answering"
        )
    if offer.blind < fewest:
        read = Button("Read the model’s instructions", guide.url("solo-rubric"))
        return Advice(
            f"Label at least {fewest:,} items, to compare your answers with the model’s. "
            f"So far, {count(offer.blind, 'is', 'are')} compared.",
            [label_button(guide), *[read] * bool(found.version.rubric), Button("See the details", solo)],
            f"Go on until it has agreed with you {percent(found.options.target)} of the time. "
            "The Label page tells you when that is so.",
            (offer.blind, fewest),
        )
    return Advice(
        f"The model has agreed with you on {offer.agreed:,} of {count(offer.blind, 'item')}. {offer.obstacle}",
        [
            label_button(guide),
            Button("Read the disagreements", guide.url("solo-disagreements")),
            Button("Improve its instructions", guide.url("solo-rubric")),
            Button("See the details", solo),
        ],
        "Label more, or teach it from where you differ.",
    )


def _hand_over_todo(guide: Guide) -> Advice | None:
    found = study.study_of(guide.project)
    if found.handed_over:
        return None
    return Advice(
        f"The model agreed with you at least {percent(found.options.target)} of the time, so it can label the rest.",
        [
            Button("Hand over", guide.url("aim-step", "hand-over"), posts=True),
            Button("See the details", guide.url("solo")),
        ],
        "That is no proof yet. You then label a fresh random sample, and its labels are kept only where they pass.",
    )


def _handoff(project: Project) -> Contract | None:
    return next(iter(study.study_of(project).contracts), None)


ALONE = ProjectAim(
    title="Work alone",
    about="Label beside a model until it agrees with you, and then let it label the rest.",
    order=70,
    precedence=6,
    file="Add the texts that you and the model will label.",
    steps=[
        FILE,
        QUESTION,
        CONNECTION,
        start_step(
            "Describe the task to the model, and see what the work will take.",
            lambda guide: study.find(guide.project),
            lambda guide: {"solo": AloneForm},
        ),
        AimStep("beside", "Label beside the model", _beside_todo),
        button_step(
            "hand-over",
            "Hand over",
            _hand_over_todo,
            lambda form: handoff.hand_over(form.actor, certified=True, confirmed=form.confirmed),
        ),
        sample_step(_handoff, "Check a sample"),
    ],
    result=contract_result(_handoff),
    evident=lambda project: bool(study.find(project)),
    fits=lambda question: not question.free_text,
)
