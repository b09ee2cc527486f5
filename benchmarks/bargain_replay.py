"""Replay a table (id, human, machine, confidence) through BARGAIN_A with its defaults.

Run by frugality_peers.py with the Python of an environment that holds `bargain`.
"""

import argparse
import csv
import json
import random
from pathlib import Path

from BARGAIN import BARGAIN_A, Oracle, Proxy

Row = dict[str, str]


class Machine(Proxy):
    def __init__(self, rows: list[Row]) -> None:
        super().__init__(verbose=False, max_workers=1)
        self.rows = rows

    def proxy_func(self, record: str) -> tuple[str, float]:
        row = self.rows[int(record)]
        return row["machine"], float(row["confidence"])


class Person(Oracle):
    def __init__(self, rows: list[Row]) -> None:
        super().__init__(verbose=False, max_workers=1)
        self.rows = rows

    def oracle_func(self, record: str, guess: str) -> tuple[bool, str]:
        answer = self.rows[int(record)]["human"]
        return answer == guess, answer


def replay(table: list[Row], error: float, seed: int) -> tuple[int, int]:
    """How many machine labels are kept, and how many of those are wrong."""
    rows = random.Random(seed).sample(table, len(table))
    method = BARGAIN_A(Machine(rows), Person(rows), target=1 - error, delta=0.1, verbose=False, seed=seed)
    _, by_person = method.process([str(index) for index in range(len(rows))], return_oracle_usage=True)
    kept = [row for row, asked in zip(rows, by_person, strict=True) if not asked]
    return len(kept), sum(row["human"] != row["machine"] for row in kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--error", type=float, required=True)
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    with args.table.open(newline="", encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    runs = [replay(table, args.error, seed) for seed in range(args.runs)]
    violations = sum(wrong > args.error * len(table) for _, wrong in runs)
    print(json.dumps({"accepted": [kept for kept, _ in runs], "violations": violations}))


if __name__ == "__main__":
    main()
