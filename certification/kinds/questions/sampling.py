"""A cohort's sample for a question, and its forecast. Blind labels that exist are reused in three ways.

The draw takes the keys of the scheme's other estimates, so that their samples overlap. Items that were shown with
the machine's answer bring their blind share. Labels given outside any draw stand for themselves, if they are many.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from annotation.models import Purpose
from certification import pins
from certification.cohorts import tiers
from certification.cohorts.blind_share import FEWEST, Stratum
from certification.cohorts.cohort import NO_TIER, Cohort, PlannedLook, Sample, Wait, out_of_budget
from certification.figures import Result
from certification.kinds.base import Record
from certification.kinds.ppi import FEWEST_IN_COHORT, drawn_by, keys_of, reachable, shared_seed
from certification.kinds.questions.outcomes import Outcome, classes_of
from certification.models import Draw, Look
from certification.questions.columns import Columns
from certification.questions.posing import Posed
from labelstats.sampling import draw

if TYPE_CHECKING:
    from labelstats.questions import Aim

UNCOVERED = -1
WORTH_KEEPING = 0.1  # of the items. Fewer labels would gain less than the shared keys that they cost
MOSTLY = 0.8  # of an earlier sample, the share that a larger one on the same keys can be expected to hold
AFTER_THE_DRAW = dict.fromkeys(("better", "margin", "about", "confidence"))  # terms that no sample depends on
FORECAST_AT = (0.5, 1, 2, 4, 8)  # times the size of the sample


@dataclass(frozen=True, eq=False)
class Frames:
    """How a cohort's items can be reached. The keys cover the `keyed` items, of which the `free` are drawn from."""

    keyed: np.ndarray
    free: np.ndarray
    given: list[Stratum]


def read_again(cohort: Cohort) -> PlannedLook | None:
    """The latest look that passed, for a new contract that differs from its own only in how a sample is read."""
    if cohort.study.looks.exists():
        return None
    passed = cohort.looks.filter(
        kind=cohort.study.kind, outcome=Look.Outcome.PASSED, start=cohort.start, stop=cohort.stop
    )
    versions = [version.digest for version in cohort.versions]
    for look in passed.order_by("-id").defer("packed", "machine"):
        same = [tier["version"] for tier in look.pins["cascade"]] == versions
        if not same or pins.drift(look.pins, cohort.scheme, cohort.versions):
            continue
        if (cohort.withdrawn != look.arrays.get("withdrawn", np.False_)).any():
            continue
        if look.terms | AFTER_THE_DRAW == cohort.terms | AFTER_THE_DRAW:
            return PlannedLook(look.plan, dict(look.arrays), _sample_of(look))
    return None


def _sample_of(look: Look) -> Sample | None:
    if (drawn := Draw.objects.filter(look=look).first()) is None:
        return None
    own = drawn.arrays
    return Sample(
        own["positions"], own["probabilities"], own["frame"], int(drawn.seed, 16), drawn.description
    )


def plan_look(cohort: Cohort, posed: Posed, columns: Columns, outcomes: Sequence[Outcome]) -> PlannedLook:
    """`posed` and `columns` cover all items of the project. The cohort gets its share of their sample."""
    found, values = tiers.answered(cohort, 0), outcomes[0].values
    predicted = values.predicted(cohort, found).copy()
    asked = tiers.expected_asked(cohort, np.arange(cohort.start, cohort.stop))
    predicted[~asked] = values.hidden(predicted[~asked])
    span = slice(cohort.start, cohort.stop)
    own = {name: cells.part(span) for name, cells in columns.items()}
    plan: Result = {
        "labels": [each.label_id for each in outcomes],
        "columns": {k: v.names for k, v in own.items()},
    }
    arrays = {
        "tier": np.where(found.ok, 0, NO_TIER).astype(np.int8),
        "predicted": predicted,
        **{f"column_{name}": cells.values for name, cells in own.items()},
    }
    used = posed.used[span]
    if not used.any():
        return PlannedLook(plan, arrays)

    places = np.flatnonzero(posed.used)
    inside, machine = (places >= cohort.start) & (places < cohort.stop), np.full(len(places), np.nan)
    machine[inside] = outcomes[0].machine(predicted)[used]
    aim, classes = posed.estimand.aim(machine), classes_of(outcomes, predicted)
    frames, drawable = _frames(cohort, used, aim.cells[inside]), inside.copy()
    drawable[inside] = frames.free[used]
    share, seed = float(aim.shares()[drawable].sum()), shared_seed(cohort, frames.keyed)

    def drawn(size: int) -> tuple[Sample, PlannedLook]:
        sample, design = _draw(frames, aim.among(drawable), classes, found.confidence, size, seed)
        own_strata = int(design["strata"][frames.free[sample.frame]].max(initial=UNCOVERED)) + 1
        return sample, PlannedLook(plan | {"drawn_strata": own_strata}, arrays | design, sample)

    left = cohort.labels_left()
    for size in _sizes(cohort, posed, share, frames.free, left):
        sample, planned = drawn(size)
        if left is None or cohort.cost(sample) <= left:
            break
    else:
        raise out_of_budget(cohort.cost(sample), left or 0)
    whole = min(posed.size(cohort.terms["items"]), round(size / share) if share else len(machine))
    planned.plan["forecast"] = _forecast(cohort, posed, outcomes[0], predicted, machine, whole)
    return planned


