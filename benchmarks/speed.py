"""Potato, Label Studio and Potato Site on the same work, in one run, as ratios.

python -m benchmarks.speed --potato VENV --label-studio VENV --work DIR
"""

import argparse
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path
from statistics import median

from benchmarks.product import PotatoSite, WithEngine, WithKeys, peer_bench
from tests.services import free_port, postgres

PEERS = {
    "Potato": peer_bench.Potato,
    "Potato with quotas": peer_bench.PotatoTuned,
    "Potato engine": peer_bench.PotatoEngine,
    "Label Studio": peer_bench.LabelStudio,
}
OURS = {
    "page": PotatoSite,
    "keys": WithKeys,
    "page, PostgreSQL": PotatoSite,
    "keys, PostgreSQL": WithKeys,
    "engine": WithEngine,
}


def bulk(product, args):
    """Import, restart and export at a size where annotating would take the peers too long."""
    items = peer_bench.make_items(args.items)
    with peer_bench.measure(product, "start_empty"):
        product.start()
    with peer_bench.measure(product, "import"):
        product.import_items(items)
    product.stop()
    with peer_bench.measure(product, "restart"):
        product.start()


def commands(product, args):
    """Whole commands on a new project, as medians of several rounds. A round before those compiles the code."""
    items, rng, rounds = peer_bench.make_items(args.items), random.Random(0), []
    for item in items:
        confidence = rng.uniform(0.7, 1)
        guess = int(item["id"]) + (rng.random() > confidence)
        item["guess"] = {"label": peer_bench.label_for(str(guess)), "confidence": confidence}
    steps = {
        "first_run": "label run config.yaml",
        "unchanged_run": "label run config.yaml",
        "status": "label status config.yaml",
    }
    if isinstance(product, PotatoSite):
        steps |= {
            "status_by_slug": "label status bench",
            "user_add": "user add ada --project bench --api-key",
        }
    for _ in range(1 + args.repeats):
        shutil.rmtree(product.home)
        product.home.mkdir()
        product.configure_engine(
            items, {"kind": "static", "field": "guess"}, humans={"calibration_rate": 0.2}
        )
        rounds.append({name: timed(product, arguments) for name, arguments in steps.items()})
    for name in steps:
        wall_s, cpu_s = (
            round(median(each), 2) for each in zip(*(row[name] for row in rounds[1:]), strict=True)
        )
        print(json.dumps({"measure": name, "wall_s": wall_s, "cpu_s": cpu_s}))


def timed(product, arguments):
    """The seconds that a `potato` command takes, by the clock and of CPU."""
    command, began, before = (
        [product.bin / "potato", *arguments.split()],
        time.monotonic(),
        sum(os.times()[2:4]),
    )
    subprocess.run(command, cwd=product.home, env=product.env, check=True, capture_output=True)
    return time.monotonic() - began, sum(os.times()[2:4]) - before


# Each suite: what it runs, on how many items, and for whom.
SUITES = {
    "label": (
        peer_bench.core,
        10_000,
        ["Potato", "Label Studio", "page", "keys", "page, PostgreSQL", "keys, PostgreSQL"],
    ),
    "engine": (peer_bench.engine, 10_000, ["Potato engine", "engine"]),
    "commands": (commands, 10_000, ["Potato engine", "engine"]),
    "bulk": (bulk, 100_000, ["Potato with quotas", "Label Studio", "page"]),
    "export": (peer_bench.export, 100_000, ["Potato", "page"]),
}
# Each row: suite, measure, figure, and whether more is better.
ROWS = [
    ("label", "cycle_16", "labels_per_s", True),
    ("label", "cycle_16", "p95_ms", False),
    ("label", "cycle_16", "cpu_ms_per_label", False),
    ("label", "cycle_1", "p50_ms", False),
    ("engine", "cycle_16", "labels_per_s", True),
    ("engine", "cycle_16", "p95_ms", False),
    ("engine", "cycle_16", "cpu_ms_per_label", False),
    ("engine", "static_pass", "pass_s", False),
    ("engine", "static_pass_unchanged", "pass_s", False),
    *(
        ("commands", measure, figure, False)
        for measure in ("first_run", "unchanged_run", "status", "status_by_slug", "user_add")
        for figure in ("wall_s", "cpu_s")
    ),
    ("bulk", "start_empty", "wall_s", False),
    ("bulk", "import", "wall_s", False),
    ("bulk", "restart", "wall_s", False),
    ("bulk", "import", "cpu_s", False),
    ("bulk", "restart", "cpu_s", False),
    ("export", "export_all", "wall_s", False),
]


def run(suite, name, args, database):
    function, items, _ = SUITES[suite]
    home = Path(tempfile.mkdtemp(dir=args.work)).resolve()
    if name in PEERS:
        venv = args.label_studio if name == "Label Studio" else args.potato
        product = PEERS[name](venv.resolve(), home, free_port())
    else:
        product = OURS[name](home, free_port(), database if "PostgreSQL" in name else None)
    printed = io.StringIO()
    try:
        with redirect_stdout(printed), suppress(SystemExit):  # its last row says what did not finish
            function(product, argparse.Namespace(**vars(args) | {"items": args.items or items}))
    finally:
        product.stop()
        print(f"# {suite}: {name}\n{printed.getvalue()}", end="", file=sys.stderr, flush=True)
    return {
        row["measure"]: row for row in map(json.loads, printed.getvalue().splitlines()) if "result" not in row
    }


def report(results):
    for suite, measure, figure, more_is_better in ROWS:
        found = {
            name: rows[measure][figure] for name, rows in results.get(suite, {}).items() if measure in rows
        }
        peers = [value for name, value in found.items() if name in PEERS]
        cells = []
        for name, value in found.items():
            ratio = peers and name in OURS and (value / max(peers) if more_is_better else min(peers) / value)
            cells.append(f"{name} {value:,}" + (f" ({ratio:.1f}x)" if ratio else ""))
        if cells:
            print(f"{suite:10}{measure:23}{figure:18}{'; '.join(cells)}")
    ours = [
        row
        for suite in results.values()
        for name, rows in suite.items()
        if name in OURS
        for row in rows.values()
    ]
    print("our errors:", sum(sum(row.get("errors", {}).values()) for row in ours))
    print("our acknowledged labels lost:", sum(row.get("lost", 0) for row in ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--potato", type=Path, help="a virtual environment with potato-annotation")
    parser.add_argument("--label-studio", type=Path, help="a virtual environment with label-studio")
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seconds", type=float, default=20, help="the length of each load phase")
    parser.add_argument("--repeats", type=int, default=5, help="the rounds of commands")
    parser.add_argument("--items", type=int, help="in place of each suite's own number")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    present = [
        name for name in PEERS if (args.label_studio if name == "Label Studio" else args.potato)
    ] + list(OURS)
    with postgres(durable=True) as database:
        report(
            {
                suite: {
                    name: run(suite, name, args, database) for name in SUITES[suite][2] if name in present
                }
                for suite in args.suites
            }
        )


if __name__ == "__main__":
    main()
