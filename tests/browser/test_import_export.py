import pytest
from playwright.sync_api import expect

from projects import jobs
from tests.cast import join, make_project

pytestmark = pytest.mark.browser


def test_from_a_spreadsheet_to_a_download(visit, axe, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path / "files"
    project = make_project(items=0, schemes=[])
    (tmp_path / "May.csv").write_text(
        'Reviews of May\n\nKey;Review;Mood\n007;"cheap, fast; loud";glad\n7;طعام بارد;sad\n'
    )
    page = visit(join(project, "manager", "manager"), "/p/reviews/import")
    page.get_by_label("File").set_input_files(tmp_path / "May.csv")
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_label("Separator").select_option("Tab")
    expect(page.get_by_role("columnheader", name="Reviews of May")).to_be_visible()
    page.get_by_label("Separator").select_option("Semicolon")
    expect(page.get_by_role("cell", name="cheap, fast; loud", exact=True)).to_be_visible()
    page.get_by_text("Choose the columns that hold labels").click()
    page.get_by_label("Mood", exact=True).select_option("A new scheme")
    axe(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("You can leave this page")).to_be_visible()
    jobs.drain(project)
    expect(page.get_by_text("2 items added, 2 answers added. 1 new scheme: Mood.")).to_be_visible()

    page.goto("/p/reviews/export")
    page.get_by_label("Format").select_option("csv")
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_text("Queued")).to_be_visible()
    jobs.drain(project)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    axe(page)
    assert download.value.suggested_filename == "reviews-items.csv"
    assert (
        download.value.path()
        .read_text()
        .splitlines()[1]
        .startswith('007,"cheap, fast; loud",007,glad,single,')
    )
