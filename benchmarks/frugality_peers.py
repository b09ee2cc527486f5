"""Runs the peers on a case: Potato's engine for scope accepted, BARGAIN for scope dataset."""

import csv
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.frugality_cases import Case


def peer_result(case: Case, *, venv: Path, shared: Path, runs: int, cache: Path) -> dict[str, Any]:
    """The peer's `accepted` by run and its `violations`. Peers are slow, so results are kept in `cache`."""
    kept = cache / f"{case.name}, {runs} runs.json"
    if not kept.exists():
        output = _run_peer(case, venv, shared, runs)
        cache.mkdir(parents=True, exist_ok=True)
        kept.write_text(output.splitlines()[-1], encoding="utf-8")
    return json.loads(kept.read_text(encoding="utf-8"))


def _run_peer(case: Case, venv: Path, shared: Path, runs: int) -> str:
    scripts = {
        "accepted": shared / "tools" / "potato_replay.py",
        "dataset": Path(__file__).with_name("bargain_replay.py"),
    }
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        _write_one_model(case, shared, table)
        command = [venv / "bin" / "python", scripts[case.scope], table, f"--error={case.error}"]
        command += [f"--runs={runs}", *([f"--budget={case.budget}"] if case.budget else [])]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _write_one_model(case: Case, shared: Path, target: Path) -> None:
    suffix = f"_{case.model}" if case.model else ""
    columns = ["id", "human", f"machine{suffix}", f"confidence{suffix}"]
    with (
        case.path(shared).open(newline="", encoding="utf-8") as source,
        target.open("w", newline="", encoding="utf-8") as out,
    ):
        writer = csv.writer(out)
        writer.writerow(["id", "human", "machine", "confidence"])
        writer.writerows([row[column] for column in columns] for row in csv.DictReader(source))
