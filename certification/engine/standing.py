"""Whether a study's certificates are in force, for the contract, the labellers and the answers as they are now."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.db.models import Q
from django.utils import timezone

from annotation import labels, ledger
from annotation.models import IN_A_SAMPLE, Answer, Purpose, Request
from certification import delivered, pins, truth
from certification.cohorts import budget, people
from certification.cohorts.cohort import NO_TIER, ids_at
from certification.cohorts.look_count import passed_by_elimination
from certification.engine import audits, draws, looks, losses
from certification.engine.work import Work
from certification.figures import Keeping, Result
from certification.kinds.base import Delivery
from certification.models import Certificate, Draw, Look, Phase, Status, pack
from certification.words import count
from judging.kinds.static import says_the_same
from labelstats.selective import look_level

RETEST = "Choose “Certify again” on the contract's page, or run `potato label certify --retest`."


@dataclass
class Standing:
    """A study's phase, with the reason and the evidence for it. `facts` are further fields of its report."""

    phase: Phase
    reason: str = ""
    advice: str = ""
    idle: bool = False
    certificate: Certificate | None = None
    audit: Result | None = None
    keeping: Keeping = field(default_factory=Keeping)
    draw: Draw | None = None
    progress: draws.Progress | None = None
    facts: dict[str, Any] = field(default_factory=dict)


def settle(work: Work) -> Standing | None:
    """The standing of the certificate in force. Failing that, of the last one, until a manager asks for a new look.

    Where people have replaced accepted labels, this may store a look for a tighter bound, which spends confidence.
    """
    standings: list[Standing] = []
    for certificate in _candidates(work):
        refuted = (each.certificate for each in standings if each.phase == Phase.VIOLATED)
        if not any(other and other.look.versions == certificate.look.versions for other in refuted):
            standings.append(_standing_of(work, certificate))
            if standings[-1].phase.passed:
                return standings[-1]
    last = standings[0] if standings and work.kind.certifies else None
    return None if last and last.certificate and last.certificate.pk <= work.memory.set_aside else last


def _candidates(work: Work) -> list[Certificate]:
    """The latest certificate of each look on this cohort whose terms imply today's, the newest first.

    One that a rejection has spent is left out, so that a new look follows by itself.
    """
    issued = work.study.certificates.filter(
        pk__gt=work.study.given_up, look__start=work.start, look__stop=work.stop
    )
    issued = issued.select_related("look").defer("look__packed", "look__machine").order_by("id")
    latest = {each.look_id: each for each in issued if work.kind.implies(each.look.terms, work.terms)}
    return [each for each in reversed(latest.values()) if not losses.is_spent(work, each)]


def _standing_of(work: Work, certificate: Certificate) -> Standing:
    audit = audits.read(work, certificate)

    def lapsed(phase: Phase, reason: str, advice: str, **more: Any) -> Standing:
        return Standing(phase, reason, f"{advice} {RETEST}", True, certificate, audit, **more)

    if audit and audit["breached"]:
        reason = "An audit found more errors than the contract allows, so its machine labels are withdrawn."
        return lapsed(Phase.VIOLATED, reason, "Find out what changed, or improve the labeller.")
    if change := drift(work, certificate.look):
        return lapsed(
            Phase.STALE, f"The certificate is stale. {change}", "Undo the change, or take a new look."
        )
    if change := losses.outgrown(work, certificate.look):
        return lapsed(
            Phase.STALE, f"The certificate is stale: {change}", "A new look covers the items that are left."
        )
    if changed := looks.corrected(work.scheme, certificate):
        reason = (
            f"The certificate is stale: the evidence on {count(len(changed), 'item')} has been corrected."
        )
        return lapsed(
            Phase.STALE, reason, "Try the same sample again, with those items counted as unanswered."
        )
    if certificate.status != Status.MET:
        phase = Phase.VIOLATED if certificate.status == Status.VIOLATED else Phase.INCONCLUSIVE
        return lapsed(phase, "", "A new look takes a new sample.")
    if work.project.withdrawn_count and passed_by_elimination(certificate.look):
        reason = (
            "The certificate is stale: earlier items that did not pass have since been withdrawn, so this one may "
            "have been kept for its luck."
        )
        return lapsed(Phase.STALE, reason, "A new look counts theirs too.")
    keeping = _keeping(work, certificate)
    if keeping.replaced:
        replaced = count(keeping.replaced, "accepted label has", "accepted labels have")
        how = "withdrawn, or replaced" if losses.withdrawn_since(work, certificate.look).any() else "replaced"
        reason = (
            f"The certificate is stale: {replaced} been {how} outside any "
            "random sample, so those that are left may hold too large a share of the errors."
        )
        return lapsed(Phase.STALE, reason, "A new look tests the labels that are left.", keeping=keeping)
    return Standing(
        Phase.COMPLETING if keeping.lacking else Phase.FINISHED, "", "", True, certificate, audit, keeping
    )


