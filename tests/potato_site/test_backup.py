import zipfile

import pytest

from potato_site.operations import backup


@pytest.mark.django_db(transaction=True)
def test_a_file_that_goes_during_a_backup_does_not_stop_it(tmp_path, settings, monkeypatch):
    kept, gone = (settings.POTATO_HOME / name for name in ("secret_key", "files/upload"))
    monkeypatch.setattr(backup, "_site_files", lambda: [gone, kept])
    backup.write(tmp_path / "site.zip")
    assert {"home/secret_key", backup.MANIFEST} <= set(zipfile.ZipFile(tmp_path / "site.zip").namelist())
