"""What correcting the model's labels gains, and whether the promise survives it. docs/correction.md has the figures.

python -m benchmarks.correction [--runs 200] [--embeddings MODEL] [PART]...
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import click
import numpy as np

from benchmarks.frugality import summary
from benchmarks.frugality_cases import SHARED
from benchmarks.frugality_studies import TARGET, evenly_wrong, falling, graded, table_of
from certification.replay import Labelled, ReplayOutcome, play, replay, score
from labelstats.selective import ErrorContract, Plan, Verdict
from potato_site.commands.replay import read_labelled, with_embeddings

DATASET = ErrorContract(0.1, scope="dataset")
CASES: dict[str, tuple[str, list[str], ErrorContract]] = {
    "lopsided": ("lopsided", [], TARGET),
    "arena": ("arena", ["gpt-4-turbo"], ErrorContract(0.15)),
    "stance": ("stance", [], DATASET),
    "stance-strict": ("stance", [], replace(DATASET, error=0.05)),
    "politeness": ("politeness", [], DATASET),
    "flat7": ("flat7", [], TARGET),
    "arena-dataset": ("arena", ["gpt-4-turbo"], DATASET),
    "mmlu": ("mmlu", ["llama70b"], replace(DATASET, error=0.05)),
}
PARTS = [*CASES, "spending", "validity", "harm", "harm-arena"]
SIZE = 1000
BEYOND_HELP = ((500, ErrorContract(0.15)), (SIZE, DATASET))


def inverted_labels(wrong: np.ndarray, seed: int, *, texts: bool = False) -> Labelled:
    """A model that always gives the other label, so that the corrector wins, and is then wrong on `wrong`."""
    rng = np.random.default_rng([seed, 1])
    said = rng.integers(2, size=len(wrong))
    words = [f"word{label} w{rng.integers(30)} w{rng.integers(300)}" for label in said] if texts else []
    return Labelled([], ["model"], (1 - said) ^ wrong, said[None], falling(len(wrong))[None], words)


def just_over(seed: int, texts: bool = False) -> ReplayOutcome:
    wrong = np.random.default_rng(seed).permutation(evenly_wrong(SIZE, 0.102))
    return replay(inverted_labels(wrong, seed, texts=texts), TARGET, seed=seed, corrected=True)


def noisy(contract: ErrorContract, seed: int) -> ReplayOutcome:
    """The texts repeat the model and are otherwise noise, which a corrector can only overfit."""
    table = inverted_labels(graded(SIZE, seed, intercept=-1.8).wrong[0], seed, texts=True)
    return replay(table, contract, seed=seed, corrected=True)


def skipping(seed: int) -> ReplayOutcome:
    """People skip half of the items on which the corrector would be wrong, so it never learns of those."""
    wrong = graded(SIZE, seed).wrong[0]
    table, skipped = (
        inverted_labels(wrong, seed),
        wrong & (np.random.default_rng([seed, 2]).random(SIZE) < 0.5),
    )
    steps = play(
        table.study(seed, corrected=True), TARGET, table.wrong | skipped, np.where(skipped, -1, table.human)
    )
    return score(table, TARGET, *deque(steps, maxlen=1).pop())


def hugging(seed: int) -> ReplayOutcome:
    wrong = np.concatenate([evenly_wrong(900, 0.02), evenly_wrong(150, 0.6), evenly_wrong(1950, 0.1)])
    return replay(table_of(wrong, falling(3000)), TARGET, seed=seed, corrected=True)


HOSTILE: dict[str, Callable[[int], ReplayOutcome]] = {
    "corrected labels 10.2% wrong": just_over,
    "the same, with texts to overfit": partial(just_over, texts=True),
    "texts to overfit, scope dataset": partial(noisy, DATASET),
    "texts to overfit, per class": partial(noisy, ErrorContract(0.15, per_class=True)),
    "people skip the corrector's errors": skipping,
    "clean start, then just over the target": hugging,
}


def beyond_help(size: int, texts: str, seed: int) -> Labelled:
    """A model whose confidence says all that can be known, and which is never more likely wrong than right."""
    rng = np.random.default_rng([seed, 3])
    said, wrong = rng.integers(2, size=size), rng.random(size) < 0.45 * np.linspace(0, 1, size) ** 1.5 + 0.02
    cues = said if texts == "that repeat the model" else rng.integers(2, size=size)
    words = [f"word{cue} w{rng.integers(30)} w{rng.integers(300)}" for cue in cues] if texts else []
    return Labelled([], ["model"], said ^ wrong, said[None], falling(size)[None], words)


def harm(name: str, tables: list[Labelled], contract: ErrorContract) -> None:
    """What trying a corrector costs. Both sides have the same tables and seeds, so the error is that of pairs."""
    own, tried = (
        np.array(
            [replay(each, contract, seed=seed, corrected=on).accepted for seed, each in enumerate(tables)]
        )
        for on in (False, True)
    )
    change = (tried - own) / own.mean()
    print(
        f"{name}: {own.mean():,.0f} accepted, and with correction on {change.mean():+.1%} ± "
        f"{change.std(ddof=1) / len(tables) ** 0.5:.1%}; {np.mean(change != 0):.1%} of runs differ",
        flush=True,
    )


def spending(table: Labelled, seed: int) -> list[int]:
    """A run's human labels with scope `dataset`, had its last order been cut in the best place in hindsight.

    The counts are with no label paid for, with the dev labels, with the sample too, and then as the test cut it.
    """
    (plan, study), (verdict, _) = deque(
        play(table.study(seed, corrected=True), DATASET, table.wrong, table.human), maxlen=2
    )
    assert isinstance(plan, Plan) and isinstance(verdict, Verdict)
    tested = plan.correction.study if plan.correction else study
    order, size = np.argsort(-tested.confidence[0], kind="stable"), len(table.human)
    wrong, before = tested.classes[0] != table.human, np.setdiff1d(np.flatnonzero(study.dev), plan.sample)
    kept = (
        (wrong[order[~np.isin(order, paid)]].cumsum() <= DATASET.error * size).sum()
        for paid in ([], before, np.flatnonzero(study.dev))
    )
    return [size - int(count) for count in (*kept, len(verdict.accepted))]


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--runs", default=200, type=click.IntRange(2))
@click.option("--shared", default=SHARED, type=Path, help="Holds data/labels.")
@click.option("--own/--no-own", default=True, help="Also replay the model's own labels.")
@click.option("--embeddings", help="A model on the Hub, or its folder, for the tables that have texts.")
def main(parts: tuple[str, ...], runs: int, shared: Path, own: bool, embeddings: str | None) -> None:
    def read(name: str, models: list[str]) -> Labelled:
        table = read_labelled(shared / "data" / "labels" / f"{name}.csv", models)
        return with_embeddings(table, embeddings if table.texts else None)

    for part in parts or PARTS:
        if part == "harm":
            for (size, contract), texts in product(BEYOND_HELP, ("", "of noise", "that repeat the model")):
                tables = [beyond_help(size, texts, seed) for seed in range(runs)]
                harm(f"{size:,} items, scope {contract.scope}, texts {texts or 'absent'}", tables, contract)
        elif part == "harm-arena":
            name, models, contract = CASES["arena"]
            harm(name, [read(name, models)] * runs, contract)
        elif part == "spending":
            table = read("stance", [])
            counts = np.diff([spending(table, seed) for seed in range(runs)], prepend=0)
            for name, each in zip(("unsure items", "dev labels", "sample", "bound"), counts.T, strict=True):
                print(f"stance, {name}: {each.mean():,.0f} ± {each.std(ddof=1) / runs**0.5:.0f}", flush=True)
        elif part == "validity":
            for name, study in HOSTILE.items():
                _report(name, [study(seed) for seed in range(runs)])
        else:
            name, models, contract = CASES[part]
            table = read(name, models)
            for corrected in (True, False)[: 1 + own]:
                done = [replay(table, contract, seed=seed, corrected=corrected) for seed in range(runs)]
                _report(
                    f"{part}, of {len(table.human):,}, {'correction on' if corrected else 'own labels'}", done
                )


def _report(name: str, runs: list[ReplayOutcome]) -> None:
    print(f"{name}: {summary(runs)}, corrected {np.mean([run.corrected for run in runs]):.1%}", flush=True)


if __name__ == "__main__":
    main()
