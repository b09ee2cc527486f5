"""What a provider bills for a whole `potato label run --batch`, beside what it bills an earlier release.

mkdir OLD && git archive 2a87747 | tar -x -C OLD
python -m benchmarks.model_bill --old OLD

The provider is the stand-in of `tests/fake_provider.py`, which says how it bills. The bill is its own count.
"""

import json
import os
import random
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click

from benchmarks.model_runs import scratch, write_project
from tests.fake_model import verdict
from tests.fake_provider import PRICES, FakeProvider
from tests.site import ROOT

RUBRICS = {
    "short": "",
    "long": "Weigh the whole review, and not its last sentence alone. " * 140,
}  # 2,000 tokens


class Case(NamedTuple):
    provider: str
    rubric: str
    repeated: float = 0  # the share of items that repeat an earlier text
    batch_hits: float = 1


CASES = [
    Case("openai", "short"),
    Case("anthropic", "short", repeated=0.1),
    Case("openai", "long"),
    Case("anthropic", "long"),
    Case("anthropic", "long", batch_hits=0.98),
    Case("anthropic", "long", batch_hits=0.7),
]


def repeat_texts(path: Path, share: float) -> None:
    rng, rows = random.Random(0), [json.loads(line) for line in path.read_text().splitlines()]
    for place in sorted(rng.sample(range(1, len(rows)), round(share * len(rows)))):
        rows[place]["text"] = rows[rng.randrange(place)]["text"]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@cache
def billed(source: Path, case: Case, items: int, *options: str) -> dict[str, Any]:
    answer = verdict("positive")
    with (
        scratch() as folder,
        FakeProvider(lambda _: answer, prompt=True, batch_hits=case.batch_hits) as model,
    ):
        prices = (
            PRICES if source == ROOT else {name: PRICES[name] for name in ("input_price", "output_price")}
        )
        server = {"endpoint_type": case.provider, "model": "mock", "base_url": model.url, "api_key": "none"}
        labeller = {"id": "model", "kind": "llm", "confidence": "verbalized", "prompt": RUBRICS[case.rubric]}
        write_project(
            folder, items, labeling_engine={"enabled": True, "sources": [labeller | server | prices]}
        )
        repeat_texts(folder / "items.jsonl", case.repeated)
        environment = {"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8", "PYTHONPATH": str(source)}
        command = [sys.executable, source / "manage.py", "label", "run", "config.yaml", "--json", *options]
        done = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE)
    logged = json.loads(done.stdout)["status"]["schemes"]["sentiment"]["sources"]["model"]
    assert logged["ok"] == items
    return {"bill": round(model.bill, 6), "logged": round(logged["cost_usd"], 6), "direct": len(model.direct)}


@click.command(help=__doc__)
@click.option("--old", type=click.Path(exists=True, resolve_path=True, path_type=Path), required=True)
@click.option("--items", default=10_000)
@click.option("--case", "chosen", type=click.IntRange(0, len(CASES) - 1), multiple=True)
def main(old: Path, items: int, chosen: tuple[int, ...]) -> None:
    for case in [CASES[number] for number in chosen] or CASES:
        before, now = billed(old, case._replace(batch_hits=1), items), billed(ROOT, case, items, "--batch")
        ratio = round(now["bill"] / before["bill"], 4)
        print(json.dumps(case._asdict() | {"old": before, "new": now, "ratio": ratio}), flush=True)


if __name__ == "__main__":
    main()
