"""Staging an import: items are written past the project's `item_count`, unseen, then published all at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
from django.db import transaction
from django.db.models import Max, QuerySet

from projects import raw_sql, signals
from projects.errors import Conflict, Refusal
from projects.importing.items import Difference, Entry, ImportReport, ItemFile
from projects.jobs import Run
from projects.models import Batch, Item, Project, StagedLabels
from projects.models.corpus import new_shuffle
from projects.tables import BadRows, Problems, plain_label
from projects.tables.text_files import files_in

LOCK = "import"  # every job that calls `add_items` holds it
CHUNK_ROWS = 1000
CHUNK_LABELS = 500
CHUNK_CHARACTERS = 1_000_000
COLUMNS = ("project_id", "position", "external_id", "fields", "shuffle")


def add_items(
    run: Run, files: Sequence[ItemFile], on_publish: Callable[[ImportReport], None] = lambda report: None
) -> ImportReport:
    """Add the files' new items as one batch, and stage their labels. After a crash, this goes on from its last chunk.

    `on_publish` runs in the transaction that shows the items.
    """

    def on_disk() -> list[str]:
        return [size_and_time(file.source.path) for file in files]

    if not run.state.get("published"):
        if run.state.get("on_disk") != on_disk():
            _discard(run)
            run.state.update(on_disk=on_disk(), file=0, rows=0, report={})
        try:
            for number in range(run.state["file"], len(files)):
                _stage(run, files[number], len(files))
            if run.state["on_disk"] != on_disk():
                raise Conflict(
                    "A file changed while it was being read, so nothing was added. Import it again."
                )
            _publish(run, files, on_publish)
        except (Refusal, OSError):
            _discard(run)
            raise
    return ImportReport(**run.state["report"])


def published_labels(project: Project) -> QuerySet[StagedLabels]:
    """The staged labels whose items are published, oldest first."""
    return StagedLabels.objects.filter(job__project=project, job__state__has_key="published").order_by("pk")


def size_and_time(path: str) -> str:
    """A file's or folder's size and time of last change, which tell whether it has been edited."""
    found = [each.stat() for each in (files_in(Path(path)) if Path(path).is_dir() else [Path(path)])]
    return f"{sum(each.st_size for each in found)}:{sum(each.st_mtime_ns for each in found)}"


def _chunks(entries: Iterable[Entry], problems: Problems) -> Iterator[list[Entry]]:
    """The entries in chunks so small that writing one never keeps an annotator waiting."""
    chunk, count, size = [], 0, 0
    try:
        for entry in entries:
            chunk.append(entry)
            size += len(orjson.dumps(entry.fields))
            count += len(entry.labels) or 1
            if count >= CHUNK_ROWS or size >= CHUNK_CHARACTERS:
                yield chunk
                chunk, count, size = [], 0, 0
    except BadRows:
        pass  # raised below, with any that the caller finds in the last chunk
    if chunk:
        yield chunk
    problems.check()


def stored_items(project: Project, ids: Sequence[str]) -> dict[str, tuple[int, int, dict[str, Any]]]:
    """The primary key, position and fields of the items with these ids, unpublished ones included."""
    found = raw_sql.fetch(
        "SELECT external_id, id, position, fields FROM projects_item "
        f"WHERE project_id = %s AND external_id IN ({raw_sql.placeholders(ids)})",
        [project.pk, *ids],
    )
    return {item_id: (pk, position, orjson.loads(fields)) for item_id, pk, position, fields in found}


def _stage(run: Run, file: ItemFile, file_count: int) -> None:
    report, problems = ImportReport(**run.state["report"]), file.table.problems()
    for chunk in _chunks(islice(file.entries(problems), run.state["rows"], None), problems):
        first = run.project.item_count + report.added
        fresh, labels = _new_items_and_labels(run.project, file, chunk, report, problems)
        rows = [
            (run.project.pk, position, entry.id, orjson.dumps(entry.fields).decode(), new_shuffle())
            for position, entry in enumerate(fresh, first)
        ]
        run.progress(int(100 * (run.state["file"] + file.table.share_read()) / file_count), 100)
        if not problems.found:  # after a bad row, the rest is read only to name the others
            with run.step():
                raw_sql.insert_rows(Item, COLUMNS, rows)
                for some in raw_sql.batched(labels, CHUNK_LABELS):
                    StagedLabels.objects.create(job=run.job, labels=some)
                run.state.update(rows=run.state["rows"] + len(chunk), report=report.model_dump())
            raw_sql.let_others_write()
    report.notes += file.table.warnings(problems)
    run.state.update(file=run.state["file"] + 1, rows=0, report=report.model_dump())


def _new_items_and_labels(
    project: Project, file: ItemFile, chunk: list[Entry], report: ImportReport, problems: Problems
) -> tuple[list[Entry], list[tuple[Any, ...]]]:
    """Count each row in the report. Returns the new rows, and the labels of all that have their item's text."""
    stored = stored_items(project, [entry.id for entry in chunk])
    chunk = _without_padding(project, file, chunk, stored)
    fresh, gone = [], project.withdrawn_among(pk for pk, _, _ in stored.values())
    for entry in chunk:
        if entry.id not in stored:
            stored[entry.id] = 0, project.item_count, entry.fields
            fresh.append(entry)
            report.count_new(entry.id, has_text=file.has_text(entry))
            continue
        pk, position, fields = stored[entry.id]
        columns = file.differences(entry, fields)
        if pk in gone:
            report.withdrawn += 1
        elif position < project.item_count and columns:
            report.note(Difference(file=file.table.name, line=entry.line, id=entry.id, columns=columns[:5]))
        elif position < project.item_count:
            report.already_present += 1
        elif columns:
            problems.add(entry.line, f"repeats the id {entry.id!r} with a different {columns[0]!r}")
        else:
            report.repeated += 1
    labels = []
    for entry in (each for each in chunk if each.labels):
        if file.displayed_differences(entry, stored[entry.id][2]):
            report.answers_left_out += len(entry.labels)
        else:
            labels += [(entry.id, *label) for label in entry.labels]
    return fresh, labels


