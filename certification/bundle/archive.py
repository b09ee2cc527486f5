"""A bundle as one zip file: the job that writes it, and unpacking it. The gate is checked at its download."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from django.db.models import QuerySet

from annotation.export.formats import path_of, written_file
from projects import jobs, storage
from projects.access import Actor
from projects.errors import Invalid
from projects.models import Job, Project
from projects.storage import atomic_file

MOST_EXPANSION = 1000


def start(actor: Actor, *, without_names: bool = False, without_texts: bool = False) -> Job:
    left_out = {"without_names": without_names, "without_texts": without_texts}
    key = " ".join(name for name, chosen in left_out.items() if chosen)
    return write_archive.enqueue(actor.project, key=key, lock="export", **cast(dict[str, Any], left_out))


def bundles(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=write_archive.name).order_by("-id")


@jobs.job("Export the labels with their certificate")
def write_archive(run: jobs.Run, **left_out: bool) -> dict[str, Any]:
    from certification.bundle.writing import FILES, optional_files, write_bundle

    path = path_of(run.job)
    storage.remove(path.parent)  # what a crashed run left
    folder = path.parent / "bundle"
    written = write_bundle(run.project, folder, run.progress, **left_out)
    with (
        atomic_file(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in (*FILES, *optional_files(written)):
            archive.write(folder / name, name)
    storage.remove(folder)
    name = f"{run.project.slug}-bundle.zip"
    return written_file(run, name) | {"certificate_id": written["certificate_id"]}


@contextmanager
def opened(bundle: Path) -> Iterator[Path]:
    """The bundle's folder. From a zip file, only the files that a bundle has are taken out."""
    from certification.bundle.writing import FILES
    from certification.streams.certificate import FILE

    if bundle.is_dir():
        yield bundle
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(bundle) as archive:
                entries = [
                    entry for entry in archive.infolist() if Path(entry.filename).name in (*FILES, FILE)
                ]
                if len({Path(entry.filename).name for entry in entries}) < len(entries):
                    raise Invalid(f"{bundle} holds one of a bundle's files twice.")
                if sum(entry.file_size for entry in entries) > MOST_EXPANSION * bundle.stat().st_size:
                    raise Invalid(f"{bundle} would grow over {MOST_EXPANSION:,} times when unpacked.")
                for entry in entries:
                    with (
                        archive.open(entry) as source,
                        Path(folder, Path(entry.filename).name).open("wb") as copy,
                    ):
                        shutil.copyfileobj(source, copy)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise Invalid(f"{bundle} is neither a folder nor a readable zip file: {error}") from None
        yield Path(folder)
