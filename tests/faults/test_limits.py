"""Input past each stated limit is refused quickly, by real processes that have little memory to spare."""

import http.client
import io
import json
import sys
import time
import zipfile
from contextlib import closing, contextmanager

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.services import wait_until
from tests.site import running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

MEGABYTE = 2**20
MEMORY = 500 * MEGABYTE  # for each process, and less than any of the bombs below unpacks to
CPU_SECONDS = 3  # for each refusal, in all of the site's processes
RATE = 400
OWNER = "the-projects-own-key"
CONFIG = f"""
annotation_task_name: Limits
admin_api_key: {OWNER}
data_files: [items.jsonl]
item_properties: {{id_key: id, text_key: text}}
annotation_schemes: [{{annotation_type: span, name: marks, description: Mark them, labels: [thing]}}]
"""


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    settings = {"POTATO_API_REQUESTS_PER_MINUTE": str(RATE), "OPENBLAS_NUM_THREADS": "1"}
    with running(tmp_path_factory.mktemp("limits"), **settings) as site:
        (site.folder / "config.yaml").write_text(CONFIG)
        (site.folder / "items.jsonl").write_text(json.dumps({"id": "one", "text": "word " * 1000}))
        site.server = site.serve("start", "config.yaml", "--processes", 1, preexec_fn=capped)
        site.person = site.key("person", "limits")
        yield site
        assert "MemoryError" not in site.log() and "Traceback" not in site.log()


@contextmanager
def quickly(site):
    """The same processes are there afterwards, and have not worked long."""
    family = [site.server, *site.server.children(recursive=True)]
    before, began = sum(sum(each.cpu_times()[:2]) for each in family), time.monotonic()
    yield
    assert sum(sum(each.cpu_times()[:2]) for each in family) - before < CPU_SECONDS
    assert time.monotonic() - began < 10 * CPU_SECONDS
    assert site.server.children(recursive=True) == family[1:]


def announce(site, path, megabytes, headers):
    """The reply to an upload of which only the headers are ever sent."""
    sized = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": megabytes * MEGABYTE}
    with closing(http.client.HTTPConnection("127.0.0.1", site.port, timeout=10 * CPU_SECONDS)) as connection:
        connection.request("POST", path, headers=sized | headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def test_an_upload_is_refused_by_its_size_before_it_is_read(site):
    with quickly(site):
        status, text = announce(site, "/api/v1/projects/limits/imports", 2049, {"X-API-Key": OWNER})
    assert status == 413 and "2,048 MB" in text


@pytest.mark.parametrize("path", ["/accounts/login/", "/p/limits/import"])
def test_a_stranger_cannot_fill_the_disk_with_an_upload(site, path):
    with quickly(site):
        status, text = announce(site, path, 33, {"Cookie": f"csrftoken={'x' * 32}"})
    assert status == 413 and "32 MB" in text


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (lambda: b'{"items": "' + b"x" * 33 * MEGABYTE + b'"}', 413, "32 MB"),
        (lambda: b"[" * 10**6, 400, "not usable JSON"),
        (lambda: b"[" * 255 + b"]" * 255, 400, "not usable JSON"),
        (lambda: json.dumps({"items": [{}] * 10_001}), 400, "10000"),
        (lambda: b'{"items": [' + b"{}," * 10**7 + b"{}]}", 413, "values"),
    ],
    ids=["size", "endless nesting", "nesting", "items", "tiny values"],
)
def test_a_json_body(site, body, status, words):
    with site.api("limits", OWNER) as api, quickly(site):
        reply = api.post("imports/items", content=body(), headers={"Content-Type": "application/json"})
    assert reply.status_code == status and words in reply.json()["error"]["message"]


def workbook_of_blanks():
    book, plain, packed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["id", "text"])
    book.save(plain)
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, True, 1) as archive,
    ):
        for name in source.namelist():
            with archive.open(name, "w") as part:
                part.write(source.read(name))
                for _ in range(513 * name.endswith("sheet1.xml")):
                    part.write(b" " * MEGABYTE)
    return packed.getvalue()


def workbook_with_a_far_cell():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "text"])
    book.active["XFD1048576"] = "far"
    book.save(file)
    return file.getvalue()


def parquet_of_one_text_repeated():
    """The text is stored once, in the column's dictionary, so the file says that it unpacks to little."""
    rows, file = 2000, io.BytesIO()
    texts = pa.DictionaryArray.from_arrays([0] * rows, ["x" * 2_000_000])
    pq.write_table(
        pa.table({"id": range(rows), "text": texts}),
        file,
        store_schema=False,
        dictionary_pagesize_limit=2**30,
    )
    return file.getvalue()


