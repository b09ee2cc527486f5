"""Someone who follows a tutorial: its files and commands are taken from the page, in order."""

import re
import shlex
from contextlib import contextmanager

from tests.services import wait_until
from tests.site import ROOT, running

OLLAMA = "http://localhost:11434"


class Reader:
    def __init__(self, site, page, stand_ins):
        """`stand_ins` maps the page's example addresses and folders to the test's own."""
        text = (ROOT / f"docs/tutorials/{page}.md").read_text(encoding="utf-8")
        for example, own in stand_ins.items():
            assert example in text
            text = text.replace(example, str(own))
        self.site, self.unread = site, re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)

    def take(self, language):
        found, code = self.unread.pop(0)
        assert found == language
        return code

    def save_config(self):
        (self.site.folder / "config.yaml").write_text(self.take("yaml"), encoding="utf-8")

    def type_commands(self):
        """Run the next block of commands, and return what they printed."""
        return "".join(self._type(shlex.split(line)) for line in self.take("sh").splitlines())

    def _type(self, words):
        match words:
            case ["export", assignment]:
                self.site.environment.update([assignment.split("=", 1)])
            case ["potato", "start" | "serve", *_]:
                self.site.serve(*words[1:], "--processes", 1)
            case ["potato", "worker"]:
                self.site.spawn("worker", "--concurrency", 1)
            case ["potato", *arguments]:
                return self.site.run(*arguments)
            case _:
                raise AssertionError(f"No way to run {words}")
        return ""


@contextmanager
def following(page, folder, stand_ins=None):
    with running(folder) as site:
        reader = Reader(site, page, stand_ins or {})
        yield reader
        assert reader.unread == []


def label(api, choose, count):
    """Answer `count` requests, waiting for each where there is none yet."""
    task = None
    for _ in range(count):
        task = task or wait_until(
            lambda: (reply := api.post("next")).status_code == 200 and reply.json(), pause=0.3
        )
        answer = {"request": task["request"], "values": choose(task["item"]["fields"])}
        task = api.post("answers", json=answer).raise_for_status().json()["next"]