def _sizes(cohort: Cohort, posed: Posed, share: float, free: np.ndarray, left: int | None) -> Iterator[int]:
    """The size that is wanted, and then smaller ones for a budget that has `left` labels and cannot pay for it."""
    wanted = max(FEWEST_IN_COHORT, round(posed.size(cohort.terms["items"]) * share))
    yield wanted
    least, affordable = (
        max(FEWEST_IN_COHORT, ceil(posed.fewest * share)),
        int((left or 0) / cohort.humans.labels_an_item),
    )
    paid = int((cohort.mask_of_rows(cohort.evidence().filter(purpose=Purpose.CERTIFY)) & free).sum())
    for reused in (MOSTLY * paid, 0):
        yield min(wanted, max(least, affordable + int(reused)))


def _frames(cohort: Cohort, used: np.ndarray, cells: np.ndarray) -> Frames:
    """`cells` covers the `used` items. A blind share is split by them, so that each group has strata of its own."""
    _, keyed, shown = reachable(cohort)
    cell = np.full(cohort.size, UNCOVERED)
    cell[used] = cells
    parts = (
        Stratum(each.members & (cell == one), each.blind & (cell == one))
        for each in shown
        for one in np.unique(cell[each.members & used])
    )
    given = [each for each in parts if each.blind.sum() >= min(FEWEST, each.members.sum())]
    evidence = cohort.evidence().exclude(purpose=Purpose.IMPORTED)
    undrawn = cohort.mask_of_rows(evidence.exclude(purpose=Purpose.CERTIFY)) & keyed & used
    if undrawn.sum() >= WORTH_KEEPING * used.sum():
        known = cohort.mask_of_rows(evidence) & keyed & used
        keyed = keyed & ~known  # so the keys are new, and independent of which items these are
        given += [Stratum(known & (cell == one), known & (cell == one)) for one in np.unique(cell[known])]
    if not (given or (keyed & used).any()):
        raise Wait("Nobody on the team can label these items blind.", "Invite an annotator.", final=True)
    return Frames(keyed, keyed & used, given)


def _draw(
    frames: Frames, aim: "Aim", classes: np.ndarray, confidence: np.ndarray, size: int, seed: int
) -> tuple[Sample, dict[str, np.ndarray]]:
    """The sample, and the arrays from which it can be drawn again."""
    from labelstats import prevalence, questions

    free, members = frames.free, np.flatnonzero(frames.free)
    strata, leaders, chosen = np.full(len(free), UNCOVERED), np.arange(len(free)), []
    if free.any():
        design = questions.plan_for(aim, classes[free], confidence[free], size)
        strata[free], leaders[free] = design.strata, members[design.leaders]
        own = design.draw(keys_of(seed, frames.keyed)[free[frames.keyed]]).positions
        chosen.append(_shuffled(members[own], seed))
    for stratum, each in enumerate(frames.given, int(strata.max()) + 1):
        strata[each.members] = stratum
        chosen.append(np.flatnonzero(each.blind))
    frame, positions = strata != UNCOVERED, np.concatenate(chosen)
    chances = prevalence.Sample(strata[frame], frame.cumsum()[positions] - 1).probabilities
    paired = bool((leaders != np.arange(len(free))).any())
    description = (
        f"the items that bear on the question{', in pairs' * paired}, with higher chances for those that matter more"
        + ", and blind labels that were given before" * bool(frames.given)
    )
    # A leader is stored as a step back or on, since zeros take no room.
    arrays = {"strata": strata[frame], "keyed": frames.keyed, "leader": leaders - np.arange(len(free))}
    return Sample(positions, chances, frame, seed, description), arrays


def _shuffled(positions: np.ndarray, seed: int) -> np.ndarray:
    """In the order of their keys a pair's items would come one after the other, and that would tell their groups."""
    return np.sort(positions)[draw(len(positions), len(positions), seed + 1)]


def strata_of(record: Record) -> np.ndarray:
    """The stratum of each item of the cohort. A look stores those of its frame."""
    strata = np.full(len(record.arrays["tier"]), UNCOVERED)
    if record.answers:
        strata[record.draw["frame"]] = record.arrays["strata"]
    return strata


def leaders_of(record: Record) -> np.ndarray:
    """For each item of the cohort, the one whose key it took."""
    return np.arange(len(record.arrays["leader"])) + record.arrays["leader"]


def drawn_again(record: Record) -> np.ndarray:
    """The sample that the look's seed gives, then the blind labels that it took over, for verifying a bundle."""
    strata, keyed, positions = strata_of(record), record.arrays["keyed"], record.draw["positions"]
    free = (strata != UNCOVERED) & (strata < record.plan["drawn_strata"])
    if not free.any():
        return positions
    keys = np.zeros(len(strata), dtype=np.uint64)
    keys[keyed] = keys_of(record.seed, keyed)
    own = drawn_by(keys[leaders_of(record)][free], strata, free, positions)
    return np.concatenate([_shuffled(own, record.seed), positions[~free[positions]]])


def _forecast(
    cohort: Cohort, posed: Posed, outcome: Outcome, predicted: np.ndarray, machine: np.ndarray, size: int
) -> Result:
    """The widest interval for samples of several sizes. Blind labels that are not sealed say how good the model is."""
    from labelstats.questions import Noise, forecast_width

    dev = {at: value for at, value in cohort.dev().items() if 0 <= at < cohort.size}
    human, (low, high) = outcome.human(list(dev.values())), outcome.values.limits(predicted)
    classes = classes_of([outcome], predicted)[np.fromiter(dev, np.int64)]
    noises = Noise.seen(classes[np.isfinite(human)], human[np.isfinite(human)], float(high - low))
    sizes = sorted({min(len(machine), ceil(size * times)) for times in FORECAST_AT})
    process, level = cohort.terms["about"] == "process", cohort.terms["confidence"]
    return {
        "labels": min(size, len(machine)),
        "is_mean": outcome.label is None,
        "shared": cohort.size < len(posed.used),
        "sizes": sizes,
        "widths": forecast_width(posed.estimand, machine, sizes, noises, level, process=process),
    }
