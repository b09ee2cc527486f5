"""The settings of a crowd, and of each step around the task."""

from collections import Counter
from typing import Annotated, Any, ClassVar, Literal, Self

from django.utils.translation import gettext_noop
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from projects.digests import canonical, digest
from projects.errors import Invalid
from projects.options import Section, WebAddress, setting
from projects.schemes import Question, build, page_problems

MAX_TEXT = 50_000
MAX_QUESTIONS = 100
MAX_KNOWN = 50
MAX_BYTES = 100_000  # for one list, since every request reads the project's settings
PROLIFIC_ID = "PROLIFIC_PID"
PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete?cc={code}"
SURVEY_TYPES = ("radio", "select", "likert", "multiselect", "text", "number", "slider")

Parameter = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]{0,59}$")]
Code = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
Amount = Annotated[float, Field(ge=0, le=100_000)]


class Crowd(Section):
    section = "crowd"

    open: bool = setting(False, "The link takes new workers", "Those who have begun can always finish.")
    places: int = setting(
        100, "Places", "The most workers who may be at work or have completed.", ge=1, le=10_000
    )
    minutes: int = setting(
        120,
        "Minutes to finish",
        "After that, a worker’s place goes to a newcomer if no other is free.",
        ge=1,
        le=60 * 24 * 365,
    )
    platform: Literal["prolific", "other"] = setting("prolific", "Platform")
    id_parameter: Parameter = setting(
        PROLIFIC_ID, "Parameter with the worker’s id", "Its name in the link that the platform opens."
    )
    other_parameters: tuple[Parameter, ...] = setting(
        (),
        "Other parameters to keep",
        "One a line. Prolific’s study and session are always kept.",
        max_length=10,
    )
    signed_for: tuple[Code, ...] = setting(
        (),
        "Take only links signed for these studies",
        "Prolific’s study ids, one a line. Each study needs its secure external URL turned on.",
        max_length=100,
    )
    completion_code: Code = setting("", "Completion code", "Given to a worker who finishes.")
    screen_out_code: Code = setting(
        "", "Screen-out code", "Given to one whom the survey, the practice or the checks stop."
    )
    no_consent_code: Code = setting("", "No-consent code", "Given to one who does not agree to take part.")
    return_url: WebAddress = setting(
        "",
        "Return address",
        "Where a worker hands in a code, with {code} filled in. Empty: Prolific’s, on Prolific.",
        max_length=2000,
    )
    redirect_seconds: float | None = setting(
        5, "Seconds before going there", "Empty: the worker presses a button.", ge=0, le=3600
    )
    reward: Amount = setting(
        0, "Reward", "For completing, as set on the platform, which pays it on approval."
    )
    bonus_per_item: Amount = setting(0, "Bonus for each item", "Paid on top, to those who complete.")
    screen_out_bonus: Amount = setting(0, "Bonus when screened out", "For their time.")

    @model_validator(mode="after")
    def _signed_by_prolific(self) -> Self:
        if self.signed_for and (self.platform, self.id_parameter) != ("prolific", PROLIFIC_ID):
            raise ValueError(f"Signed links need the platform Prolific, with the parameter {PROLIFIC_ID}")
        return self

    @property
    def kept_parameters(self) -> list[str]:
        own = ("STUDY_ID", "SESSION_ID") if self.platform == "prolific" else ()
        return [name for name in dict.fromkeys([*own, *self.other_parameters]) if name != self.id_parameter]


