"""The keys for the files that hold the items."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from pydantic import PrivateAttr

from annotation.columns import MissingColumn, require_columns
from potato_site.models import LoadedFile
from potato_site.project_file.block import (
    Block,
    InputFile,
    Inside,
    Keys,
    Load,
    ProjectFile,
    shorthand,
)
from potato_site.project_file.blocks.layout import ItemLayout
from potato_site.project_file.blocks.suggestions import SuggestionsBlock
from potato_site.project_file.reader import Key
from potato_site.project_file.tuples import TupleKeys
from projects.digests import digest
from projects.errors import Invalid
from projects.importing import ItemSource, check_files, fingerprint, load_files, missing_columns
from projects.models import Project
from projects.options import Layout
from projects.tables import EXTENSIONS, Dialect, ending
from projects.tables.table import TABLES
from projects.words import count, listed

TABLE_ENDINGS = ", ".join(TABLES)
COLUMNS = "columns"  # a key of `Load.memory`


class DataFile(Keys):
    path: InputFile
    encoding: str = ""
    separator: str = ""
    sheet: str = ""
    quotes: bool = True

    def source(self, columns: Iterable[str] = ()) -> ItemSource:
        dialect = Dialect(
            encoding=self.encoding, separator=self.separator, sheet=self.sheet, quotes=self.quotes
        )
        return ItemSource(path=str(self.path), dialect=dialect, other_columns=tuple(sorted(columns)))


class DataSource(DataFile):
    type: Literal["file"] = "file"


class DataFiles(Block):
    unused = {
        "data_files.filter_by_prior_annotation": "Every row is imported. Filter the file beforehand.",
        "bws_config.scoring": "Scores are counted. For another method, fit it to the export of answers.",
    }

    data_files: list[Annotated[DataFile, shorthand("path")]] = []
    data_sources: list[DataSource] = []
    data_directory: Inside | None = None
    bws_config: TupleKeys | None = None
    ibws_config: Any = None
    _found: list[tuple[Key, DataFile]] = PrivateAttr([])

    def check(self, file: ProjectFile) -> None:
        if not any(
            getattr(self, key) is not None for key in self.model_fields_set if key.startswith("data_")
        ):
            file.error("data_files", "This key is required. List the files that hold the items.")
        if self.ibws_config:
            file.error(
                "ibws_config", "Tuples are not drawn in rounds. Use bws_config, which draws them all at once."
            )
        for question in (each for each in file.questions.values() if each.scores_texts):
            if self.bws_config and question.options.tuple_size < self.bws_config.tuple_size:
                file.error("bws_config.tuple_size", f"Give the scheme {question.name} this tuple_size too.")
        self._found.extend((("data_files", place), each) for place, each in enumerate(self.data_files))
        self._found.extend((("data_sources", place), each) for place, each in enumerate(self.data_sources))
        self._found.extend((("data_directory",), each) for each in self._in_directory(file))
        for key, entry in self._found:
            try:
                ending(entry.path.name)
            except Invalid as error:
                file.error(key, str(error))

    def _in_directory(self, file: ProjectFile) -> Iterator[DataFile]:
        if self.data_directory is None:
            return
        # Names that begin so are the system's and Excel's own.
        paths = sorted(path for path in self.data_directory.glob("[!.~]*") if path.suffix.lower() in TABLES)
        if not paths:
            file.error("data_directory", f"It must be a folder with files of these kinds: {TABLE_ENDINGS}.")
        yield from filter(None, (file.validate(DataFile, {"path": path}, "data_directory") for path in paths))

    def _readable(self, file: ProjectFile) -> list[tuple[Key, ItemSource]]:
        return [
            (key, each.source(file.columns))
            for key, each in self._found
            if each.path.name.lower().endswith(tuple(EXTENSIONS))
        ]

    def check_data(self, file: ProjectFile) -> None:
        shown, readable = file.block(ItemLayout), self._readable(file)
        if shown is None or not readable:
            return
        block_key, needed = readable[0][0][:1], _needed_columns(file)
        try:
            others = _named_columns(file) - needed.keys()
            report = check_files(shown.layout, [source for _, source in readable], others)
        except Invalid as error:
            # That stops at the first bad file. If each is valid by itself, they share an id.
            alone = [(key, fault) for key, source in readable if (fault := _fault(shown.layout, source))]
            for key, fault in alone or [(block_key, str(error))]:
                file.error(key, fault)
            return
        self._require(file, shown.layout, needed)
        try:
            if self.bws_config:
                self.bws_config.count(report.added)
        except Invalid as error:
            file.error("bws_config", str(error))
        for warning in report.warnings:
            file.warn(block_key, warning)
        if report.repeated:
            file.warn(block_key, f"Left out {count(report.repeated, 'repeated row')}.")

    def check_columns(self, load: Load) -> None:
        """Report a column that the file newly names and no item has. A project that has run with it still starts."""
        needed = _needed_columns(load.file)
        if load.project.item_count:
            earlier = load.memory.get(COLUMNS, needed)  # 0.1.0 kept no list
            needed = {
                column: key
                for column, key in needed.items()
                if column not in earlier and _missing_column_error(load.project, column)
            }
        if needed:
            self._require(load.file, load.block(ItemLayout).layout, needed)

    def _require(self, file: ProjectFile, layout: Layout, needed: dict[str, str]) -> None:
        with suppress(Invalid):  # a file that cannot be read has its own error
            sources = [source for _, source in self._readable(file)]
            for column, known in missing_columns(layout, sources, needed).items():
                file.error(
                    needed[column],
                    f"No row has the column {column!r}. The columns: {listed(iter(known), 30)}.",
                )

    def apply(self, load: Load) -> None:
        load.memory[COLUMNS] = sorted(_needed_columns(load.file))

    def import_items(self, load: Load) -> None:
        """Add the rows that the project lacks, from all the files or from none. An unchanged file is not opened."""
        if not self._found:
            return
        if not load.project.item_count:
            load.block(ItemLayout).layout.save(load.project)  # the import reads the column names from it
        layout, loaded = Layout.of(load.project), LoadedFile.objects.get_or_create(project=load.project)[0]
        sources = (each.source(load.file.columns) for _, each in self._found)
        by_fingerprint = {fingerprint(source, layout): source for source in sources}
        tuples = self.bws_config
        known = [digest([*by_fingerprint, tuples.model_dump()])] if tuples else list(by_fingerprint)
        if set(known) <= set(loaded.data_files):
            return
        changed = [source for key, source in by_fingerprint.items() if key not in loaded.data_files]
        with TemporaryDirectory() as scratch:
            if tuples:
                changed = [tuples.write(Path(scratch, "tuples.jsonl"), layout, by_fingerprint.values())]
            report = load_files(load.project, changed, load.watch)
        LoadedFile.objects.filter(pk=loaded.pk).update(data_files=known)
        for line in [report.summary] * bool(report.added) + report.warnings:
            load.tell(line)

    def finish(self, load: Load) -> None:
        """Warn of the missing columns that were not refused."""
        for column in sorted(_named_columns(load.file)):
            if error := _missing_column_error(load.project, column):
                load.tell(f"Warning: {error}")

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        return {"data_files": []}


def _named_columns(file: ProjectFile) -> set[str]:
    shown = file.block(ItemLayout)
    return {*file.columns, *(shown.layout.displayed_keys if shown else ())}


def _needed_columns(file: ProjectFile) -> dict[str, str]:
    """The columns that people see or get suggestions from, each with the key that names it."""
    shown, suggesting = file.block(ItemLayout), file.block(SuggestionsBlock)
    fields = shown.instance_display.fields if shown else ()
    needed = {field.key: f"instance_display.fields[{place}].key" for place, field in enumerate(fields)}
    given = suggesting.pre_annotation if suggesting else None
    if given and given.enabled and "field" in given.model_fields_set and not given.predictions_file:
        needed[given.field] = "pre_annotation.field"
    return needed


def _missing_column_error(project: Project, column: str) -> str:
    try:
        require_columns(project, [column])
    except MissingColumn as error:
        return str(error)
    return ""


def _fault(layout: Layout, source: ItemSource) -> str:
    try:
        check_files(layout, [source])
    except Invalid as error:
        return str(error)
    return ""
