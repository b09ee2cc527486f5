"""Aims and their steps. Only the choice of aim is stored: each step reads from the project whether it is done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Model
from django.urls import reverse

from projects.access import Actor
from projects.models import Project, Scheme
from projects.names import Names
from projects.options import Section
from projects.schemes import Question

AIMS = Names("aim")  # each app's wiring adds its own


class ChosenAim(Section):
    section = "aim"

    name: str = ""


class Button(NamedTuple):
    words: str
    url: str
    posts: bool = False


@dataclass(frozen=True)
class Advice:
    """What Overview says about the next step, or about the result. The first button is the thing to do."""

    text: str
    buttons: Sequence[Button] = ()
    detail: str = ""
    progress: tuple[int, int] | None = None  # how many are done, of how many
    heading: str = ""  # in place of the step's title, while it waits for something else
    waits: bool = False  # for a job, so the page is read again soon
    replaces: str = ""  # the end of a notice that would say the same in other words


@dataclass(frozen=True)
class AimStep:
    """`todo` gives None once the step is done. Labelling cannot begin before the steps that are `setup`.

    A step with `forms` has a page, which offers each of those `StepForm` classes by name. The first is the default.
    """

    name: str
    title: str
    todo: Callable[["Guide"], Advice | None]
    setup: bool = False
    forms: Callable[["Guide"], Mapping[str, Any]] | None = None
    repeatable: bool = False  # its page still opens once it is done
    # Its page also opens with ?after=ID, the id of what it last made. So a second tab cannot make the same again.
    last_made: Callable[["Guide"], Model | None] = lambda guide: None
    outcome: Callable[["Guide"], str] = lambda guide: ""  # what came of it, said until the next step is taken


@dataclass(frozen=True)
class ProjectAim:
    """`fits` says which questions it can use. `evident` recognises it in a project that has chosen no aim.

    Where several are evident, the highest `precedence` wins: solo mode, for one, also has a judge and a contract.
    """

    title: str
    about: str
    order: int
    precedence: int
    file: str  # what the file should hold
    steps: Sequence[AimStep]
    result: Callable[["Guide"], Advice]
    evident: Callable[[Project], bool]
    fits: Callable[[Question], bool] = lambda question: True
    people_label_all: bool = False  # so that the team's progress towards every item means something


def all_aims() -> dict[str, ProjectAim]:
    return dict(sorted(((name, AIMS.find(name)) for name in AIMS.paths), key=lambda each: each[1].order))


def choose(actor: Actor, name: str) -> None:
    """Set the aim. That changes what Overview leads to, and stops nothing that was started."""
    aim = AIMS.find(name)
    if ChosenAim(name=name).save(actor.project):
        actor.log("settings.changed", f"Set the aim to “{aim.title}”.")


def has_aim(project: Project) -> bool:
    return ChosenAim.of(project).name in AIMS.paths


def people_label_all(project: Project) -> bool:
    """False where the chosen aim leaves most items to a model."""
    return not has_aim(project) or AIMS.find(ChosenAim.of(project).name).people_label_all


@dataclass
class Guide:
    """Where a project stands on the way to its aim, as one manager sees it."""

    actor: Actor
    towards: str = ""  # an aim to follow in place of the project's, for a page that belongs to it

    @property
    def project(self) -> Project:
        return self.actor.project

    @property
    def chosen(self) -> bool:
        return has_aim(self.project) and not self.towards

    @cached_property
    def name(self) -> str:
        """The chosen aim, or else the one that the project's contents show."""
        if self.towards or self.chosen:
            return self.towards or ChosenAim.of(self.project).name
        ranked = sorted(all_aims().items(), key=lambda each: -each[1].precedence)
        return next(name for name, aim in ranked if aim.evident(self.project))

    @cached_property
    def aim(self) -> ProjectAim:
        return AIMS.find(self.name)

    @property
    def schemes(self) -> list[Scheme]:
        """The schemes that the aim can use. An aim that is merely evident is using them already."""
        return [each for each in self.actor.schemes if not self.chosen or self.aim.fits(each.question)]

    def url(self, page: str, *parts: object) -> str:
        return reverse(page, args=[self.project.slug, *parts])

    def first_undone(self, steps: Sequence[AimStep]) -> tuple[AimStep, Advice] | None:
        """Steps are read in order, so each may take for granted that those before it are done."""
        return next(((step, advice) for step in steps if (advice := step.todo(self))), None)

    @cached_property
    def next(self) -> tuple[AimStep, Advice] | None:
        return self.first_undone(self.aim.steps)

    @cached_property
    def advice(self) -> Advice:
        return self.next[1] if self.next else self.aim.result(self)

    def repeats(self, text: str) -> bool:
        return text.endswith(self.advice.replaces or self.advice.text)

    def page_of(self, step: AimStep, advice: Advice) -> str:
        """Where a step is taken: on its own form, or else from Overview."""
        return advice.buttons[0].url if step.setup and step.forms and advice.buttons else self.url("overview")

    @property
    def next_page(self) -> str:
        return self.page_of(*self.next) if self.next else self.url("overview")

    @property
    def outcome(self) -> str:
        """What came of the last step that is done."""
        return self.aim.steps[self.place - 1].outcome(self) if self.place else ""

    @property
    def place(self) -> int:
        """The number of steps that are done."""
        return self.aim.steps.index(self.next[0]) if self.next else len(self.aim.steps)
