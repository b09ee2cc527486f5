"""Potato Site as a `Product` of ../shared/tools/peer_bench.py, driven as its page drives it, or with keys."""

import json
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.services import wait_until
from tests.shared_data import SHARED
from tests.site import ROOT, Site, kill

sys.path.append(str(SHARED / "tools"))
import peer_bench

QUICK_SECONDS, QUICK_REPLIES = 0.07, 3
API = "/api/v1/projects/bench"
OWNER = {"X-API-Key": peer_bench.PASSWORD}


class PotatoSite(peer_bench.PotatoEngine):
    """Reads the very project file that Potato is given. Annotators use a session cookie."""

    settings = {"num_annotators_per_item": 1}

    def __init__(self, home, port, postgres=None, **environment):
        super().__init__(Path(sys.prefix), home, port)
        self.postgres, self.quick = postgres, Counter()
        self.env |= environment | ({"DATABASE_URL": postgres.new_database()} if postgres else {})
        self.site = Site(home, **self.env)
        self.env["POTATO_HOME"] = self.site.environment["POTATO_HOME"]
        self.coming = {}

    def start(self):
        if not (self.home / "config.yaml").exists():
            self.configure(peer_bench.make_items(1))
        self.spawn(
            [sys.executable, str(ROOT / "manage.py"), "start", "config.yaml", "-p", str(self.port)],
            "/healthz",
        )

    def family(self):
        if not self.process or self.process.poll() is not None:
            return []
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def cpu_s(self):
        """Of the web processes, the worker and PostgreSQL together."""
        return self.own_cpu_s() + (self.postgres.cpu_seconds() if self.postgres else 0)

    def own_cpu_s(self):
        total = self.ended_cpu_s
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def worker_cpu_s(self):
        return sum(self.family()[1].cpu_times()[:2])  # the server's first child

    def rss_mb(self):
        return sum(process.memory_info().rss for process in self.family()) >> 20

    def stop(self):
        family, used, process = self.family(), self.own_cpu_s(), self.process
        self.process, self.ended_cpu_s = None, used
        if family:
            kill(family[0])
            process.wait()

    def wait_for_quiet(self):
        def idle():
            before = self.cpu_s()
            time.sleep(2)
            return self.cpu_s() - before < 0.2

        wait_until(idle, seconds=1200)

    def follow(self, http, reply):
        url = f"{API}/jobs/{reply.raise_for_status().json()['id']}"
        job = wait_until(
            lambda: (job := http.get(url, headers=OWNER).json())["ended_at"] and job, seconds=900
        )
        assert job["status"] == "done", job
        return job

    def import_items(self, items, *, labelled=False):
        rows = (
            [item | {"sentiment": peer_bench.label_for(item["id"])} for item in items] if labelled else items
        )
        self.import_file("".join(json.dumps(row) + "\n" for row in rows).encode(), labelled)
        if labelled:  # this import is set-up for an export, and what it queued must not be timed with that
            self.wait_for_quiet()

    def import_file(self, content, labelled=False):
        choices = {"labels": "sentiment", "annotator": "owner"} if labelled else {}
        with self.client() as http:
            self.follow(
                http,
                http.post(
                    f"{API}/imports", headers=OWNER, data=choices, files={"file": ("items.jsonl", content)}
                ),
            )

    def export_lines(self, **choices):
        with self.client() as http:
            job = self.follow(http, http.post(f"{API}/exports", headers=OWNER, json=choices))
            with http.stream("GET", f"{API}/exports/{job['id']}/file", headers=OWNER) as reply:
                yield from reply.raise_for_status().iter_lines()

    def export(self):
        return {
            (row["annotator"], row["id"], row["value"])
            for row in map(json.loads, self.export_lines(per="answer"))
        }

    def on_disk(self):
        self.site.run("export", "bench", "--per", "answer", "--out", "answers.jsonl")
        rows = map(json.loads, (self.home / "answers.jsonl").read_text().splitlines())
        return {(row["annotator"], row["id"], row["value"]) for row in rows}

    def sign_in(self, http, name, new):
        path, password = "/join/bench" if new else "/accounts/login/", peer_bench.PASSWORD
        token = peer_bench.input_value(http.get(path).text, "name", "csrfmiddlewaretoken")
        form = {
            "username": name,
            "password1": password,
            "password2": password,
            "login": name,
            "password": password,
        }
        http.post(path, data=form | {"csrfmiddlewaretoken": token}).raise_for_status()
        http.headers["X-CSRFToken"] = http.cookies["csrftoken"]

    def login(self, name, *, new):
        who = peer_bench.Annotator(name, self.client())
        self.sign_in(who.http, name, new)
        self.coming.pop(name, None)
        self.advance(who)
        return who

    def ahead(self, who):
        """As `session.js` does, ask for the item after the next until a few replies in a row have been quick."""
        return {"ahead": self.quick[who.name] < QUICK_REPLIES}

    def save(self, who, item):
        body = {"request": who.lock, "values": {"sentiment": peer_bench.label_for(item)}, "seconds": 3}
        began = time.monotonic()
        reply = who.http.post(f"{API}/answers", json=body | self.ahead(who))
        self.quick[who.name] = self.quick[who.name] + 1 if time.monotonic() - began < QUICK_SECONDS else 0
        self.coming[who.name] = reply.raise_for_status().json()["next"]

    def advance(self, who):
        """The reply to a save holds the next item. With none, the page asks again."""
        if (task := self.coming.pop(who.name, None)) is None:
            reply = who.http.post(f"{API}/next", json=self.ahead(who)).raise_for_status()
            task = reply.json() if reply.status_code == 200 else None
        who.item, who.lock = (task["item"]["id"], task["request"]) if task else (None, None)


class WithKeys(PotatoSite):
    def ahead(self, who):
        return {}

    def sign_in(self, http, name, new):
        http.headers["X-API-Key"] = self.site.key(name, "bench")


class WithEngine(PotatoSite):
    settings = peer_bench.PotatoEngine.settings

    def run_pass(self):
        before = sum(os.times()[2:4])
        tick = self.site.json("label", "run", "config.yaml")["tick"]
        return {"pass_s": tick["seconds"], "cpu_s": round(sum(os.times()[2:4]) - before, 2)}

    def admin(self, method, path, body=None):
        return {"last_tick": True}  # the two passes before this have drawn the sample
