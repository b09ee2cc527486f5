"""The import job. Every row and label is checked before any item is shown; the labels follow the items."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

from annotation import queue
from annotation.importing import answers
from annotation.importing.choices import Choices
from annotation.importing.labelled import LabelledFile
from annotation.models import Visibility
from projects import bulk, jobs, signals
from projects.access import Actor
from projects.errors import Conflict
from projects.importing import LOCK, Report, add_items, uploads
from projects.importing.staging import chunks, stamp, stored_items
from projects.layout import Layout
from projects.models import Job, Project, Scheme


def start(actor: Actor, files: Sequence[Choices], *, upload: str = "", delay: float = 0) -> Job:
    """Queue an import of files on this machine, or of the upload with this token."""
    queue.require_open(actor.project)
    names = ", ".join(file.name for file in files)
    params = [file.model_dump(mode="json") for file in files]
    job = import_files.enqueue(
        actor.project,
        key=upload or None,
        lock=LOCK,
        delay=delay,
        title=f"Import {names}",
        files=params,
        upload=upload,
    )
    blind = " Declared its labels blind." * any(file.blind for file in files)
    actor.log("items.import", f"Started to import {names}.{blind}")
    return job


@jobs.job("Import")
def import_files(run: jobs.Run, files: list[dict[str, Any]], upload: str) -> dict[str, Any]:
    project = run.project
    where = {"path": str(uploads.find(project, upload))} if upload else {}
    chosen = [Choices(**file | where) for file in files]
    layout, schemes = _layout_for(project, chosen[0]), list(project.schemes.all())
    opened = []
    for choices in chosen:
        opened.append(LabelledFile(project, choices, layout, schemes))
        schemes = list({each.name: each for each in [*schemes, *opened[-1].schemes.values()]}.values())
    report = add_items(run, opened)
    if any(file.schemes for file in opened):
        if run.state["stamps"] != [stamp(choices.path) for choices in chosen]:
            raise Conflict(
                "The file changed during the import. Its items are in; import it again for its labels."
            )
        _save_schemes(run, [scheme for scheme in schemes if scheme.pk is None], report)
        for number, file in enumerate(opened):
            _add_answers(run, file, f"labelled {number}", report)
        answers.settle(project)
    report.notes = [note for file in opened for note in file.notes]
    return report.document()


def _layout_for(project: Project, choices: Choices) -> Layout:
    """A project with nothing in it yet takes the file's names for its id and text."""
    layout = Layout.of(project)
    if project.item_count or layout.fields:
        return layout
    names = {"id_key": choices.id_column, "text_key": choices.text_column}
    return layout.model_copy(update={key: name for key, name in names.items() if name})


def _save_schemes(run: jobs.Run, schemes: list[Scheme], report: Report) -> None:
    with run.step():
        for scheme in schemes:
            scheme.project = run.project
            scheme.save()
            signals.scheme_changed.send(Scheme, scheme=scheme)
            report.new_schemes.append(scheme.name)
        run.state["report"] = report.model_dump()


def _add_answers(run: jobs.Run, file: LabelledFile, key: str, report: Report) -> None:
    member_named = cache(partial(answers.member_named, run.project))
    schemes = {scheme.name: scheme for scheme in file.schemes.values()}
    visibility = (Visibility.BLIND if file.choices.blind else Visibility.UNKNOWN).value
    problems = file.table.problems()
    labelled = (entry for entry in file.entries(problems) if entry.labels)
    for chunk in chunks(islice(labelled, run.state.get(key, 0), None), problems, answers.CHUNK_ANSWERS):
        stored, found = stored_items(run.project, [entry.id for entry in chunk]), []
        for entry in chunk:
            item_id, _, fields = stored[entry.id]
            if file.displayed_differences(entry, fields):
                report.answers_left_out += len(entry.labels)
                continue
            for (who, name), value in entry.labels.items():
                found.append(answers.Imported(item_id, member_named(who), schemes[name], value, visibility))
        with run.step():
            answers.store(run.project, found, report)
            run.state.update({key: run.state.get(key, 0) + len(chunk), "report": report.model_dump()})
        run.progress(int(100 * file.table.share_read()), 100, "The items are in. Adding their labels.")
        bulk.let_others_write()
