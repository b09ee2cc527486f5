"""A real site, run through the `potato` command in processes of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.services import free_port, wait_until

ROOT = Path(__file__).parents[1]
SETTINGS = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")


class Site:
    def __init__(self, folder, program=None, **environment):
        """`program` is an installed `potato`; by default, this checkout's."""
        self.folder, self.port, self.processes = Path(folder), free_port(), []
        self.folder.mkdir(parents=True, exist_ok=True)
        self.program = [str(program)] if program else [sys.executable, str(ROOT / "manage.py")]
        inherited = {
            name: value for name, value in os.environ.items() if name not in (*SETTINGS, "PYTHONPATH")
        }
        self.environment = inherited | {"POTATO_HOME": str(self.folder / "home")} | environment
        self.url = f"http://127.0.0.1:{self.port}"

    def run(self, *arguments, code=0, **more):
        """Run a command to its end, and return what it printed."""
        command = [*self.program, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, **more
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout if code == 0 else done.stderr

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def spawn(self, *arguments, **more):
        with (self.folder / "log").open("ab") as log:
            command = [*self.program, *map(str, arguments)]
            self.processes.append(
                psutil.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log, **more)
            )
        return self.processes[-1]

    def serve(self, *arguments, **more):
        """Start `potato ARGUMENTS -p PORT`, by default `serve`, and return its process once it answers."""
        server = self.spawn(*(arguments or ["serve"]), "-p", self.port, **more)

        def answers():
            assert server.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return client.get(f"{self.url}/healthz").is_success

        with httpx.Client(trust_env=False) as client:
            wait_until(answers, pause=0.02)
        return server

    def log(self):
        return (self.folder / "log").read_text()

    def key(self, name, project, role="annotator"):
        return self.run("user", "add", name, "--project", project, "--role", role, "--api-key").splitlines()[
            -1
        ]

    def api(self, project, key):
        base = f"{self.url}/api/v1/projects/{project}/"
        return httpx.Client(base_url=base, headers={"X-API-Key": key}, timeout=120, trust_env=False)

    def stop(self):
        while self.processes:
            kill(self.processes.pop())


def kill(process):
    """kill -9 a process that we started, with all that it started."""
    family = []
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    wait_until(lambda: all(map(gone, family)))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


@contextmanager
def running(folder, **more):
    site = Site(folder, **more)
    try:
        yield site
    finally:
        site.stop()
