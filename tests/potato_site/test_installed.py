"""The installed wheel, and an operator's first start of it."""

import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.services import wait_until
from tests.site import ROOT, Site, running

ADMIN_PAGE = """
from django.test import Client
from projects.models import User
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.create(username="coder1", is_superuser=True, is_staff=True))
print(sys.modules["projects"].__file__, client.get("/admin/").text)
print(client.get("/manual/glossary/").text, client.get("/static/manual/images/annotate.png")["Content-Type"])
"""


def test_the_wheel_serves_the_manual_and_our_admin_templates_in_place_of_djangos(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert len(list(tmp_path.glob("potato_site/locale/ar/LC_MESSAGES/*.mo"))) == 2
    site = Site(tmp_path)
    site.program = [sys.executable, "-c", "from potato_site.cli import main; main()"]
    module, page = site.run("shell", "--no-imports", "-c", f"import sys{ADMIN_PAGE}").split(" ", 1)
    assert Path(module).resolve().is_relative_to(tmp_path.resolve())
    assert page.count("You manage no project yet") == 1 and "admin/css" not in page
    assert '<h1 id="glossary">' in page and "image/png" in page


@pytest.mark.parametrize(
    ("name", "value"),
    [("POTATO_URL", "labels.example.org"), ("DATABASE_URL", "postgres://coder1:secret@{}/x")],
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
