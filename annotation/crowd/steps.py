"""Showing and taking the steps around the task: consent, instructions, surveys, practice and the last page."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from annotation import display, queue, turns
from annotation.crowd import known, participants
from annotation.crowd.models import Ending, Participant
from annotation.crowd.options import (
    PROLIFIC_RETURN,
    Briefing,
    ClosingSurvey,
    Consent,
    Crowd,
    OpeningSurvey,
    Practice,
    Questionnaire,
)
from annotation.crowd.participants import END, TASK
from projects.access import Actor
from projects.accounts import actions
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.options import Layout
from projects.schemes import Value, clean_answers, describe_page
from projects.schemes.display_logic import parts_of

QUESTIONNAIRES: dict[str, type[Questionnaire]] = {
    each.section: each for each in (Consent, OpeningSurvey, ClosingSurvey)
}
MAX_ATTRIBUTE = 200
NOTE = "{} (note)"
Shown = dict[str, Any]


@transaction.atomic
def current(actor: Actor) -> Shown:
    """What the person has to do now. `version` names it, so that an answer is taken once, for what was read."""
    participant = participants.of(actor)
    if participant and TASK in participant.done:
        participants.finish(participant, TASK)  # the closing survey that they waited at may be gone
    step = participants.stage(participant) if participant else TASK
    shown: Shown = {"step": step, "version": step, "html": "", "questions": [], "practice": None, "end": None}
    project = actor.project
    if participant is None or step == TASK:
        return shown
    if step == END:
        return shown | {"end": _last_page(participant)}
    if step == Briefing.section:
        texts = filter(None, [Briefing.of(project).text, project.instructions])
        return shown | {"html": display.instructions("\n\n".join(texts))}
    if step == Practice.section:
        return shown | _practice(actor, participant)
    page = QUESTIONNAIRES[step].of(project)
    questions = _without_keys(describe_page([each.build() for each in page.questions]))
    for question in questions:
        question["required"] = not question["allows_empty"]  # a lone question may be left empty here
    html = page.text and display.instructions(page.text)
    return shown | {"version": f"{step}:{page.version}", "html": html, "questions": questions}


def _without_keys(questions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each | {"labels": [label | {"key": ""} for label in each["labels"]]} for each in questions]


def _practice_place(participant: Participant, practice: Practice) -> int:
    return min(len(participant.practice), len(practice.items) - 1)  # the list may have been shortened


def _practice(actor: Actor, participant: Participant) -> Shown:
    practice = Practice.of(actor.project)
    place = _practice_place(participant, practice)
    item = known.shown(actor, practice.items[place], "practice")
    return {
        "version": f"{Practice.section}:{place}:{digest(item['fields'])[:16]}",
        "html": actor.project.instructions and display.instructions(actor.project.instructions),
        "questions": _without_keys(describe_page([scheme.question for scheme in actor.schemes])),
        "practice": {
            "number": place + 1,
            "length": len(practice.items),
            "mistakes_allowed": practice.mistakes_allowed,
            "item": item,
            "layout": display.shown_layout(Layout.of(actor.project)),
        },
    }


def _last_page(participant: Participant) -> Shown:
    crowd = Crowd.of(participant.project)
    codes: dict[str, str] = {
        Ending.COMPLETED: crowd.completion_code,
        Ending.SCREENED_OUT: crowd.screen_out_code,
        Ending.NO_CONSENT: crowd.no_consent_code,
    }
    code = codes.get(participant.ending, "") if participant.by_link else ""
    address = crowd.return_url or (PROLIFIC_RETURN if crowd.platform == "prolific" else "")
    # An address that takes no code credits whoever opens it.
    earned = bool(code) if "{code}" in address else participant.ending == Ending.COMPLETED
    values = {name.lower(): value for name, value in participant.parameters.items()}
    values |= {"code": code, "worker_id": participant.platform_id}
    filled = re.sub(r"\{([\w.-]+)\}", lambda name: quote(values.get(name[1].lower(), ""), safe=""), address)
    return {
        "ending": participant.ending,
        "code": code,
        "url": filled if earned else "",
        "redirect_seconds": crowd.redirect_seconds,
    }


@transaction.atomic
def take(
    actor: Actor,
    *,
    version: str,
    values: Mapping[str, Any],
    notes: Mapping[str, str],
    agree: bool | None = None,
) -> Shown | None:
    """Take the step that `version` names. A practice answer gets feedback."""
    turns.lock_state(actor.person)
    queue.require_open(actor.project)
    participant, shown = participants.saved(actor), current(actor)
    step = shown["step"]
    if shown["version"] != version or step in (TASK, END):
        _take_again(actor, participant, version.partition(":")[0], agree, values, notes)
        return None
    if step == Practice.section:
        return _practise(actor, participant, values)
    if step == Consent.section:
        _consent(participant, agree, values, notes)
    elif step == Briefing.section:
        participants.finish(participant, step)
    else:
        _survey(actor, participant, QUESTIONNAIRES[step].of(actor.project), values, notes)
    return None


def _take_again(
    actor: Actor,
    participant: Participant,
    step: str,
    agree: bool | None,
    values: Mapping[str, Any],
    notes: Mapping[str, str],
) -> None:
    """A step that is not due. A repeat is stored once, and consent can be refused until the first item is answered."""
    if step == Consent.section and agree is False:
        if not (participant.ending or turns.state_of(actor.person).answered):
            participant.consent_version, participant.consented_at = "", None
            participant.save(update_fields=["consent_version", "consented_at"])
            participants.end(participant, Ending.NO_CONSENT)
        if participant.ending == Ending.NO_CONSENT:
            return
    elif step in participant.answers and participant.ending != Ending.NO_CONSENT:
        with suppress(Invalid):  # its questions have changed
            if participant.answers[step] == _cleaned(QUESTIONNAIRES[step].of(actor.project), values, notes):
                return
    raise Conflict(
        gettext(
            "Nothing was saved. This step was answered in another tab, or has been changed since you read it."
        )
    )


def _cleaned(page: Questionnaire, values: Mapping[str, Any], notes: Mapping[str, str]) -> dict[str, Value]:
    questions = [each.build() for each in page.questions]
    given = {name: value for name, value in values.items() if value is not None and str(value).strip()}
    if not given and not any(each.options.required and not each.options.display_logic for each in questions):
        return {}
    answers = clean_answers(questions, given, {})
    return answers | {NOTE.format(name): note for name, note in notes.items() if note and name in answers}


def _unaccepted(page: Questionnaire, answers: Mapping[str, Value]) -> str:
    """The name of the first question whose answer stops the person, if any."""
    asked = (each for each in page.questions if each.accept and each.name in answers)
    return next((each.name for each in asked if not {*parts_of(answers[each.name])} & {*each.accept}), "")


def _consent(
    participant: Participant, agree: bool | None, values: Mapping[str, Any], notes: Mapping[str, str]
) -> None:
    if agree is None:
        raise Invalid("Say whether you agree to take part.")
    page = Consent.of(participant.project)
    answers = _cleaned(page, values, notes) if agree else {}
    if not agree or _unaccepted(page, answers):
        participants.end(participant, Ending.NO_CONSENT)
        return
    participant.consent = page.model_dump(mode="json", exclude_defaults=True)
    participant.consent_version, participant.consented_at = page.version, timezone.now()
    participant.answers[page.section] = answers
    participant.save(update_fields=["consent", "consent_version", "consented_at", "answers"])


def _survey(
    actor: Actor,
    participant: Participant,
    page: Questionnaire,
    values: Mapping[str, Any],
    notes: Mapping[str, str],
) -> None:
    answers = participant.answers[page.section] = _cleaned(page, values, notes)
    _set_attributes(actor, page, answers)
    participant.save(update_fields=["answers"])
    if name := _unaccepted(page, answers):
        participants.end(participant, Ending.SCREENED_OUT, f"By the answer to “{name}”")
    participants.finish(participant, page.section)


def as_cell(answer: Value) -> Any:
    return ", ".join(answer) if isinstance(answer, list) else answer


def _set_attributes(actor: Actor, page: Questionnaire, answers: Mapping[str, Value]) -> None:
    """Make the short answers attributes of the member. One that a manager has set stays as it is."""
    actor.project.lock()
    member = actor.project.members.get(pk=actor.person.pk)
    cells = {
        each.name: as_cell(answers[each.name])
        for each in page.questions
        if each.name in answers and each.name not in member.attributes and not each.options.get("multiline")
    }
    short = [(name, cell) for name, cell in cells.items() if 0 < len(str(cell)) <= MAX_ATTRIBUTE]
    room = max(actions.MAX_ATTRIBUTES - len(member.attributes), 0)
    host = Actor.host(actor.project, "survey")
    actions.change_member(host, member, attributes=member.attributes | dict(short[:room]))


def _practise(actor: Actor, participant: Participant, values: Mapping[str, Any]) -> Shown:
    practice = Practice.of(actor.project)
    item = practice.items[_practice_place(participant, practice)]
    participant.practice.append(right := known.is_right(actor, item, values))
    participant.save(update_fields=["practice"])
    stopped = known.too_many(participant.practice, practice.mistakes_allowed)
    if stopped:
        participants.end(participant, Ending.SCREENED_OUT, "Made too many mistakes in practice")
    if len(participant.practice) >= len(practice.items):
        participants.finish(participant, Practice.section)
    return {"right": right, "answers": known.right_answers(actor, item), "explanation": item.explanation}


@transaction.atomic
def reconsider(actor: Actor) -> None:
    """Let a colleague who did not consent read the page again. A worker has been given a code, so cannot."""
    declined = Participant.objects.filter(member=actor.person, ending=Ending.NO_CONSENT, id_digest="")
    declined.update(ending="", ended_at=None)
