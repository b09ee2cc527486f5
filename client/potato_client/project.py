"""`Project`: one project of a site, as a notebook or a script uses it."""

import json
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from potato_client.errors import Invalid, NotFound
from potato_client.frames import Rows, require_pandas, rows_of
from potato_client.jobs import Job
from potato_client.transport import Json, Transport

if TYPE_CHECKING:
    from pandas import DataFrame

CHECK_EVERY = 5.0
ITEMS_A_POST = 1000
ESTIMATE_COLUMNS = ["name", "label", "estimate", "lo", "hi", "level", "n", "N", "reason"]


class Project:
    """One project of a site. By default the arguments come from POTATO_URL, POTATO_PROJECT and POTATO_API_KEY.

    A key opens one project, so `slug` is seldom needed. `timeout` is for each call and `job_timeout` for each job,
    in seconds. For a proxy or a certificate authority of your own, give an `httpx.Client` as `http`.
    """

    def __init__(
        self,
        url: str | None = None,
        slug: str | None = None,
        *,
        key: str | None = None,
        progress: bool = True,
        retries: int = 5,
        timeout: float = 60,
        job_timeout: float | None = None,
        http: httpx.Client | None = None,
    ) -> None:
        url, key = (
            _required(url, "POTATO_URL", "the site's address"),
            _required(key, "POTATO_API_KEY", "an API key"),
        )
        self._transport = Transport(url, key, retries=retries, timeout=timeout, http=http)
        self._slug = slug or os.environ.get("POTATO_PROJECT")
        self.progress, self.job_timeout = progress, job_timeout

    def __repr__(self) -> str:
        return f"<Project {self._slug or ''} at {self._transport.site}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def slug(self) -> str:
        if not self._slug:
            slugs = [each["slug"] for each in self._transport.pages("projects")]
            if len(slugs) != 1:
                raise Invalid(f"Name the project. The key opens these: {', '.join(slugs) or 'none'}.")
            self._slug = str(slugs[0])
        return self._slug

    @property
    def _path(self) -> str:
        return f"projects/{quote(self.slug, safe='')}"

    # Any call of the API

    def call(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """The JSON reply to a call under the project's address, as in `call("GET", "progress")`."""
        address = f"{self._path}/{path.strip('/')}".rstrip("/")
        return self._transport.call(method, address, json=body, params=_given(params) or None)

    def pages(self, path: str, **params: Any) -> Iterator[Json]:
        """Every row of a list, as in `pages("members")`."""
        return self._transport.pages(f"{self._path}/{path.strip('/')}", **_given(params))

    def job(self, job_id: int) -> Job:
        return self._job(self.call("GET", f"jobs/{job_id}"))

    def _job(self, found: Json) -> Job:
        return Job(self._transport, self._path, found, progress=self.progress)

    def _named(self, what: str, name: str) -> Json:
        found = {each["name"]: each for each in self.pages(f"{what}s")}
        if name not in found:
            raise NotFound(f"There is no {what} {name!r}. The {what}s: {', '.join(found) or 'none yet'}.")
        return found[name]

    # Setting up

    def add_items(self, table: Rows, **options: Any) -> Json:
        """Import a frame or a list of dicts, all of it or none, and return the report.

        `options` are those of `POST imports`, such as `id_column`, `text_column`, `make_ids` and `labels`.
        """
        with tempfile.TemporaryFile() as file:
            file.writelines(f"{json.dumps(row)}\n".encode() for row in rows_of(table))
            if not file.tell():
                raise Invalid("The table has no rows.")
            file.flush()
            sent = {"data": _given(options), "files": {"file": ("items.jsonl", file)}}
            started = self._transport.call("POST", f"{self._path}/imports", **sent)
        return dict(self._job(started).wait(self.job_timeout))

    def add_scheme(self, name: str, labels: Sequence[str] = (), *, type: str = "radio", **more: Any) -> Json:
        """Add a question. `more` may have a `description` and `options`."""
        sent = {"name": name, "type": type, "labels": [{"name": label} for label in labels], **more}
        return dict(self.call("POST", "schemes", sent))

    def add_predictions(
        self, name: str, column: str, *, confidence: str = "", schemes: Sequence[str] = ()
    ) -> Json:
        """Add a labeller whose answers, and perhaps their confidence, are in columns of the items."""
        settings = {"field": column, "confidence_field": confidence}
        sent = {"name": name, "kind": "static", "settings": settings, "schemes": list(schemes)}
        return dict(self.call("POST", "labellers", sent))

    def run(self, labeller: str, *, max_usd: float | None = None) -> None:
        """Have a labeller answer the items that it has not answered, and wait. `max_usd` is for each scheme."""
        for version in self._named("labeller", labeller)["current_versions"].values():
            if started := self.call("POST", "runs", {"version": version, "max_usd": max_usd}):
                self.job(started["job"]).wait(self.job_timeout)

    def add_contract(
        self, name: str, kind: str, scheme: str, *, cascade: Sequence[str] = (), **options: Any
    ) -> Json:
        """Make a contract, and return its status. `options` are the keys of its kind."""
        sent = {"name": name, "kind": kind, "schema": scheme, "cascade": list(cascade), "options": options}
        return dict(self.call("POST", "contracts", sent)["standing"])

    # Results

    def status(self, contract: str) -> Json:
        """Where a contract stands. `headline` says it in a sentence."""
        return dict(self._named("contract", contract)["standing"])

    def estimates(self, contract: str) -> "DataFrame":
        """A contract's figures, each with its interval. `name` is a group, predictor or system, or missing for all.

        It has no rows until a sample is in, and none for a contract that accepts labels.
        """
        return require_pandas().DataFrame(list(_figures(self.status(contract))), columns=ESTIMATE_COLUMNS)

    def check(self, contract: str, *, wait: float = 0, **limit: Any) -> Json:
        """Hold a contract's figure to a `floor`, `ceiling` or `margin`, for a `label` and perhaps a `group`.

        The reply's `answer` is "yes", "no" or "unknown". It waits up to `wait` seconds for labels that are due.
        """
        path = f"contracts/{self._named('contract', contract)['id']}/check"
        return _settled(lambda: self.call("GET", path, **limit), wait)

    # Judges. `scheme` may be a grid's name, and `version` an id such as v_0123456789, by default the current one.

    def scorecard(self, scheme: str, version: str | None = None) -> "DataFrame":
        """A row for each criterion of a judge, with its verdict, and its scores and their intervals."""
        found = self.call("GET", f"judges/{quote(scheme)}/scorecard", version=version)
        return require_pandas().json_normalize(found["criteria"]).assign(version=found["version"])

    def save_judge(self, scheme: str, path: str | Path, version: str | None = None) -> str:
        """Save the file from which `Judge` runs without the site. Returns the id of its version."""
        found = self.call("GET", f"judges/{quote(scheme)}/request", version=version)
        Path(path).write_text(json.dumps(found, indent=2), encoding="utf-8")
        return str(found["version"])

    # The project's stream

    def send(self, table: Rows) -> Json:
        """Add items to the stream, a thousand to a post. If it fails part of the way, sending all again is safe."""
        rows, total = rows_of(table), {"added": 0, "already_present": 0, "withdrawn": 0, "ids": list[str]()}
        while some := list(islice(rows, ITEMS_A_POST)):
            posted = self.call("POST", "stream/items", {"items": some})
            total = {key: value + posted[key] for key, value in total.items()}
        return total

    def days(self, label: str, **window: Any) -> "DataFrame":
        """A label's corrected rate for each day. `window` may have `since`, `until`, `days`, `column` and `value`."""
        pandas = require_pandas()
        return pandas.json_normalize(self.call("GET", "stream/days", label=label, **window)["days"])

    def check_stream(self, label: str, *, wait: float = 0, **asked: Any) -> Json:
        """`check` for a label's rate in a window, as for `days`, or for its difference from the value `against`."""
        return _settled(lambda: self.call("GET", "stream/check", label=label, **asked), wait)

    # Accidents. Without `confirm`, each raises `NeedsConfirmation`, which says what would change.

    def reject(
        self, member: str, *, since: datetime | None = None, reason: str = "", confirm: bool = False
    ) -> Json:
        """Reject the work of the member with this name, or their work from a time on, and shut them out."""
        sent = {"since": since and since.isoformat(), "reason": reason}
        return dict(self.call("POST", f"{self._member(member)}/rejection", sent, confirm=confirm))

    def undo_rejection(self, member: str) -> None:
        self.call("DELETE", f"{self._member(member)}/rejection")

    def withdraw(self, ids: Iterable[Any], *, confirm: bool = False) -> Json:
        return dict(self.call("POST", "withdrawals", _ids(ids), confirm=confirm))

    def bring_back(self, ids: Iterable[Any], *, confirm: bool = False) -> None:
        """Add withdrawn items again, as new items with no label."""
        self.call("POST", "returns", _ids(ids), confirm=confirm)

    def correct(self, item_id: Any, values: Mapping[str, Any], *, confirm: bool = False) -> Json:
        """Replace an item by a new version, with these values in its fields."""
        return dict(
            self.call("POST", "corrections", {"item": str(item_id), "values": dict(values)}, confirm=confirm)
        )

    def erase(self, ids: Iterable[Any], *, with_ids: bool = False, confirm: bool = False) -> None:
        """Erase the content of items for good, and wait."""
        started = self.call("POST", "erasures", _ids(ids) | {"with_ids": with_ids}, confirm=confirm)
        self._job(started).wait(self.job_timeout)

    def erase_identity(self, member: str, *, confirm: bool = False) -> None:
        self._job(self.call("POST", f"{self._member(member)}/erase", confirm=confirm)).wait(self.job_timeout)

    def _member(self, name: str) -> str:
        return f"members/{self._named('member', name)['id']}"

    # Exports. Each shows every answer, so a person who may still label blind has to `confirm`.

    def labels(
        self,
        *,
        labelled_only: bool = False,
        verdicts: bool = False,
        version: str | None = None,
        confirm: bool = False,
    ) -> "DataFrame":
        """A row for each item, with its columns, and each scheme's label and where that came from.

        `verdicts` adds those of each judge's current version, and `version` those of the one with that id.
        """
        options = {
            "per": "item",
            "labelled_only": labelled_only,
            "verdicts": verdicts or None,
            "version": version,
        }
        return self._frame(options, confirm)

    def answers(self, *, history: bool = False, confirm: bool = False) -> "DataFrame":
        """A row for each answer that a person gave."""
        return self._frame({"per": "answer", "history": history}, confirm)

    def analysis_table(
        self, contract: str | None = None, *, scheme: str | None = None, confirm: bool = False
    ) -> "DataFrame":
        """A row for each item, with the models' labels, people's label and its inclusion probability."""
        return self._frame({"per": "analysis", "contract": contract, "scheme": scheme}, confirm)

    def save_bundle(
        self,
        path: str | Path,
        *,
        without_names: bool = False,
        without_texts: bool = False,
        confirm: bool = False,
    ) -> Json:
        """Save the bundle as a zip file, which appears only once it is complete. Returns its `certificate_id` too."""
        path, left_out = Path(path), {"without_names": without_names, "without_texts": without_texts}
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            with (partial := Path(folder, "bundle")).open("wb") as file:
                result = self._fetch("bundles", left_out, file, confirm)
            partial.replace(path)
        return result

    def _frame(self, options: Json, confirm: bool) -> "DataFrame":
        pandas = require_pandas()
        with tempfile.TemporaryFile() as file:
            self._fetch("exports", _given(options) | {"format": "parquet"}, file, confirm)
            file.seek(0)
            return pandas.read_parquet(file)

    def _fetch(self, what: str, options: Json, file: IO[bytes], confirm: bool) -> Json:
        job = self._job(self.call("POST", what, options))
        result = job.wait(self.job_timeout)
        params = {"confirm": True} if confirm else None
        self._transport.download(f"{self._path}/{what}/{job.id}/file", file, params=params)
        return dict(result)


def _figures(status: Json) -> Iterator[Json]:
    if status["kind"] == "ppi":
        for name, figures in {None: status["estimates"] or {}, **status.get("by", {})}.items():
            yield from (figure | {"name": name, "label": label} for label, figure in figures.items())
    elif status["kind"] in ("groups", "difference", "regression", "win_rates"):
        named = [*status.get("groups", ()), *status.get("coefficients", ()), *status.get("systems", ())]
        named += [status[key] | {"name": f"({key})"} for key in ("difference", "intercept") if key in status]
        yield from ({"label": status.get("label")} | figure for figure in named)


def _settled(ask: Callable[[], Json], wait: float) -> Json:
    """The site's reply to a check, once waiting would not change it or the time is up."""
    if math.isnan(wait) or wait < 0:
        raise Invalid("The time to wait must be 0 seconds or more.")
    deadline = time.monotonic() + wait
    while not (found := ask())["settled"] and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(CHECK_EVERY, left))
    return found


def _ids(ids: Iterable[Any]) -> Json:
    """A text is one id. Read as a list, "12" would name the items 1 and 2."""
    return {"items": [ids] if isinstance(ids, str) else [str(each) for each in ids]}


def _given(options: Mapping[str, Any]) -> Json:
    return {name: value for name, value in options.items() if value is not None}


def _required(value: str | None, variable: str, what: str) -> str:
    if not (found := (value or os.environ.get(variable, "")).strip()):
        raise Invalid(f"The client needs {what}. Set {variable}.")
    return found
