"""The forms of an aim's steps: a few fields with defaults, the rest folded away, and for a start, its cost."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, cast

from django import forms
from django.core.exceptions import ValidationError

from projects.aims.guide import Advice, AimStep, Button, Guide
from projects.digests import digest
from projects.models import Scheme

NOT_YET = "No item goes to a model, and no sample to people, until you press Start there."
# Dollars are an estimate, which moves with each word of a rubric. A start may pass those shown by this much.
SPARE_SHARE, SPARE_USD = 0.1, 0.05


class StepForm(forms.Form):
    """A subclass adds the fields that depend on the project in `prepare`, and calls existing actions in `save`."""

    title: ClassVar[str] = ""  # among a step's several forms
    about: ClassVar[str] = ""
    button: ClassVar[str] = "Save and go on"
    folded: tuple[str, ...] = ()

    def __init__(self, guide: Guide, data: Any) -> None:
        super().__init__(data, label_suffix="")
        self.guide, self.actor, self.project = guide, guide.actor, guide.project
        self.prepare()

    def prepare(self) -> None:
        pass

    def save(self) -> str | None:
        """Carry the step out. Returns a link that can be shown only once, if it made one."""
        raise NotImplementedError

    def links(self) -> list[Button]:
        """Other ways to take the step, and ways back."""
        return []

    def offer(self, name: str, choices: Any, initial: Any = None) -> None:
        field = cast(forms.ChoiceField, self.fields[name])
        field.choices = choices
        field.initial = field.initial if initial is None else initial

    def value(self, name: str) -> Any:
        """The field's value as it was sent, or else its default, so that the page can describe either."""
        field = self.fields[name]
        try:
            return field.clean(self[name].value())
        except ValidationError:
            return field.initial

    @property
    def agreed(self) -> bool:
        """Whether a valid form is to be carried out, and not merely shown again."""
        return True

    @property
    def confirmed(self) -> bool:
        """Whether it was sent again from the page that `NeedsConfirmation` brings up."""
        return self.data.get("confirm") == "true"

    @property
    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if field.name not in self.folded]

    @property
    def folded_fields(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if field.name in self.folded]

    @property
    def unfolded(self) -> bool:
        return self.is_bound and any(
            field.errors or field.name in self.changed_data for field in self.folded_fields
        )


Ways = dict[str, type[StepForm]]  # a step's forms by name, the default first


@dataclass(frozen=True)
class Quote:
    """What a start will cost. Each figure has a note on what it rests on, and on what is not known."""

    labels: str
    labels_note: str
    dollars: str
    dollars_note: str
    usd: float | None = 0.0  # the amount behind `dollars`, or None where no price is known


class QuotedForm(StepForm):
    """The form that starts the work. It is carried out only if its page showed what these values cost."""

    button: ClassVar[str] = "Start"

    scheme = forms.ChoiceField(label="Question")

    def __init__(self, guide: Guide, data: Any) -> None:
        self.schemes = {str(each.pk): each for each in guide.schemes}
        super().__init__(guide, data)

    def prepare(self) -> None:
        names = [(pk, each.description or each.name) for pk, each in self.schemes.items()]
        self.offer("scheme", names, names[0][0])
        if len(names) == 1:
            self.fields["scheme"].widget = forms.HiddenInput()

    @property
    def asked(self) -> Scheme:
        return self.schemes[self.value("scheme")]

    def quote(self) -> Quote:
        raise NotImplementedError

    @property
    def quote_id(self) -> str:
        quote = self.quote()
        return f"{digest([quote.labels, quote.usd is None, self.project.size])[:16]} {quote.usd or 0:.4f}"

    @property
    def agreed(self) -> bool:
        shown = re.fullmatch(r"(\w+) (\d+\.\d+)", self.data.get("quote", ""))
        if "recount" in self.data or not shown:
            return False
        terms, usd = self.quote_id.split()
        return shown[1] == terms and float(usd) <= float(shown[2]) * (1 + SPARE_SHARE) + SPARE_USD


def button_step(
    name: str, title: str, todo: Callable[[Guide], Advice | None], action: Callable[[StepForm], object]
) -> AimStep:
    """A step that one press of a button takes. `todo` gives that button, which posts to the step's page."""

    class ButtonForm(StepForm):
        button = title

        def save(self) -> None:
            action(self)

    return AimStep(name, title, todo, forms=lambda guide: {name: ButtonForm})


def start_step(text: str, started: Callable[[Guide], object], offered: Callable[[Guide], Ways]) -> AimStep:
    def todo(guide: Guide) -> Advice | None:
        see = Button("See the cost", guide.url("aim-step", "start"))
        return None if started(guide) else Advice(text, [see], NOT_YET)

    return AimStep("start", "See the cost and start", todo, setup=True, forms=offered)
