"""What is imported is required, and the heavy libraries load only when they are needed."""

import ast
import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from django.utils.module_loading import import_string

from annotation import suggestions
from tests.site import Site

ROOT = Path(__file__).parents[1]
LAYERS = ["labelstats", "projects", "annotation", "judging", "certification", "potato_site"]
COME_WITH_OTHERS = {"kombu", "pydantic_core"}
OPTIONAL = {"laya", "onnxruntime", "tokenizers", "huggingface_hub"}
HEAVY = {"scipy", "pandas", "plotly", "sklearn", "pyarrow", "celery"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level == 1 and path.parent.name == "traces":  # it is in the site and in the client
                continue
            assert node.level == 0, f"{path} has a relative import"
            yield node.module.split(".")[0]


def test_statistics_are_pure():
    allowed = {"labelstats", "numpy", "scipy", *sys.stdlib_module_names} - {"os", "io", "pathlib", "random"}
    assert [
        (path, name)
        for path in (ROOT / "labelstats").rglob("*.py")
        for name in imported(path)
        if name not in allowed
    ] == []


@pytest.mark.parametrize("modules", ["potato_site.cli", "potato_site.wsgi, potato_site.urls"])
def test_starting_loads_no_heavy_library(modules):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    assert HEAVY & set(loaded.split()) == set()


def test_a_command_loads_neither_arrays_nor_an_http_client_before_it_needs_them():
    code = "import sys, django, potato_site.cli; django.setup(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert {"numpy", "httpx2", "rich", "yaml", "markdown_it"} & set(loaded.split()) == set()


def test_a_command_on_a_current_site_loads_only_what_it_uses(tmp_path):
    site = Site(tmp_path)
    (tmp_path / "items.csv").write_text("id,text,tone\n1,Fine.,good\n")
    scheme = {"annotation_type": "radio", "name": "tone", "description": "Tone?", "labels": ["good", "bad"]}
    keys = {"annotation_task_name": "one", "data_files": ["items.csv"], "annotation_schemes": [scheme]}
    keys["item_properties"] = {"id_key": "id", "text_key": "text"}
    keys["labeling_engine"] = {"enabled": True, "sources": [{"id": "old", "kind": "static", "field": "tone"}]}
    (tmp_path / "one.yaml").write_text(json.dumps(keys))
    site.run("export", "one.yaml")
    never = {*HEAVY, "httpx2", "yaml", "rest_framework.serializers", "drf_spectacular", "projects.migrating"}
    code = "import atexit, sys, potato_site.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    site.program = [sys.executable, "-c", code]
    for command, unused in {
        "user add ada --project one --api-key": "numpy",
        "import one items.csv": "numpy",
        "export one": "numpy",
        "label status one": "judging.alignment.store",
    }.items():
        loaded = set(site.run(*command.split()).split())
        assert "projects.models" in loaded
        assert (command, loaded & {*never, unused}) == (command, set())


def test_every_library_that_is_imported_is_required():
    """One that is merely installed here would be missing from a fresh install."""
    listed = re.findall(r"^[\w-]+", (ROOT / "requirements.txt").read_text(encoding="utf-8").lower(), re.M)
    providers = packages_distributions()
    known = {*LAYERS, *sys.stdlib_module_names, *COME_WITH_OTHERS, *OPTIONAL}
    used = {name for layer in LAYERS for path in (ROOT / layer).rglob("*.py") for name in imported(path)}
    assert [
        name
        for name in sorted(used - known)
        if not any(each.lower().replace("_", "-") in listed for each in providers.get(name, ()))
    ] == []


@pytest.mark.parametrize("app", ["annotation", "judging", "certification"])
def test_every_function_that_is_wired_by_its_path_exists(app):
    paths = re.findall(r'lazy\(\s*"(.+?)"', (ROOT / app / "wiring.py").read_text(encoding="utf-8"))
    assert paths and all(path.startswith(f"{app}.") and callable(import_string(path)) for path in paths)


def test_a_judges_verdict_is_offered_before_a_prefilled_answer():
    kinds = [type(source).__name__ for source in suggestions.SOURCES]
    assert kinds.index("InlineJudge") < kinds.index("PreAnnotations")
