"""Whether a budget of 400 reaches every item, when the model gives one answer: `python -m benchmarks.recorded_run`.

It repeats the project of `real_model --lopsided` on the live engine, with that model's recorded answers.
"""

import csv
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import mean
from typing import NamedTuple

import click

from benchmarks.histories import set_up
from tests.shared_data import shared

ERROR, BUDGET = 0.1, 400


class Outcome(NamedTuple):
    human: int
    accepted: int
    wrong: int
    unlabelled: int


def play(seed: int, late: int) -> Outcome:
    """The last `late` items are imported once people have finished the others."""
    from annotation.export import walk
    from certification.options import LabelBudget
    from tests.certification.studies import EVERYTHING, Lab

    with shared("data/labels/lopsided.csv").open(newline="", encoding="utf-8") as file:
        rows = [
            {"id": row["id"], "text": row["text"], "truth": row["human"][:3]}
            | {"guess": {"label": row["machine"][:3], "confidence": float(row["confidence"])}}
            for row in csv.DictReader(file)
        ]
    first = len(rows) - late
    lab = Lab.of(rows[:first], sections=[LabelBudget(human_labels=BUDGET)], slug=f"run-{seed}")
    lab.host.project.store(seed=str(seed))
    lab.contract(error=ERROR)
    lab.contract("ppi", "shares")
    lab.finish(purposes=EVERYTHING)
    if late:
        lab.add(rows[first:])
        lab.finish(purposes=EVERYTHING)
    project = lab.host.project
    items = list(walk.with_machine_labels(project, walk.walk(project)))
    machine = [each for each in items if each.machine and not each.answers]
    wrong = sum(each.machine["sentiment"].value != lab.rows[each.id]["truth"] for each in machine)
    human = sum(bool(each.answers) for each in items)
    return Outcome(human, len(machine), wrong, len(items) - human - len(machine))


@click.command(help=__doc__)
@click.option("--runs", default=50, type=click.IntRange(1))
@click.option("--late", default=0, type=click.IntRange(0, 700), help="Items that come in a second import.")
def main(runs: int, late: int) -> None:
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=set_up) as pool:
        done = list(pool.map(partial(play, late=late), range(runs)))
    print(", ".join(f"{name} {mean(each):,.1f}" for name, *each in zip(Outcome._fields, *done, strict=True)))
    print("Items with no label, where there were any:", [each.unlabelled for each in done if each.unlabelled])
    print(f"Promise broken in {sum(each.wrong > ERROR * each.accepted for each in done)} of {runs} runs")


if __name__ == "__main__":
    main()
