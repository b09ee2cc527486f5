"""Machine answers that arrive ready-made from another tool."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from judging import labellers, runs
from judging.models import Version
from judging.prediction_files import on_disk, store_file
from projects import jobs
from projects.models import Scheme


def store_verdicts(
    scheme: Scheme, name: str, rows: Iterable[Mapping[str, Any]], *, model: str = ""
) -> Version:
    """Keep one or more {"id", "label", "confidence", "reasoning"} as the stored predictions called `name`."""
    with on_disk(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows) as path:
        file = store_file(scheme.project, path, "verdicts.jsonl")
    settings = {"file": file, "model": model, "default_confidence": None}
    labeller = labellers.define(scheme.project, name, "static", settings=settings, schemes=[scheme])
    version = labellers.current_version(labeller, scheme)
    if run := runs.start(version):
        jobs.run_now(run.job)
    return version
