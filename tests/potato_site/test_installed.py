"""What only an installed wheel shows, and what an operator meets when first starting it."""

import ast
import re
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.services import wait_until
from tests.site import ROOT, Site, running

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
ADMIN_PAGE = """
from django.test import Client
from projects.models import User
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.create(username="ana", is_superuser=True, is_staff=True))
print(sys.modules["projects"].__file__, client.get("/admin/").text)
"""


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_library_that_is_imported_is_required():
    declared = {*map(distribution, (ROOT / "requirements.txt").read_text().splitlines())}
    brought = {distribution(each) for name in declared for each in requires(name) or () if ";" not in each}
    modules = {
        name for package in PACKAGES for path in (ROOT / package).rglob("*.py") for name in imported_by(path)
    }
    modules -= {*sys.stdlib_module_names, *PACKAGES, *PROJECT["project"]["optional-dependencies"]}
    owners, installed = packages_distributions(), declared | brought
    assert [name for name in modules if not installed & {*map(distribution, owners.get(name, ()))}] == []


def test_the_wheel_shows_each_part_of_an_admin_page_once(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    site = Site(tmp_path)
    site.program = [sys.executable, "-c", "from potato_site.cli import main; main()"]
    module, page = site.run("shell", "--no-imports", "-c", f"import sys{ADMIN_PAGE}").split(" ", 1)
    assert Path(module).resolve().is_relative_to(tmp_path.resolve())
    assert page.count("Across your projects") == 1


@pytest.mark.parametrize(
    ("name", "value"), [("POTATO_URL", "labels.example.org"), ("DATABASE_URL", "postgres://ana:secret@{}/x")]
)
def test_a_wrong_setting_is_named(tmp_path, name, value):
    site = Site(tmp_path)
    site.environment[name] = value.format(f"127.0.0.1:{site.port}")  # the site's own port, as yet unused
    said = site.run("check", code=1)
    assert said.startswith("Error: ") and name in said and "secret" not in said


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_the_site_answers_at_the_address_that_it_was_given(tmp_path):
    with running(tmp_path) as site:
        site.url = f"http://127.0.0.2:{site.port}"
        site.serve("serve", "--host", "127.0.0.2", "--processes", 1, "--no-worker")
        assert httpx.get(f"{site.url}/accounts/login/", trust_env=False).status_code == 200
        wait_until(lambda: f"Serving at {site.url}/" in site.log())
