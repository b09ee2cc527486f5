"""Machine answers that arrive ready-made from another tool."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from judging import labellers, runs
from judging.kinds.static import store_file
from judging.models import Version
from projects import jobs
from projects.models import Scheme


def store_verdicts(
    scheme: Scheme, name: str, rows: Iterable[Mapping[str, Any]], *, model: str = ""
) -> Version:
    """Keep one or more {"id", "label", "confidence", "reasoning"} as the stored predictions called `name`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "verdicts.jsonl")
        with path.open("wb") as file:
            file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
        settings = {"file": store_file(scheme.project, path), "model": model, "default_confidence": None}
    labeller = labellers.define(scheme.project, name, "static", settings=settings, schemes=[scheme])
    version = labellers.current_version(labeller, scheme)
    if run := runs.start(version):
        jobs.run_now(run.job)
    return version
