"""Opens a site that a release stored, and reads it through the command and the API alone.

`store_0_1_0.py` reads the site with this module and the released code. The tests read it with today's.
"""

import io
import json
import tarfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

from tests.fake_model import FakeModel, verdict
from tests.services import wait_until
from tests.site import running

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
MODEL_URL = "http://model.invalid"
LISTS = {
    "schemes": None,
    "members": None,
    "keys": ("id", "name", "role", "read_only"),
    "invitations": ("id", "role"),
    "webhooks": ("id", "url", "on_job_finished", "on_contract_changed"),
    "gold": None,
    "review/flags": None,
    "review/skips": None,
    "connections": ("id", "name", "provider", "model", "base_url", "has_key"),
    "labellers": ("id", "name", "kind", "current_versions"),
    "contracts": ("id", "name", "schema", "kind", "options", "cascade"),
}
LABEL = (
    "id",
    "schema",
    "label",
    "label_origin",
    "status",
    "source_version",
    "contract_version",
    "withheld_label",
)


def truth(text):
    """A made-up text begins with its true label, and goes on with "hard" if the model errs on it."""
    return text.split()[0]


class Model(FakeModel):
    """The model at `MODEL_URL`, reached as a proxy: a version pins its address, so that cannot hold a port."""

    def __init__(self):
        super().__init__(self.say)
        self.environment = {"http_proxy": self.url, "HTTP_PROXY": self.url, "no_proxy": "", "NO_PROXY": ""}

    def respond(self, call):
        call.path = call.path.removeprefix(MODEL_URL)
        return super().respond(call)

    @staticmethod
    def say(call):
        label, kind, number = [*call.item.split(), "", ""][:3]
        if label not in ("pos", "neg"):
            return verdict("pos")
        wrong = {"pos": "neg", "neg": "pos"}[label]
        return verdict(wrong if kind == "hard" else label, 0.5 + int(number) * 37 % 50 / 100, "It reads so.")


def unpack(folder):
    """Put the stored files in the folder, as if they were written just now. Returns `facts.json`."""
    with tarfile.open(ARCHIVE) as archive:
        for entry in archive:
            entry.mtime = time.time()
        archive.extraction_filter = lambda entry, _: entry  # Debian's Python 3.11 takes no `filter`
        archive.extractall(folder)
    return json.loads((folder / "facts.json").read_text())


@contextmanager
def site_with_model(folder, **more):
    with Model() as model, running(folder, **model.environment, **more) as site:
        site.model = model
        yield site


class Reader:
    """One project, through its own key."""

    def __init__(self, site, slug, facts):
        self.api = site.api(slug, facts["keys"][slug])

    def get(self, path):
        return self.api.get(path).raise_for_status().json()

    def listed(self, path, keys=None):
        found = self.get(path)
        rows = found["results"] if isinstance(found, dict) else found
        return [{key: row[key] for key in keys} for row in rows] if keys else rows

    def finished(self, job):
        wait_until(lambda: self.get(f"jobs/{job}")["status"] not in ("queued", "running"))
        ended = self.get(f"jobs/{job}")
        assert ended["status"] == "done", ended
        return ended

    def file(self, kind, job):
        self.finished(job)
        return self.api.get(f"{kind}/{job}/file").raise_for_status().content

    def new_file(self, kind, **options):
        return self.file(kind, self.api.post(kind, json=options).raise_for_status().json()["id"])

    def statuses(self):
        schemes = self.get("engine/status")["schemes"].values()
        return {name: each["status"] for scheme in schemes for name, each in scheme["contracts"].items()}

    def predictions(self, version):
        return self.listed(
            f"versions/{version}/predictions?limit=1000", ("item", "status", "value", "confidence")
        )

    def judge(self):
        compared = self.listed("judges/sentiment/disagreements?show=compared")
        return {
            "versions": self.listed(
                "judges/sentiment/versions", ("number", "version", "current", "rubric", "verdicts")
            ),
            "notes": {row["id"]: [row["wrong"], row["note"]] for row in compared if row["note"]},
        }

    def everything(self):
        """What must stay as it is in every later release. It holds no sentence but those of issued certificates."""
        for job in self.listed("jobs"):
            self.finished(job["id"])
        bundle = zipfile.ZipFile(io.BytesIO(self.new_file("bundles")))
        looks = ("id", "schema", "kind", "look", "alpha", "outcome")
        return {
            "items": rows(self.new_file("exports")),
            "answers": rows(self.new_file("exports", per="answer", history=True)),
            "delivered": [{key: row[key] for key in LABEL} for row in rows(bundle.read("labels.jsonl"))],
            "statuses": self.statuses(),
            "looks": self.listed("engine/looks", looks),
            "predictions": {
                each["name"]: self.predictions(version)
                for each in self.listed("labellers")
                for version in each["current_versions"].values()
            },
            "settings": self.get("settings"),
            "lists": {path: self.listed(path, keys) for path, keys in LISTS.items()},
        }


def rows(lines):
    return [json.loads(line) for line in lines.splitlines()]
