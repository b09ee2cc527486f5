"""The data files of a project file, which is loaded again at every start."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from projects import jobs
from projects.errors import Invalid
from projects.importing.items import ItemFile, Source
from projects.importing.report import Report
from projects.importing.staging import LOCK, add_items, stamp
from projects.jobs.running import Watcher
from projects.layout import Layout
from projects.models import Job, Project
from projects.sections import Section

# Files on this machine are read here. The delay keeps workers elsewhere from claiming the job first.
HEAD_START = 30


class LoadedFiles(Section):
    section = "loaded_files"

    fingerprints: tuple[str, ...] = ()


def load_files(project: Project, sources: Sequence[Source], watch: Watcher | None = None) -> Report:
    """Add the new items of these files now, as one batch. An unchanged file is not even opened."""
    layout, loaded = Layout.of(project), LoadedFiles.of(project).fingerprints
    fingerprints = {_fingerprint(source, layout): source for source in sources}
    changed = [source.model_dump() for mark, source in fingerprints.items() if mark not in loaded]
    if not changed:
        return Report()
    report = run_here(import_items.enqueue(project, lock=LOCK, delay=HEAD_START, sources=changed), watch)
    LoadedFiles(fingerprints=tuple(fingerprints)).save(project)  # which also refreshes `item_count`
    return report


def run_here(job: Job, watch: Watcher | None = None) -> Report:
    job = jobs.run_now(job, watch)
    if job.status != Job.Status.DONE:
        raise Invalid(job.message or f"The import was {job.status}.")
    return Report(**job.result or {})


@jobs.job("Import items")
def import_items(run: jobs.Run, sources: list[dict[str, Any]]) -> dict[str, Any]:
    return add_items(run, [ItemFile(run.project, Source(**source)) for source in sources]).model_dump()


def _fingerprint(source: Source, layout: Layout) -> str:
    if not Path(source.path).is_file():
        raise Invalid(f"There is no file {source.path}.")
    facts = [source.model_dump_json(), stamp(source.path), layout.id_key, layout.displayed[0].key]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
