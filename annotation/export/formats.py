"""Export formats, the job that writes an export, and its download, which is where the gate applies."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import tee
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from django.db.models import QuerySet
from django.http import FileResponse
from pydantic import BaseModel

from annotation import gate
from annotation.browsing import listings
from annotation.browsing.models import ListingRow
from annotation.export import rows, writers
from annotation.export.analysis import ANALYSIS, Analysis
from annotation.export.card import dataset_card
from annotation.export.own_tables import OWN_TABLES
from annotation.export.verdicts import VERDICTS, Verdicts
from annotation.export.walk import Labelled, Progress, label_reader, walk, with_machine_labels
from annotation.export.writers import Tagged, write_conll
from projects import jobs, storage
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import Job, Project
from projects.options import Layout
from projects.schemes import Question
from projects.storage import atomic_file
from projects.words import count

Items = Iterator[Labelled]
BLOCK_BYTES = 2**18  # Django's own 4 KB cost more to hand over than to send


@dataclass(frozen=True)
class Written:
    rows: int
    warnings: list[str] = field(default_factory=list)


class Export(BaseModel, frozen=True):
    format: str = "jsonl"
    per: Literal["item", "answer", "analysis", "step", "score"] = "item"
    scheme: str = ""  # for CoNLL and for analysis
    contract: str = ""  # for analysis
    subset: str = ""  # its name
    labelled_only: bool = False
    history: bool = False
    verdicts: bool = False  # of each judge's current version
    version: str = ""  # the id of the one version whose verdicts are wanted

    def judged(self, project: Project) -> Verdicts | None:
        if not (self.verdicts or self.version):
            return None
        if self.per != "item" or not FORMATS[self.format].write_table:
            raise Invalid("Verdicts go into a table or JSONL with one row for each item. Choose that.")
        return VERDICTS[0](project, self.version)

    def check(self, project: Project) -> None:
        self.judged(project)
        if self.subset:
            listings.subset_named(project, self.subset)
            if self.per == "analysis" or self.format == "card":
                raise Invalid(
                    "The analysis table and the dataset card are about the whole project, not a subset."
                )
        if self.per == "analysis":
            self._analysis(project)
        elif self.contract:
            raise Invalid("A contract is named only for the analysis table. Choose that, or name none.")
        elif self.per in OWN_TABLES:
            self._require_table()
            OWN_TABLES[self.per].questions(project)
        elif self.format == "conll":
            _span_question(self, project)

    def _require_table(self) -> None:
        if not FORMATS[self.format].write_table:
            tables = ", ".join(name for name, kind in FORMATS.items() if kind.write_table)
            raise Invalid(f"The {self.per} table needs one of these formats: {tables}.")

    def _analysis(self, project: Project) -> Analysis:
        self._require_table()
        if self.labelled_only:
            raise Invalid(
                "The analysis table keeps every item, since an estimate needs the unlabelled ones too."
            )
        return ANALYSIS[0](project, self.scheme, self.contract)

    def write_table(self, file: BinaryIO, columns: writers.Columns, table: writers.Rows) -> int:
        write = FORMATS[self.format].write_table
        assert write is not None
        return write(file, columns, table)

    def file_name(self, project: Project) -> str:
        about = "card" if self.format == "card" else self.per + "s" * (self.per != "analysis")
        return f"{project.slug[:50]}-{'subset-' * bool(self.subset)}{about}{FORMATS[self.format].extension}"

    def write(self, project: Project, file: BinaryIO, progress: Progress | None = None) -> Written:
        items = walk(project, history=self.history and self.per == "answer", progress=progress)
        if self.per == "analysis":
            analysis = self._analysis(project)
            return Written(self.write_table(file, *analysis.table(items)), analysis.warnings)
        if self.per in ("item", "step") or self.format == "card":
            items = with_machine_labels(project, items)
        if self.subset:
            rows_of = ListingRow.objects.filter(listing=listings.subset_named(project, self.subset).listing)
            chosen = set(rows_of.values_list("item", flat=True))
            items = (item for item in items if item.pk in chosen)
        wanted = (item for item in items if item.answers or item.machine) if self.labelled_only else items
        if own := OWN_TABLES.get(self.per):
            return Written(self.write_table(file, *own.table(project, wanted)))
        return FORMATS[self.format].write(self, project, wanted, file)


def _jsonl(export: Export, project: Project, items: Items, file: BinaryIO) -> Written:
    if export.per == "item":
        return Written(writers.write_jsonl(file, _item_rows(project, items, export.judged(project))))
    return Written(writers.write_jsonl(file, rows.answer_rows(project, items)))


def _item_rows(project: Project, items: Items, judged: Verdicts | None) -> Iterator[rows.Row]:
    if judged is None:
        return rows.item_rows(project, items)
    items, again = tee(items)
    both = zip(rows.item_rows(project, items), judged.of(again), strict=True)
    return (row | {"verdicts": verdicts} for row, verdicts in both)


def _flat(export: Export, project: Project, items: Items, file: BinaryIO) -> Written:
    if export.per == "item":
        judged = export.judged(project)
        table = rows.flat_items(project, _item_rows(project, items, judged), judged.schemes if judged else ())
        return Written(export.write_table(file, *table))
    return Written(export.write_table(file, rows.ANSWER_COLUMNS, rows.answer_rows(project, items)))


def _write_lines(file: BinaryIO, columns: writers.Columns, table: writers.Rows) -> int:
    return writers.write_jsonl(file, table)


def _write_for_excel(file: BinaryIO, columns: writers.Columns, table: writers.Rows) -> int:
    file.write(codecs.BOM_UTF8)  # without it, Excel reads the file in the computer's old code page
    return writers.write_csv(file, columns, table)


def _conll(export: Export, project: Project, items: Items, file: BinaryIO) -> Written:
    question, layout = _span_question(export, project), Layout.of(project)
    labels_of, ties = label_reader(project), 0

    def texts() -> Iterator[Tagged]:
        nonlocal ties
        for item in items:
            text, label = question.text_of(layout.visible(item.fields)), labels_of(item)[question.name]
            if export.per == "answer":
                for vote in item.answers_to(question.name):
                    earlier = {} if vote.present else {"earlier_meaning": "true"}
                    yield Tagged({"id": item.id, "annotator": vote.annotator} | earlier, text, vote.value)
            elif label.value is not None:
                origin = {"origin": str(label.origin)} if label is item.machine.get(question.name) else {}
                earlier = {"earlier_meaning": "true"} if item.of_earlier_meaning(question.name, label) else {}
                yield Tagged({"id": item.id} | origin | earlier, text, label.value)
            else:
                ties += label.origin == "tie"

    written, overlapping = write_conll(file, texts())
    warnings = {
        f"Left out {count(overlapping, 'span')}, blank or overlapping a longer one. Use JSONL.": overlapping,
        f"Left out {count(ties, 'item')} whose annotators disagree. Use review, or export per answer.": ties,
    }
    return Written(written, [warning for warning, applies in warnings.items() if applies])


def _span_question(export: Export, project: Project) -> Question:
    spans = {each.name: each.question for each in project.schemes.all() if each.question.marks_text}
    if not spans:
        raise Invalid("CoNLL holds spans, and this project has no span scheme.")
    name = export.scheme or (next(iter(spans)) if len(spans) == 1 else "")
    if name not in spans:
        raise Invalid(f"CoNLL holds one span scheme. Name one of: {', '.join(spans)}.")
    return spans[name]


def _card(export: Export, project: Project, items: Items, file: BinaryIO) -> Written:
    file.write(dataset_card(project, items=items).encode())
    return Written(project.size)


class Format(NamedTuple):
    title: str
    extension: str
    write: Callable[[Export, Project, Items, BinaryIO], Written]
    write_table: Callable[[BinaryIO, writers.Columns, writers.Rows], int] | None = None


FORMATS = {
    "jsonl": Format("JSONL: exact, for scripts", ".jsonl", _jsonl, _write_lines),
    "csv": Format("CSV", ".csv", _flat, writers.write_csv),
    "xlsx": Format("Excel workbook", ".xlsx", _flat, writers.write_xlsx),
    "excel": Format("CSV for Excel", ".csv", _flat, _write_for_excel),
    "parquet": Format("Parquet", ".parquet", _flat, writers.write_parquet),
    "conll": Format("CoNLL: spans as BIO tags", ".conll", _conll),
    "card": Format("Dataset card: a description in Markdown", ".md", _card),
}


def format_of(path: Path | None) -> str:
    for name, kind in FORMATS.items():
        if path is None or path.suffix.lower() == kind.extension:
            return name
    raise Invalid(f"The ending of {path} names no format. Give --format, one of: {', '.join(FORMATS)}.")


def start(actor: Actor, export: Export) -> Job:
    export.check(actor.project)
    title = f"Export {export.file_name(actor.project)}"
    return write_export.enqueue(
        actor.project, key=digest(export.model_dump()), lock="export", title=title, **export.model_dump()
    )


def exports(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=write_export.name).order_by("-id")


@jobs.job("Export")
def write_export(run: jobs.Run, **params: Any) -> dict[str, Any]:
    export, path = Export(**params), path_of(run.job)
    storage.remove(path.parent)  # what a crashed run left
    path.parent.mkdir(parents=True)
    with atomic_file(path) as file:
        written = export.write(run.project, file, run.progress)
    return written_file(run, export.file_name(run.project)) | asdict(written)


def written_file(run: jobs.Run, name: str) -> dict[str, Any]:
    """What `download` needs to know of the file that a job has just written."""
    items = Project.objects.values_list("item_count", flat=True).get(pk=run.project.pk)
    return {"file": name, "bytes": path_of(run.job).stat().st_size, "project_items": items}


def path_of(job: Job) -> Path:
    return storage.folder(job.project_id, f"export-{job.pk}") / "export"


def recent(started: QuerySet[Job]) -> tuple[list[tuple[Job, bool]], bool]:
    """The last ten export jobs, each with whether its file is still kept, and whether any is under way."""
    found = [(job, path_of(job).exists()) for job in started[:10]]
    return found, not all(job.ended for job, _ in found)


def download(actor: Actor, job: Job, *, confirmed: bool) -> FileResponse:
    if job.status != Job.Status.DONE or job.result is None:
        raise Conflict(f"This export is {job.status}, so there is no file. {job.message}".strip())
    if not path_of(job).exists():
        raise Conflict(
            f"This export's file is gone: files are kept for {storage.KEPT_DAYS} days. Export again."
        )
    gate.reveal_all(actor, "export", confirmed=confirmed, stop=job.result.get("project_items"))
    actor.log("labels.export", f"Downloaded {job.result['file']}.")
    response = FileResponse(
        path_of(job).open("rb"),
        as_attachment=True,
        filename=job.result["file"],
        content_type="application/octet-stream",
    )
    response.block_size = BLOCK_BYTES
    return response