def parquet_of_blanks():
    file, text = io.BytesIO(), pa.array([" " * 900_000] * 10)
    table = pa.table({"id": range(600), "text": pa.chunked_array([text] * 60)})
    pq.write_table(table, file, use_dictionary=False, compression="zstd", write_batch_size=10)
    return file.getvalue()


def parquet_with_a_list(values):
    file, lists = io.BytesIO(), pa.ListArray.from_arrays([0, len(values)], values)
    pq.write_table(pa.table({"id": [1], "text": ["a"], "tags": lists}), file, store_schema=False)
    return file.getvalue()


FILES = {
    "long.csv": (lambda: "id,text\n1," + "x" * 1_000_001, "1,000,000 characters"),
    "endless.csv": (lambda: "id,text\n1," + "x" * 100 * MEGABYTE, "1,000,000 characters"),
    "endless.jsonl": (lambda: '{"id": 1, "text": "' + "x" * 100 * MEGABYTE, "1,000,000 characters"),
    "endless.json": (lambda: '[{"id": 1, "text": "' + "x" * 100 * MEGABYTE, "1,000,000 characters"),
    "deep.jsonl": (lambda: '{"id": 1, "text": ' + "[" * 10**5 + "]" * 10**5 + "}", "32 levels"),
    "wide.csv": (lambda: "id,text," + ",".join(map(str, range(50_000))) + "\n1,a\n", "2,000"),
    "blanks.xlsx": (workbook_of_blanks, "256 MB"),
    "far.xlsx": (workbook_with_a_far_cell, "5,000,000 cells"),
    "blanks.parquet": (parquet_of_blanks, "512 MB"),
    "nulls.parquet": (lambda: parquet_with_a_list(pa.nulls(50_000_001)), "50,000,000 values"),
    "listed.parquet": (
        lambda: parquet_with_a_list(pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 500_000])),
        "1,000,000 characters",
    ),
    "repeated.parquet": (parquet_of_one_text_repeated, "1,000,000 characters"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_items(site, name):
    content, words = FILES[name][0](), FILES[name][1]
    with site.api("limits", OWNER) as api, quickly(site):
        job = f"jobs/{api.post('imports', files={'file': (name, content)}).json()['id']}"
        wait_until(lambda: api.get(job).json()["ended_at"], pause=0.1)
        ended, items = api.get(job).json(), api.get("items").json()["results"]
    assert ended["status"] == "failed" and words in ended["message"]
    assert len(items) == 1


def test_spans_an_answer(site):
    with site.api("limits", site.person) as api:
        request = api.post("next").json()["request"]

        def answer(spans):
            marks = [{"start": n % 4000, "end": n % 4000 + 1, "label": "thing"} for n in range(spans)]
            return api.post("answers", json={"request": request, "values": {"marks": marks}})

        for spans in (1001, 100_000):
            with quickly(site):
                reply = answer(spans)
            assert reply.status_code == 400 and "1,000" in reply.text
        assert answer(1000).status_code == 200


def first_refusal(api, most):
    """The count starts over each minute, so it may take twice the limit."""
    replies = (api.get("schemes") for _ in range(2 * most + 1))
    return next(reply for reply in replies if reply.status_code == 429)


def test_the_rate_of_requests_is_limited_for_each_caller(site):
    with site.api("limits", site.key("hasty", "limits")) as hasty, site.api("limits", site.person) as calm:
        refused = first_refusal(hasty, RATE)
        assert (
            refused.json()["error"]["code"] == "throttled" and 0 < int(refused.headers["Retry-After"]) <= 60
        )
        assert calm.get("schemes").status_code == 200


ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 15)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: " + "[" * 10**6, "nesting depth"),
        (ALIASES, "100,000"),
        ("a: b\n" * 10**6, "2 MB"),
    ],
    ids=["nesting", "aliases", "size"],
)
def test_a_project_file(site, text, words):
    import resource

    def capped_in_time_too():
        capped()
        resource.setrlimit(resource.RLIMIT_CPU, (2 * CPU_SECONDS, 2 * CPU_SECONDS))  # start-up included

    (site.folder / "bad.yaml").write_text(CONFIG + text)
    assert words in site.run("label", "status", "bad.yaml", code=1, preexec_fn=capped_in_time_too)
