"""What Potato's judge and its solo model answered. Each prompt version becomes a labeller of stored predictions."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from judging import labellers
from judging.kinds.static import store_file
from judging.runs import starting
from potato_site.moving_in.folder import PotatoFolder, read_json, reading
from projects import jobs
from projects.errors import Invalid
from projects.jobs.running import Watcher
from projects.models import Job, Project
from projects.schemes.text import UNSTORABLE

Verdicts = dict[str, list[dict[str, Any]]]  # by the labeller's name


def read_verdicts(folder: PotatoFolder) -> tuple[Verdicts, dict[str, str]]:
    """The verdicts, and the prompts where Potato kept them."""
    verdicts: Verdicts = defaultdict(list)
    with reading(folder.verdicts):
        for version, by_key in read_json(folder.verdicts, {}).items():
            for found in by_key.values():
                row = _row(found["instance_id"], found["schema_name"], found, "confidence")
                verdicts[f"Potato judge {version}"[:100]].append(row)
    with reading(folder.solo):
        state = read_json(folder.solo, {})
        prompts = {
            _solo_name(each["version"]): str(each["prompt_text"]) for each in state.get("prompt_versions", [])
        }
        for item, by_scheme in state.get("predictions", {}).items():
            for scheme, found in by_scheme.items():
                verdicts[_solo_name(found.get("prompt_version"))].append(
                    _row(item, scheme, found, "confidence_score")
                )
    return verdicts, prompts


def _solo_name(version: Any) -> str:
    return f"Potato solo prompt {version}"[:100]


def _row(item: Any, scheme: str, found: dict[str, Any], confidence: str) -> dict[str, Any]:
    reasoning = UNSTORABLE.sub("\ufffd", str(found.get("reasoning") or ""))
    label = found["predicted_label"]
    return {
        "id": item,
        "schema": scheme,
        "label": label,
        "confidence": found.get(confidence),
        "reasoning": reasoning,
    }


def bring(project: Project, name: str, rows: list[dict[str, Any]], prompt: str, watch: Watcher | None) -> int:
    """Store one version's verdicts, and say how many fit the project."""
    schemes = list(project.schemes.filter(name__in={row["schema"] for row in rows}))
    if not schemes:
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "verdicts.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="ascii")
        settings = {"file": store_file(project, path), "default_confidence": None}
    labeller = labellers.define(
        project, name, "static", settings=settings, rubric=prompt[: labellers.MAX_RUBRIC], schemes=schemes
    )
    count = 0
    for scheme in schemes:
        version = labellers.current_version(labeller, scheme)
        run = starting.start(version)
        if run and (job := jobs.run_now(run.job, watch)).status != Job.Status.DONE:
            raise Invalid(f"The verdicts of {name} could not be stored. {job.message}")
        version.refresh_from_db()
        count += version.answered
    return count