def _without_padding(
    project: Project, file: ItemFile, chunk: list[Entry], stored: dict[str, tuple[int, int, dict[str, Any]]]
) -> list[Entry]:
    """Undo pandas' writing of the id 7 as 7.0, where the project's item 7 has the same text."""
    padded = {
        each.id: plain_label(each.id) for each in chunk if each.id.endswith(".0") and each.id not in stored
    }
    if not padded:
        return chunk
    known = stored_items(project, list(padded.values()))

    def plain(entry: Entry) -> Entry:
        item_id = padded.get(entry.id, "")
        renamed = entry._replace(id=item_id, fields=entry.fields | {file.id_key: item_id})
        if item_id not in known or known[item_id][1] >= project.item_count:
            return entry
        stored[item_id] = known[item_id]
        return entry if file.displayed_differences(entry, known[item_id][2]) else renamed

    return [plain(entry) for entry in chunk]


def _publish(run: Run, files: Sequence[ItemFile], on_publish: Callable[[ImportReport], None]) -> None:
    project, report = run.project, ImportReport(**run.state["report"])
    with run.step():
        project.lock()
        if report.added:
            _add_batch(project, files, report.added)
        on_publish(report)
        run.state.update(published=True, report=report.model_dump())


def _add_batch(project: Project, files: Sequence[ItemFile], added: int) -> None:
    if Project.objects.filter(pk=project.pk, archived=True).exists():
        raise Conflict("This project is archived, so it takes no new items.")
    start, name = project.item_count, ", ".join(file.table.name for file in files)
    if not project.size:  # the first import may give the project its column names
        files[0].layout.save(project)
    project.item_count += added
    project.save(update_fields=["item_count"])
    batch = Batch.objects.create(project=project, name=name[:255], start=start, stop=start + added)
    signals.items_added.send(Batch, project=project, batch=batch)


def _discard(run: Run) -> None:
    """Delete unpublished items and labels: this import's, or those that a cancelled one left."""
    run.state.clear()
    left = StagedLabels.objects.filter(job__project=run.project).exclude(job__state__has_key="published")
    for pk in list(left.values_list("pk", flat=True)):
        StagedLabels.objects.filter(pk=pk).delete()
    with transaction.atomic():
        run.project.lock()  # waits for a post to a stream that is under way; later ones see this job
    shown = run.project.item_count
    last = run.project.items.aggregate(last=Max("position"))["last"]
    for position in range(-1 if last is None else last, shown - 1, -CHUNK_ROWS):
        with run.step():
            raw_sql.execute(
                "DELETE FROM projects_item WHERE project_id = %s AND position >= %s",
                [run.project.pk, max(shown, position - CHUNK_ROWS + 1)],
            )
        raw_sql.let_others_write()
