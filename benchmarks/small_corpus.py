"""What a valid method could accept on a small table if it were tuned to it. docs/frugality.md has the figures.

python -m benchmarks.small_corpus [--runs 2000]

`best_stopping` is an upper bound for one family of methods. `best_chain` is reached by a valid plan, so no bound on
all methods can be lower.
"""

from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

import click
import numpy as np
from scipy import optimize, sparse, stats

from benchmarks.frugality_cases import CASES, SHARED
from labelstats.selective import Plan, PlanPart, judge, look_level
from labelstats.selective.exact import Allowance, Chain, Sampling
from potato_site.commands.replay import read_labelled

CONFIDENCE = 0.9
_LARGEST_RATIO = 1e4  # cutting a likelihood ratio keeps the solver stable, and can only raise the bound
_TRIAL_RUNS = 150


def best_stopping(size: int, errors: int, allowance: Allowance, level: float) -> float:
    """The most labels that can be expected from a pool of this `size` with so many `errors`.

    The method labels the pool in random order, and after any label may give up or accept all the rest. It knows
    `errors`, but on a pool with any other number it may break the promise with a chance of at most `level`. Its
    chance of stopping at n labels with x errors on that pool is the chance on this one times their likelihood ratio,
    so the best method solves a linear programme in the chances of accepting and of going on.
    """
    n, x = np.indices((size, errors + 1)).reshape(2, -1)
    possible = (x <= n) & (errors - x <= size - n)
    n, x = n[possible], x[possible]
    wrong_next = (errors - x) / (size - n)
    follows = n[:, None] == n + 1
    arrivals = sparse.csr_matrix(follows & (x[:, None] == x)).multiply(1 - wrong_next)
    arrivals += sparse.csr_matrix(follows & (x[:, None] == x + 1)).multiply(wrong_next)
    each = sparse.identity(len(n))

    other = np.arange(int(allowance.errors(size)) + 2)[:, None]
    ratio = stats.hypergeom.pmf(x, size, other, n) / stats.hypergeom.pmf(x, size, errors, n)
    breaches = np.minimum(ratio, _LARGEST_RATIO) * (other - x > allowance.in_prefix(size, n, x))
    solved = optimize.linprog(
        np.concatenate([n - size, 0 * n]),
        A_ub=sparse.bmat([[each, each - arrivals], [sparse.csr_matrix(breaches), None]]),
        b_ub=np.concatenate([n == 0, np.full(len(other), level)]),
    )
    return float(-solved.fun)


def best_chain(
    wrong: np.ndarray, allowance: Allowance, level: float, runs: int
) -> tuple[PlanPart, list[int]]:
    """The best of a grid of chains on items in this order, and what it accepts on samples that did not choose it."""

    def part_of(pool: int, rate: float, start: float) -> PlanPart:
        items, sampling = np.arange(pool), Sampling(pool, int(rate * pool), level, allowance)
        test = Chain.starting_at(int(start * pool), sampling)
        return PlanPart(None, items, 0 * items, sampling.size, 0, level, test, allowance, 0, 0)

    def accepted(part: PlanPart, seeds: range) -> list[int]:
        plans = (Plan(1, level, (replace(part, seed=seed),)) for seed in seeds)
        return [len(judge(plan, wrong[plan.sample]).accepted) for plan in plans]

    pools = (len(wrong) * np.array([0.6, 0.8, 1])).astype(int).tolist()
    parts = [part_of(*each) for each in product(pools, (0.1, 0.2, 0.3, 0.4), (0.3, 0.45, 0.6, 0.75, 0.9))]
    best = max(parts, key=lambda part: fmean(accepted(part, range(_TRIAL_RUNS))))
    return best, accepted(best, range(_TRIAL_RUNS, _TRIAL_RUNS + runs))


@click.command(help=__doc__)
@click.option("--runs", default=2000, type=click.IntRange(2))
@click.option("--shared", default=SHARED, type=Path, help="Holds data/labels.")
def main(runs: int, shared: Path) -> None:
    case = CASES[0]
    table = read_labelled(case.path(shared), [case.model or ""])
    wrong = table.wrong[0, np.argsort(-table.confidence[0], kind="stable")]
    allowance, first = Allowance(case.error, None, len(wrong), len(wrong)), look_level(CONFIDENCE, 1)
    for name, level in (("the first look's level", first), ("the whole error budget", 1 - CONFIDENCE)):
        bound, pool = max(
            (best_stopping(pool, int(wrong[:pool].sum()), allowance, level), pool)
            for pool in range(50, case.ideal, 25)
        )
        print(f"{case.name}, sampling on at {name}: at most {bound:.0f}, from the surest {pool}", flush=True)
    for name, order in (("by confidence", wrong), ("with the right answers first", np.sort(wrong))):
        part, accepted = best_chain(order, allowance, first, runs)
        print(
            f"The best chain {name} samples {part.size} of {len(part.pool)}: "
            f"{fmean(accepted):.0f} ± {stdev(accepted) / runs**0.5:.0f} accepted"
        )


if __name__ == "__main__":
    main()