def drift(work: Work, look: Look) -> str | None:
    """What has changed since the look was frozen. A new file with the same predictions for its items is no change."""
    change = pins.drift(look.pins, work.scheme, work.versions)
    if (
        not change
        or len(look.versions) != len(work.versions)
        or pins.drift(look.pins, work.scheme, look.versions)
    ):
        return change
    known = work.memory.same_predictions
    for then, now in zip(look.versions, work.versions, strict=True):
        if (pair := f"{then.pk}:{now.pk}:{look.stop}") not in known:
            known[pair] = says_the_same(then, now, look.start, look.stop)
        if not known[pair]:
            return change
    return None


def _keeping(work: Work, certificate: Certificate) -> Keeping:
    if not (work.kind.certifies and certificate.accepted):
        return Keeping()
    look, now = certificate.look, delivery(work, certificate)
    if not (
        work.counts_on_people or ((certificate.arrays["tier"] != NO_TIER) & ~now.kept & ~now.drawn).any()
    ):
        return Keeping()
    spent = margin_is_spent(look)
    level = look_level(look.terms["confidence"], look.number + 1)
    # People who are still labelling the rest will keep the promise without the margin.
    free = work.looks_taken() == look.number and not (work.counts_on_people and is_completing(work))
    record = looks.record_of(look, certificate.answers, certificate.groups)
    keeping = work.kind.keeping(record, work.terms, now, level if spent or free else 0)
    if keeping.margin and not spent:
        with work.run.step():
            same = {
                name: getattr(look, name)
                for name in ("scheme", "start", "stop", "kind", "series", "terms", "pins")
            }
            ended = {"outcome": Look.Outcome.MARGIN, "ended_at": timezone.now(), "packed": pack({})}
            work.study.looks.create(number=look.number + 1, alpha=level, plan={}, **same, **ended)
    return keeping


def margin_is_spent(look: Look) -> bool:
    """Whether the next look's level has gone to this one."""
    following = Look.objects.filter(study=look.study_id, series=look.series, number=look.number + 1)
    return following.filter(outcome=Look.Outcome.MARGIN).exists()


def is_completing(work: Work) -> bool:
    """Whether people have yet to be asked about the items that the machine may not keep, or to answer."""
    waiting = budget.unskipped(work.here(ledger.requests_for(work.project, budget.REST, Request.Status.OPEN)))
    return not Phase(work.study.phase).passed or waiting.exists()


def delivery(work: Work, certificate: Certificate) -> Delivery:
    tiers, by_people = certificate.arrays["tier"], people.Labels.of(work.scheme, work.start, work.stop)
    hidden, undecided = delivered.voided(work.scheme, work.start, work.stop)
    # A withdrawn label was chosen by somebody, and is not known to be wrong: the rest may hold every error.
    standing = (tiers != NO_TIER) & ~work.withdrawn
    replaced = standing & ((by_people.answers > 0) | hidden | undecided)
    drawn, found = drawn_at_random(certificate.look, replaced), np.zeros(work.size, dtype=bool)
    if drawn.any():  # a label that somebody chose to replace is no random one merely because it was drawn too
        drawn &= hidden | _answered_in_a_sample(work)
    at = np.flatnonzero(replaced & ~hidden & ~undecided & (work.counts_on_people | ~drawn))
    if len(at):
        machine = truth.machine_values(work.question, looks.stored_answers(certificate.look, tiers, at))
        truths = [label.value for _, label in labels.finals(work.scheme, work.item_ids(at).tolist())]
        wrong = truth.wrong_flags(work.question, machine, truths, work.terms.get("distance"))
        found[at] = wrong & ~truth.unknown_flags(truths)
    found[hidden_by_people(certificate.look, replaced & hidden)] = True
    labelled = int((by_people.labelled & ~hidden & ~undecided).sum())
    return Delivery(standing & ~replaced, drawn, found, labelled)


def _answered_in_a_sample(work: Work) -> np.ndarray:
    answers = Answer.objects.filter(scheme=work.scheme, purpose__in=IN_A_SAMPLE)
    answered = np.zeros(work.size, dtype=bool)
    answered[people.positions_of(people.within(answers, work.start, work.stop)) - work.start] = True
    return answered


def hidden_by_people(look: Look, among: np.ndarray) -> np.ndarray:
    """The positions in `among` whose machine label is wrong because people's labels hide the question."""
    at = np.flatnonzero(among)
    return at[people.hidden(look.scheme, ids_at(look.scheme.project, at + look.start).tolist())]


def drawn_at_random(look: Look, among: np.ndarray) -> np.ndarray:
    """A mask of the items in `among` that the server has drawn with no regard to the look's order."""
    drawn = np.zeros(len(among), dtype=bool)
    if among.any():
        later = Draw.objects.filter(study__scheme=look.scheme_id, created_at__gte=look.created_at)
        later = later.filter(
            Q(certificate__look=look) | ~Q(study__kind=look.kind),
            start__lt=look.stop,
            study__stop__gt=look.start,
        )
        reference = people.positions_of(
            Answer.objects.filter(scheme=look.scheme_id, purpose=Purpose.REFERENCE)
        )
        at = np.concatenate([reference, *(draw.arrays["positions"] + draw.start for draw in later)])
        drawn[at[(at >= look.start) & (at < look.stop)] - look.start] = True
    return among & drawn
