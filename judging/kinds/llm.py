"""Labellers that ask a model through a connection."""

import json
from collections.abc import Iterator
from typing import Any, ClassVar

from django import forms
from pydantic import Field

from judging.asking.asker import Asker, AskSettings, ReadingSettings, method_for
from judging.asking.caller import short_hash
from judging.asking.pairs import PairAsker, StepPairAsker
from judging.asking.prompts import WORDING, Example, Method, Verdict
from judging.kinds.base import LabellerKind
from judging.models import Connection, Labeller, Version
from judging.providers import provider_named
from projects.errors import Invalid
from projects.models import Project, Scheme
from projects.options import Layout
from projects.raw_sql import fields_of
from projects.schemes import Fields
from projects.tables import as_text


class JudgeSettings(AskSettings):
    reasoning: bool = Field(True, title="Ask for the reasons too")


class DecisionSettings(ReadingSettings):
    swap_order: bool = AskSettings.model_fields["swap_order"]  # type: ignore[assignment]


class LanguageModel(LabellerKind):
    title = "Language model"
    summary = "Asks a language model about each item, following your instructions."
    Settings: ClassVar[Any] = AskSettings
    main_settings: ClassVar[tuple[str, ...]] = ("confidence", "reasoning")
    words = {
        "logprob": "Log-probabilities, where the model gives them (best)",
        "k_sample": "Agreement among repeated samples, at a call for each",
        "verbalized": "The model’s own statement",
    }
    calls_model = True
    may_recover = True

    def fits(self, connection: Connection) -> bool:
        return connection.protocol.chats == self.chats and not connection.protocol.embeds

    def check(self, project: Project, name: str, settings: Any, connection: Connection | None) -> None:
        if connection is None:
            raise Invalid(f"The labeller {name!r} needs a connection to a model.")
        if not self.fits(connection):
            needed = "a language model" if self.chats else "a decision model (laya or systemone)"
            raise Invalid(f"The labeller {name!r} needs a connection to {needed}.")
        super().check(project, name, settings, connection)

    def own_fields(self, project: Project, labeller: Labeller | None) -> dict[str, forms.Field]:
        return {"confidence": forms.ChoiceField(choices=self.words, initial="logprob")}

    def pins(
        self, labeller: Labeller, scheme: Scheme, settings: Any, connection: Connection | None
    ) -> dict[str, Any]:
        layout = Layout.of(labeller.project)
        fields = list(settings.fields) or layout.text_keys
        question = scheme.question
        own = question.target_field or layout.displayed_keys[0]
        if question.reads_item:  # offsets and step numbers count into the field that people answer about
            fields = list(dict.fromkeys([own, *fields]))
        if settings.fields and (question.pair or question.about_steps):
            further = (key for key in question.further_keys if key in layout.displayed_keys)
            fields = list(dict.fromkeys([*fields, *further]))
        if connection is None:
            return {}
        method = str(self.method(scheme, settings, connection))
        pins: dict[str, Any] = {
            "wording": WORDING,
            "fields": fields,
            "server": server_of(connection),
            "method": method,
        }
        # These are read as numbered steps, where a version without this pin reads their JSON.
        quotes = question.reads_item and not question.about_steps
        numbered = [] if quotes else [*layout.trace_keys, *[own] * question.about_steps]
        if traces := [key for key in fields if key in numbered]:
            pins["traces"] = traces
        headings = {key: heading for key, heading in layout.headings.items() if key in fields}
        return pins | ({"headings": headings} if headings and len(fields) > 1 else {})

    def earlier_pins(self, pins: dict[str, Any]) -> list[dict[str, Any]]:
        return [{name: pins[name] for name in pins if name != "headings"} | {"wording": 1}]

    def method(self, scheme: Scheme, settings: Any, connection: Connection | None) -> str:
        assert connection is not None
        logprobs = connection.protocol.has_logprobs and "logprobs" not in connection.omit
        return (
            method_for(settings.confidence, scheme.question, logprobs=logprobs)
            if self.chats
            else Method.NATIVE
        )

    def asker(self, version: Version) -> Asker:
        asking = {name: value for name, value in version.settings.items() if name in AskSettings.model_fields}
        question = version.scheme.question
        kind: Any = PairAsker if question.pair else StepPairAsker if question.step_pair else Asker
        return kind(
            question,
            AskSettings.model_validate(asking),
            provider_named(version.provider),
            Method(version.method),
            rubric=version.rubric,
            examples=list(examples_of(version)),
            headings=version.pins.get("headings"),
            traces=version.pins.get("traces", ()),
            wording=version.pins["wording"],
        )


class JudgeKind(LanguageModel):
    title = "Judge"
    summary = "A language model that follows a rubric and gives its reasons."
    Settings = JudgeSettings


class Decision(LanguageModel):
    title = "Decision model"
    summary = "A small, fast model such as Laya, which gives each label a probability."
    Settings = DecisionSettings
    main_settings = ()
    needs_one_label = True
    chats = False


def server_of(connection: Connection) -> str:
    facts = (connection.provider, connection.model, connection.base_url.rstrip("/"), connection.extra_body)
    return short_hash(json.dumps(facts, sort_keys=True))


def shown_to_model(version: Version, fields: Fields) -> Fields:
    return {key: fields.get(key, "") for key in version.pins["fields"]}


def unreadable(version: Version, fields: Fields) -> Verdict | None:
    """A failed verdict for an item that lacks the text to read, so that no call is spent on it."""
    keys = version.pins["fields"]
    if missing := [key for key in keys if key not in fields]:
        return Verdict(error=f"The item has no {missing[0]!r}, so the model was not asked.")
    if not any(as_text(fields[key]).strip() for key in keys):
        return Verdict(error=f"The item's {keys[0]!r} is empty, so the model was not asked.")
    return None


def examples_of(version: Version) -> Iterator[Example]:
    """A version's examples, without those whose label has been retired or whose item has been withdrawn since."""
    gone = version.scheme.project.withdrawn_among(example["item"] for example in version.examples)
    question, items = version.scheme.question, fields_of(example["item"] for example in version.examples)
    for example, (pk, whole) in zip(version.examples, items, strict=True):
        fields = shown_to_model(version, whole)
        try:
            value = question.clean(question.read(example["stored"]), fields)
        except Invalid:
            continue
        if pk not in gone:
            yield Example(fields, value, pk, example.get("reasoning", ""))
