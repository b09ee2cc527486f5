"""Takes one study as far as it can go. Every step is stored before the next, so a pass may die anywhere."""

from dataclasses import dataclass, field
from typing import Any

from certification import pins
from certification.engine import audits, draws, looks, tiers
from certification.engine.case import Case
from certification.kinds.base import Rule, Wait
from certification.models import Certificate, Draw, Look, Status
from certification.options import LabelBudget
from certification.words import count, with_and
from judging import predictions
from judging.labellers import meaning_of
from projects.digests import digest

RETEST = "Choose “Certify again” on the contract's page, or run `potato label certify --retest`."


@dataclass
class Standing:
    """Where a study is. `idle` says that it will draw nothing more unless somebody changes something."""

    status: Status
    headline: str
    next_step: str
    certificate: Certificate | None = None
    draw: Draw | None = None
    progress: draws.Progress | None = None
    idle: bool = False
    facts: dict[str, Any] = field(default_factory=dict)


def advance(case: Case, *, drawing: bool) -> Standing:
    """Without `drawing`, it only reads the answers that have come: no sample is drawn and no model is called."""
    if drawing and case.study.memory.get("retests", 0) != case.study.retests:
        _retest(case)
    while True:
        standing = _certified(case)
        if standing and standing.status == Status.MET:  # whatever ends it later is news, and must be shown
            case.study.memory.pop("set_aside", None)
        _abandon_outdated(case, standing)
        if draw := case.study.draws.filter(ended_at=None).first():
            progress = draws.progress(case, draw)
            if progress.settled:
                _conclude(case, draw, progress)
                continue
            draws.ask_missing(case, draw, progress)
            standing = standing if standing and draw.certificate_id else _collecting(draw, progress)
            standing.draw, standing.progress = draw, progress
            return standing
        if look := _open_look(case):
            looks.conclude(case, look, None, [])
        elif standing:
            auditable = drawing and standing.status == Status.MET and standing.certificate
            if not (auditable and audits.draw_next(case, auditable)):
                return standing
        elif standing := _start(case, drawing):
            return standing


def _open_look(case: Case) -> Look | None:
    return case.study.looks.filter(outcome=Look.Outcome.OPEN).first()


def _conclude(case: Case, draw: Draw, progress: draws.Progress) -> None:
    if draw.look:
        looks.conclude(case, draw.look, draw, progress.answers)
    elif draw.certificate_id:
        audits.conclude(case, draw, progress.answers)
    else:
        with case.run.step():
            draws.end(case.project, draw, progress.answers)


def _certificates(case: Case) -> list[Certificate]:
    """The latest of each look that tested today's terms, the newest first."""
    issued = (
        case.study.certificates.select_related("look").defer("look__packed", "look__machine").order_by("id")
    )
    latest = {each.look_id: each for each in issued if each.look.terms == case.terms}
    return list(reversed(latest.values()))


def _certified(case: Case) -> Standing | None:
    """The certificate in force. Failing that, the last one, until a manager asks for another look."""
    standings = []
    for certificate in _certificates(case):
        standings.append(_standing_of(case, certificate))
        if standings[-1].status == Status.MET:
            return standings[-1]
    last = standings[0] if standings and case.kind.certifies else None
    set_aside = last and last.certificate and last.certificate.pk <= case.study.memory.get("set_aside", 0)
    return None if set_aside else last


def _standing_of(case: Case, certificate: Certificate) -> Standing:
    def lapsed(status: Status, headline: str, advice: str = "") -> Standing:
        return Standing(status, headline, f"{advice} {RETEST}".strip(), certificate, idle=True)

    if certificate.withdrawn_at:
        headline = "An audit found more errors than the contract allows, so its machine labels are withdrawn."
        return lapsed(Status.VIOLATED, headline, "Find out what changed, or improve the labeller.")
    if change := pins.drift(certificate.look.pins, case.scheme, case.versions):
        return lapsed(
            Status.STALE, f"The certificate is stale. {change}", "Undo the change, or take a new look."
        )
    if changed := looks.corrected(certificate.answers):
        headline = (
            f"The certificate is stale: the evidence on {count(len(changed), 'item')} has been corrected."
        )
        advice = "Try the same sample again, with those items counted as unanswered."
        return lapsed(Status.STALE, headline, advice)
    if certificate.status != Status.MET:
        return lapsed(
            Status(certificate.status), certificate.document["statement"], "A new look takes a new sample."
        )
    return Standing(Status.MET, certificate.document["statement"], "", certificate, idle=True)


