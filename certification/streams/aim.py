"""The aim of watching live traffic: a stream that begins with the items of a file, and its first corrected rate."""

from django import forms

from annotation import gate
from annotation.aims import FILE, QUESTION, invite_button, label_button
from certification.streams import actions, rates, status, totals
from judging.aims.model_step import LABELLER
from judging.aims.start_forms import LabellerStartForm, in_dollars
from projects.aims.forms import Quote, start_step
from projects.aims.guide import Advice, AimStep, Button, Guide, ProjectAim
from projects.words import count


class WatchForm(LabellerStartForm):
    about = (
        "The model judges each item as it arrives, and people label a few at random each day. You get the rate that "
        "people would find, and an alarm when it moves."
    )
    folded = ("with_present", "error")

    daily_items = forms.IntegerField(
        label="Items that you expect a day",
        min_value=1,
        max_value=actions.MOST_ITEMS,
        help_text="It spreads people’s labels over the day, so guess high. If more come, some labels wait a day.",
    )
    daily_budget = forms.IntegerField(
        label="Labels a day from people", min_value=1, max_value=actions.MOST_BUDGET, initial=50
    )
    with_present = forms.BooleanField(
        label="Begin with the items that the project has", required=False, initial=True
    )
    error = forms.FloatField(
        label="Most wrong labels, in percent",
        min_value=0.1,
        max_value=99,
        initial=10,
        help_text="Of the model’s labels that are released for export.",
    )

    def prepare(self) -> None:
        super().prepare()
        self.fields["daily_items"].initial = self.project.size
        if not actions.can_cover_present(self.project):
            self.fields["with_present"].initial, self.fields["with_present"].disabled = False, True

    def quote(self) -> Quote:
        items, size = self.value("daily_items"), self.project.size
        cost = self.model_cost(items)
        dollars, note, usd = in_dollars(cost, "a day")
        note += " Later items must bring its answers in the same column." * (not cost.calls)
        first = "The items that the project has already are left out."
        if self.value("with_present"):
            first = (
                f"It begins with the project’s {count(size, 'item')}, as traffic of the day of their import."
            )
            if size != items and (present := self.model_cost()).cost_usd:
                note += f" The project’s own items come first, for {in_dollars(present, '')[0].lower()}."
        return Quote(
            f"About {min(self.value('daily_budget'), items):,} a day",
            f"For as long as items arrive. {first}",
            dollars + " a day" * bool(cost.cost_usd),
            note,
            usd,
        )

    def save(self) -> None:
        given = self.cleaned_data
        actions.start(
            self.actor,
            scheme=self.asked.name,
            labeller=self.labeller.name,
            daily_budget=given["daily_budget"],
            daily_items=given["daily_items"],
            error=round(given["error"] / 100, 12),
            with_present=given["with_present"],
        )


def _ways_to_send(guide: Guide) -> list[Button]:
    return [
        Button("Send traffic from your application", guide.url("monitor") + "#send"),
        Button("Import more traffic", guide.url("import")),
    ]


def _sample_todo(guide: Guide) -> Advice | None:
    """Only the first import's labels are a step. Later ones are routine, so new traffic leaves the result in view."""
    stream, monitor = status.require(guide.project), Button("Open the monitor", guide.url("monitor"))
    if trouble := status.trouble_of(stream):
        return Advice(trouble, [monitor], heading="This needs your attention")
    if stream.labelled >= stream.daily_budget or stream.stop is not None:
        return None
    if stream.arrived == stream.start:
        text = "The stream is running, and no item has arrived yet."
        return Advice(text, _ways_to_send(guide), heading="Next: send traffic")
    waiting, stop = status.sampled_for(stream, later=False), stream.arrived
    if stream.labelled >= gate.FEW:
        stop = guide.project.batches.get(start__lte=stream.start, stop__gt=stream.start).stop
    if left := min(waiting.filter(item__position__lt=stop).count(), stream.daily_budget - stream.labelled):
        return Advice(
            f"A random sample of the traffic needs {count(left, 'more label')}. You can give them yourself.",
            [label_button(guide), invite_button(guide), monitor],
            "The model’s answers stay hidden, so that yours can correct its rate.",
            (stream.labelled, stream.labelled + left),
        )
    if stream.drawn < stop:
        text = f"It has {count(stream.arrived - stream.drawn, 'item')} to judge. This page goes on by itself."
        return Advice(text, [monitor], heading="The model is at work", waits=True)
    return None


def _result(guide: Guide) -> Advice:
    stream = status.require(guide.project)
    days = rates.days_between(None, rates.today() if stream.stop is None else stream.day, None)
    label = next(iter(totals.names_of(stream).values()))
    found = rates.Window(guide.actor, stream, label, *days, stream.confidence).whole()
    notes, buttons = [], []
    if now := status.sampled_for(stream, later=False).count():
        notes.append(f"The sample needs {count(now, 'more label')} today, which will narrow the interval.")
        buttons.append(label_button(guide))
    if put_off := status.put_off_in_words(stream):
        notes.append(put_off)
        buttons.append(Button("Label the whole sample today", guide.url("monitor-ask-now"), posts=True))
    if (unjudged := stream.arrived - stream.drawn) > 0:
        notes.append(f"The model has yet to judge {count(unjudged, 'new item')}.")
    buttons.append(Button("Open the monitor", guide.url("monitor")))
    if stream.stop is None:
        buttons += _ways_to_send(guide)
    else:
        notes.append("The stream has ended.")
    return Advice(found["sentence"], buttons, " ".join(notes))


WATCH = ProjectAim(
    title="Watch live traffic",
    about="A model judges your product’s outputs as they come, people check a few a day, and you see the true rate.",
    order=60,
    precedence=5,
    file="Add a day of traffic, such as your product’s replies. Your application can send the rest later.",
    steps=[
        FILE,
        QUESTION,
        LABELLER,
        start_step(
            "Say how many labels people can give a day, and see what a day will cost.",
            lambda guide: status.latest(guide.project),
            lambda guide: {"stream": WatchForm},
        ),
        AimStep("label", "Label a sample", _sample_todo),
    ],
    result=_result,
    evident=lambda project: project.streams.exists(),
    fits=lambda question: question.one_label,
)
