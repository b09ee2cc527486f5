"""Coverage and width of prevalence intervals, and how soon audits sound. docs/estimates.md has the figures.

    python -m benchmarks.prevalence [--runs 2000] [--data ../shared/data/labels] [PART]...

The comparison with ppi_py runs where the package ppi-python is installed.
"""

import time
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

from benchmarks.prevalence_cases import MODELS, Corpus, coverage_and_width, from_table, made_up
from labelstats.audit import audit, first_breach
from labelstats.estimate import Estimate
from labelstats.prevalence import Sample, estimate_shares, pilot_size, plan_draw, replay_share, size_for_width

TABLES = (
    ("politeness", "polite", ""),
    ("stance", "agrees", ""),
    ("rare2", "flag", ""),
    ("mmlu", "A", "llama70b"),
    ("mmlu", "A", "llama8b"),
)
PREVALENCES = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5)
SIZES = (50, 100, 200, 500, 1000)


def tables(runs: int, data: Path) -> None:
    print("90% intervals from 200 labels, as coverage / mean width")
    for table, label, model in TABLES:
        if not (path := data / f"{table}.csv").exists():
            print(f"  {path} is absent")
            continue
        corpus, code = from_table(path, label, model)
        results = {
            "all labels": corpus.measure(code, 200, runs),
            "favouring this one": corpus.measure(code, 200, runs, favour=code),
        }
        if find_spec("ppi_py"):
            results["ppi_py"] = with_ppi_py(corpus, code, runs)
        print(
            f"  {table} {model}, {label}:",
            ", ".join(f"{k} {c:.3f} / {w:.4f}" for k, (c, w) in results.items()),
        )


def with_ppi_py(corpus: Corpus, label: int, runs: int) -> tuple[float, float]:
    from ppi_py import ppi_mean_ci

    rng, found = np.random.default_rng(0), []
    human, machine = (corpus.truth == label) * 1.0, (corpus.predicted == label) * 1.0
    for _ in range(runs):
        drawn, rest = np.split(rng.permutation(len(human)), [200])
        lo, hi = np.ravel(ppi_mean_ci(human[drawn], machine[drawn], machine[rest], alpha=0.1))
        found.append(Estimate(None, lo, hi, 0.9, 200, "ppi_py"))
    return coverage_and_width(found, human.mean())


def grid(runs: int, data: Path) -> None:
    print(f"Coverage of 90% intervals: the lowest of {len(MODELS)} models, at {SIZES} labels")
    for prevalence in PREVALENCES:
        corpora = [made_up(prevalence, model) for model in MODELS]
        lowest = [min(corpus.measure(1, size, runs)[0] for corpus in corpora) for size in SIZES]
        print(f"  {prevalence:4.0%}", *(f"{each:.3f}" for each in lowest), flush=True)


def rare(runs: int, data: Path) -> None:
    print("95% intervals for a prevalence of 2% from a plain sample of 50, as coverage / mean width")
    for model in MODELS:
        corpus, rng = made_up(0.02, model), np.random.default_rng(0)
        samples = (Sample.simple(rng.choice(5000, 50, replace=False), 5000) for _ in range(runs))
        found = [
            estimate_shares(s, corpus.predicted, corpus.truth[s.positions], [1], level=0.95)[0].estimate
            for s in samples
        ]
        print("  {}: {:.3f} / {:.3f}".format(model, *coverage_and_width(found, 0.02)))


def pilots(runs: int, data: Path) -> None:
    pilot, hardest = pilot_size(0.04, 5000), size_for_width(0.04, 5000)
    print(f"A width of 0.04 on 5,000 items: a pilot of {pilot}, against {hardest} labels with none")
    rng = np.random.default_rng(0)

    def interval(corpus: Corpus, size: int) -> Estimate:
        design = plan_draw(corpus.predicted, corpus.confidence, size)
        return replay_share(design, corpus.predicted, corpus.truth, 1, [rng.random(5000)])[0]

    for prevalence, model in ((0.02, "good"), (0.2, "good"), (0.5, "good"), (0.2, "never flags")):
        corpus = made_up(prevalence, model)
        sizes = [size_for_width(0.04, 5000, pilot=[interval(corpus, pilot)]) for _ in range(runs // 2)]
        found = [interval(corpus, size) for size in sizes]
        met = np.mean([each.hi - each.lo <= 0.04 for each in found])
        coverage, _ = coverage_and_width(found, prevalence)
        print(
            f"  {prevalence:.0%}, {model}: then {np.mean(sizes):.0f}; width met {met:.2f}, covered {coverage:.3f}"
        )


def sharing(runs: int, data: Path) -> None:
    print("A later uniform draw of 100 from the items unlabelled by a pilot of 100 from one half of 1,000")
    rng, shares = np.random.default_rng(0), {"the pilot's keys": [], "new keys": []}
    for _ in range(runs):
        keys = rng.random(1000)
        left = np.setdiff1d(np.arange(1000), keys[:500].argsort()[:100])
        for name, order in zip(shares, (keys, rng.random(1000)), strict=True):
            shares[name].append((left[order[left].argsort()[:100]] < 500).mean())
    for name, found in shares.items():
        print(f"  on {name}: {np.mean(found):.3f} of it is from that half, which is 0.444 of the frame")


def audits(runs: int, data: Path) -> None:
    print("Audits against a target of 10% at confidence 0.9, read after each of 2,000 labels")
    rng = np.random.default_rng(0)
    for error in (0.05, 0.1, 0.15, 0.25, 0.5):
        alarms = np.array([first_breach(rng.random(2000) < error, 0.1) or np.inf for _ in range(runs)])
        print(
            f"  true error {error:.0%}: alarms {np.isfinite(alarms).mean():.3f}, median {np.median(alarms)}"
        )
    clean = next(n for n in range(1, 1000) if audit([False] * n, 0.1).confirmed)
    print(f"  {clean} labels with no error confirm the target")


def speed(runs: int, data: Path) -> None:
    print("CPU seconds for a million items and 1,000 labels")
    rng = np.random.default_rng(0)
    for classes in (3, 1000):
        predicted, confidence, keys = rng.integers(classes, size=10**6), *rng.random((2, 10**6))
        start = time.process_time()
        sample = plan_draw(predicted, confidence, 1000).draw(keys)
        drawn = time.process_time()
        estimate_shares(sample, predicted, predicted[sample.positions], range(classes))
        print(f"  {classes} classes: draw {drawn - start:.2f}, all shares {time.process_time() - drawn:.2f}")


PARTS = {part.__name__: part for part in (tables, rare, pilots, sharing, audits, speed, grid)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--runs", default=2000, type=click.IntRange(2))
@click.option("--data", default=Path(__file__).resolve().parents[2] / "shared/data/labels", type=Path)
def main(parts: tuple[str, ...], runs: int, data: Path) -> None:
    for name in parts or PARTS:
        PARTS[name](runs, data)


if __name__ == "__main__":
    main()
