"""The aim of labelling a corpus with a model."""

from django import forms

from annotation.aims import FILE, QUESTION
from certification.aims.contract_steps import ContractStartForm, contract_result, latest_of, sample_step
from certification.kinds import accepting
from certification.kinds.selective_risk import SelectiveRisk
from judging.aims.model_step import LABELLER
from judging.aims.start_forms import in_dollars
from projects.aims.forms import Quote, start_step
from projects.aims.guide import ProjectAim
from projects.words import count

USUAL_LABELS = 400
LABELS_AT_BEST = 5  # divided by the error allowed: a pilot and a test in which the model is never wrong


def fewest_labels(error: float) -> int:
    return round(LABELS_AT_BEST / error)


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