class StepEntry(BaseModel):
    """One entry of a list that a manager writes."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class SurveyQuestion(StepEntry):
    """One question about the person. With `accept`, any other answer stops them."""

    name: str = Field(min_length=1, max_length=100)
    description: str = Field(min_length=1, max_length=2000)
    type: Literal[SURVEY_TYPES] = "radio"  # type: ignore[valid-type]
    labels: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    required: bool = True
    options: dict[str, Any] = {}  # those of a scheme of this type

    def build(self) -> Question:
        options = self.options | {"required": self.required or bool(self.accept)}
        options = {"humanize_labels": False, **options} if self.labels else options
        return build(
            self.type, self.name, self.description, options, [{"name": each} for each in self.labels]
        )


class KnownItem(StepEntry):
    """An item that is written for practice or as an attention check. It is no part of the corpus."""

    fields: dict[str, Any] = Field(min_length=1)
    answers: dict[str, Any] = Field(min_length=1)  # by scheme
    explanation: str = Field("", max_length=5000)


def _small(records: tuple[StepEntry, ...]) -> tuple[StepEntry, ...]:
    if len(canonical([each.model_dump(mode="json") for each in records])) > MAX_BYTES:
        raise ValueError(f"Together they may take at most {MAX_BYTES:,} bytes")
    return records


Questions = Annotated[tuple[SurveyQuestion, ...], Field(max_length=MAX_QUESTIONS), AfterValidator(_small)]
KnownItems = Annotated[tuple[KnownItem, ...], Field(max_length=MAX_KNOWN), AfterValidator(_small)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)]


class Questionnaire(Section):
    """A step with a text and questions."""

    title: ClassVar[str]

    text: Prose = setting("", "Text", "In Markdown or HTML.")
    questions: Questions = setting(
        (),
        "Questions",
        "Put | between choices. If you accept some, any other stops the person.",
    )

    @property
    def on(self) -> bool:
        return bool(self.text or self.questions)

    @property
    def version(self) -> str:
        return digest(self.model_dump(mode="json", exclude_defaults=True))[:16]

    def check(self) -> None:
        """Refuse questions that cannot be asked. It is no validator, since every label reads these settings."""
        for name, times in Counter(each.name for each in self.questions).items():
            if times > 1:
                raise Invalid(f"Two questions have the name {name!r}.")
        built = []
        for each in self.questions:
            try:
                built.append(question := each.build())
            except Invalid as error:
                raise Invalid(f"The question {each.name!r} cannot be asked. {error}") from None
            for label in set(each.accept) - {label.name for label in question.labels}:
                raise Invalid(
                    f"The question {each.name!r} accepts {label!r}, which is not one of its choices."
                )
        for name, _, message in page_problems(built):
            raise Invalid(f"The question {name!r} cannot be asked. {message}")


class Consent(Questionnaire):
    section = "consent"
    title = gettext_noop("Consent")


class OpeningSurvey(Questionnaire):
    section = "survey"
    title = gettext_noop("About you")

    first: bool = setting(
        False, "Ask before the instructions", "So that those who are screened out lose less time."
    )


class ClosingSurvey(Questionnaire):
    section = "closing_survey"
    title = gettext_noop("Last questions")

    questions: Questions = setting((), "Questions", "Put | between choices.")

    def check(self) -> None:
        if any(each.accept for each in self.questions):
            raise Invalid("The closing survey accepts every answer, since the work is done by then.")
        super().check()


class Briefing(Section):
    section = "instructions"
    title: ClassVar[str] = gettext_noop("Instructions")

    shown: bool = setting(False, "Show the project’s instructions on a page of their own")
    text: Prose = setting(
        "", "Text above them", "Such as the pay and the time needed. It is no part of the codebook."
    )

    @property
    def on(self) -> bool:
        return self.shown or bool(self.text)


class Practice(Section):
    section = "practice"
    title: ClassVar[str] = gettext_noop("Practice")

    items: KnownItems = setting(
        (), "Items", "After each one, the person sees the right answer and your explanation."
    )
    mistakes_allowed: int | None = setting(
        None, "Mistakes allowed", "One more screens the person out. Empty: any number.", ge=0
    )

    @property
    def on(self) -> bool:
        return bool(self.items)


class AttentionChecks(Section):
    section = "attention_checks"

    items: KnownItems = setting((), "Items", "Such as “To show that you read this, choose Negative.”")
    count: int | None = setting(None, "Checks for each person", "Empty: all of the items.", ge=1)
    every: int = setting(
        10, "Items for each check", "Used only where people have no limit on their items.", ge=1, le=100_000
    )
    mistakes_allowed: int | None = setting(
        1, "Failed checks allowed", "One more screens the person out. Empty: any number.", ge=0
    )

    @model_validator(mode="after")
    def _enough_items(self) -> Self:
        if self.items and self.count and self.count > len(self.items):
            raise ValueError(f"Nobody gets a check twice, so {self.count} checks need as many items")
        return self

    @property
    def number(self) -> int:
        return min(self.count or MAX_KNOWN, len(self.items))


STEPS = (Consent, Briefing, OpeningSurvey, Practice, AttentionChecks, ClosingSurvey)
SECTIONS = (Crowd, *STEPS)
