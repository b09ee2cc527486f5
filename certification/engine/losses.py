"""What rejected work and withdrawn items do to a study's samples and certificates.

Neither may help a test to pass. A withdrawn item stays in the sample that drew it, and a look that was read
before somebody's work was rejected is spent.
"""

from collections.abc import Iterator

import numpy as np
from django.db.models import Exists, OuterRef, Q

from annotation.exclusion import MOST_WITHDRAWN, Loss
from annotation.models import Answer, ExcludedAnswer, Purpose
from certification import terms
from certification.cohorts.cohort import NO_TIER
from certification.cohorts.people import rests_on
from certification.engine import audits
from certification.engine.work import Work
from certification.kinds import KINDS
from certification.models import Certificate, Draw, Look, Phase, Study
from projects.words import count


def is_spent(work: Work, certificate: Certificate) -> bool:
    """Whether the look rests on rejected answers, or they helped its audit to find a breach."""
    if not work.disowned:
        return False
    if rests_on(certificate.answers, work.disowned):
        return True
    settled = list(certificate.audits.filter(answers__isnull=False))
    if not any(rests_on(each.answers, work.disowned) for each in settled):
        return False
    as_read = [
        {name: getattr(each, name) for name in ("frame_size", "machine", "answers")} for each in settled
    ]
    audit = audits.result_of(certificate.look.pins, certificate.document, work.terms, as_read)
    return bool(audit and audit["breached"])


def spent_looks(work: Work) -> list[int]:
    """The numbers of this cohort's looks that a rejection has spent."""
    issued = work.study.certificates.select_related("look") if work.disowned else ()
    return sorted({each.look.number for each in issued if is_spent(work, each)})


def withdrawn_since(work: Work, look: Look) -> np.ndarray:
    """A mask of the cohort's items that were withdrawn after the look was frozen."""
    if not work.withdrawn.any() or (look.start, look.stop) != (work.start, work.stop):
        return np.zeros(work.size, dtype=bool)
    return work.withdrawn & ~look.arrays.get("withdrawn", np.False_)


def _too_many(lost: int, size: int) -> bool:
    return lost > MOST_WITHDRAWN * size


def outgrown(work: Work, look: Look) -> str:
    """Why withdrawals have made the look's figure stale, if they have. Accepted labels have `Keeping` instead."""
    since = withdrawn_since(work, look)
    if work.kind.accepts or not since.any():
        return ""
    if _too_many(int(since.sum()), work.size):
        return f"{count(int(since.sum()), 'of its items has', 'of its items have')} been withdrawn."
    if work.kind.column(work.terms) and (draw := Draw.objects.filter(look=look).first()):
        sampled = draw.arrays["items"][since[draw.arrays["positions"]]].tolist()
        if work.project.items_among(sampled).filter(former__erased=True).exists():
            return "a sampled item has been erased, and its group with it."
    return ""


def must_abandon(work: Work, look: Look, draw: Draw | None) -> bool:
    """Whether an open look cannot go on, since its items or the answers that somebody has read have changed."""
    since = withdrawn_since(work, look)
    if _too_many(int(since.sum()), work.size):
        return True
    if draw is None:
        return False
    # A team's sample leaves an unanswered item out of its test, where others hold it against the promise.
    if draw.team > 1 and since[draw.arrays["positions"]].any():
        return True
    return bool(work.project.exclusions) and _read_and_then_changed(work, look)


def _read_and_then_changed(work: Work, look: Look) -> bool:
    """Whether a bulk reveal or a stage's test read the open sample, and answers then left it or came back."""
    project = work.project
    reveals = project.exposures.filter(item=None, created_at__gte=look.created_at)
    revealed = reveals.order_by("id").values_list("created_at", flat=True).first()
    if (read := min(filter(None, (revealed, look.draw.grown_at)), default=None)) is None:
        return False
    changed = Q(
        member__in=project.rejections.filter(Q(created_at__gte=read) | Q(undone_at__gte=read)).values(
            "member"
        )
    )
    if project.events.filter(action="round.changed", created_at__gte=read).exists():  # to or from a pilot
        changed |= Q(purpose__in=[Purpose.ROUND, Purpose.PILOT])
    sampled = {"item__seals__holder": look.draw.holder, "scheme": work.scheme, "evidence": True}
    return any(table.objects.filter(changed, **sampled).exists() for table in (Answer, ExcludedAnswer))


def at_stake(loss: Loss) -> Iterator[str]:
    """What this loss would do to each contract."""
    for contract in loss.project.contracts.select_related("scheme"):
        for study in terms.studies_of([contract]).filter(active=True):
            said = _of_answers(loss, study) if loss.items is None else _of_items(loss, study)
            yield from (f"The contract “{contract}”: {each}" for each in said)


def _of_answers(loss: Loss, study: Study) -> Iterator[str]:
    own = loss.answers.filter(scheme=study.scheme_id, visibility="blind")
    ids = set(own.values_list("pk", flat=True))
    if study.certificate and study.report.get("certificate_id") and rests_on(study.certificate.answers, ids):
        withheld = " Its machine labels are withheld until that passes." * KINDS[study.kind].accepts
        yield f"its result rests on these answers, so that look is spent and a new one is taken.{withheld}"
    draw = study.draws.filter(ended_at=None).first()
    if draw and (drawn := own.filter(item__seals__holder=draw.holder).values("item").distinct().count()):
        yield (
            "a stage of its open sample has been tested, so that look is spent and a new one is taken."
            if draw.grown_at
            else f"{count(drawn, 'item')} of its open sample will go to other people. If answers have been exported "
            "since it was drawn, that look is spent and a new one is taken."
        )


def _of_items(loss: Loss, study: Study) -> Iterator[str]:
    assert loss.items is not None
    kind, within = KINDS[study.kind], loss.items.filter(position__gte=study.start, position__lt=study.stop)
    if not (lost := within.count()):
        return
    tests = study.looks.filter(alpha__isnull=False)
    if 2 * lost >= study.size and tests.exists() and not Phase(study.phase).passed:
        later = Look.objects.filter(scheme=study.scheme_id, start__gte=study.stop, alpha__isnull=False)
        if later.exists():
            yield "these items did not pass, so later items' certificates go stale, and need a look that counts theirs."
    draw = study.draws.filter(ended_at=None, look__isnull=False).first()
    drawn = within.filter(seals__holder=draw.holder).exists() if draw else False
    too_many = _too_many(lost + study.report.get("withdrawn_since", 0), study.size)
    if draw and (too_many or (drawn and draw.team > 1)):
        yield "its open look is given up, and still counts. A new one is drawn from the items that are left."
    elif draw:  # whether these items are in the sample is secret
        yield "any of these items that its open sample has drawn stays in it, and counts as unanswered."
    elif not (Phase(study.phase).passed and study.certificate and kind.certifies):
        return
    elif kind.accepts:
        labelled = Answer.objects.standing().filter(item=OuterRef("pk"), scheme=study.scheme_id)
        at = (
            np.fromiter(within.exclude(Exists(labelled)).values_list("position", flat=True), np.int64)
            - study.start
        )
        kept = int((study.certificate.arrays["tier"][at] != NO_TIER).sum())
        yield (
            f"it loses {count(kept, 'accepted label')}. Its bound on the errors stays the same, so the certificate "
            "goes stale if the labels that are left are too few for it."
        )
    elif too_many:
        yield "its certificate goes stale, and a new look covers the items that are left."
    elif kind.allows_for_withdrawn:
        yield "its intervals widen, to allow for any answer on these items."
    else:
        yield "its figure stays as it is, and says that it still counts these items."