def _abandon_outdated(case: Case, standing: Standing | None) -> None:
    """End a sample that no longer bears on the contract. A look goes on under the versions that it pinned."""
    draw = case.study.draws.filter(ended_at=None).first()
    look = _open_look(case)
    if draw and draw.certificate_id:
        outdated = standing is None or standing.certificate != draw.certificate
    elif look:
        outdated = look.terms != case.terms or look.pins["meaning"] != meaning_of(case.scheme)
        outdated |= standing is not None and standing.status == Status.MET
    else:
        outdated = draw is not None and standing is not None
    if outdated or (draw and draw.answers_after != case.answers_after):
        with case.run.step():
            looks.abandon(case.project, case.study)


def _retest(case: Case) -> None:
    """A manager has asked for a new look. One that is open, or in force, for today's labellers stays."""
    standing, look = _certified(case), _open_look(case)
    if standing and standing.certificate and _only_corrected(case, standing.certificate):
        looks.read_again(case, standing.certificate)
    memory = case.study.memory
    memory.update(retests=case.study.retests, rest=None)
    memory["set_aside"] = max(case.study.certificates.values_list("pk", flat=True), default=0)
    with case.run.step():
        if look and pins.drift(look.pins, case.scheme, case.versions):
            looks.abandon(case.project, case.study)
        case.study.save(update_fields=["memory"])


def _only_corrected(case: Case, certificate: Certificate) -> bool:
    """Where several people label each item, an unsettled one is left out of the test and not held against it."""
    sound = not certificate.withdrawn_at and not pins.drift(certificate.look.pins, case.scheme, case.versions)
    single = Draw.objects.filter(look=certificate.look, team=1).exists()
    return sound and single and bool(looks.corrected(certificate.answers))


def _collecting(draw: Draw, progress: draws.Progress) -> Standing:
    missing = int(progress.missing.sum())
    rounds = draw.study.draws.filter(purpose=draw.purpose, abandoned=False).count()
    pilot = "The pilot" if rounds == 1 else f"Round {rounds} of the pilot"
    stage = f"Look {draw.look.number}" if draw.look else pilot
    headline = f"{stage} needs {count(missing, 'more label')}, of {draw.labels:,}."
    if progress.short_of_people:
        people = "somebody" if draw.team == 1 else f"{draw.team} people"
        next_step = f"Invite annotators: the sample needs {people} who can label it blind."
    elif progress.held == missing:
        next_step = (
            "The last items are on people's screens. If they have left, those go back to the queue in time."
        )
    elif progress.passed_on == (progress.missing > 0).sum():
        next_step = "Ask the rest of the team to label: the items left need people who have not had them."
    else:
        next_step = "Label items on the Label tab. The engine goes on by itself."
    # A sample that needs a team has a fixed size, and no other follows it.
    return Standing(Status.INSUFFICIENT, headline, next_step, idle=draw.team > 1)


def _start(case: Case, drawing: bool) -> Standing | None:
    """Draw the next sample, or say why there is none."""
    rest = case.study.memory.get("rest")
    if rest and rest["stamp"] == _circumstances(case, rest["status"], rest["facts"]):
        return Standing(
            Status(rest["status"]), rest["headline"], rest["next_step"], idle=True, facts=rest["facts"]
        )
    try:
        _require_ready(case, drawing)
        step = tiers.teach(case) or case.kind.plan(case)
    except Wait as wait:
        status = Status.INFEASIBLE if wait.infeasible else Status.INSUFFICIENT
        if wait.final:
            words = {"headline": wait.headline, "next_step": wait.next_step, "facts": wait.facts}
            stamp = _circumstances(case, status, wait.facts)
            case.study.memory["rest"] = {"stamp": stamp, "status": status, **words}
        return Standing(status, wait.headline, wait.next_step, idle=wait.final, facts=wait.facts)
    if isinstance(step, Rule):
        looks.begin(case, step)
    else:
        looks.draw_pilot(case, step)
    return None


def _require_ready(case: Case, drawing: bool) -> None:
    if not case.versions:
        which = f"{with_and(case.names)} to be able to label it" if case.names else "a labeller"
        raise Wait(
            f"This scheme needs {which}.", "Add a labeller on the Models tab, or name another.", final=True
        )
    tiers.await_run(case)
    if not drawing:
        raise Wait("The engine has not taken its next step yet.", "Start the site, or run: potato label run.")


def _circumstances(case: Case, status: str, facts: dict[str, Any]) -> str:
    """All that could turn a plan that was not worth making into one that is."""
    stamps = [(version.pk, predictions.stamp(version)) for version in case.versions]
    settings = [case.terms, case.humans.model_dump(), LabelBudget.of(case.project).labels]
    team = case.team_stamp if status == Status.INSUFFICIENT else None
    # Verifying goes on spending a budget that is too small, so what it lacks keeps changing.
    left = case.labels_left() if facts.get("budget_needed") else None
    return digest([stamps, settings, team, left, tiers.lesson(case)])[:16]
