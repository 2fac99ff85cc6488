import zipfile

import pytest

from skeljax.data import archives, growth
from skeljax.errors import UserError


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def content(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_an_archive_or_its_folder_is_unpacked_once(tmp_path):
    archive = zipped(
        tmp_path / "a.zip", {"top/x/1.csv": "1", "top\\y\\2.csv": "2", "__MACOSX/z": ""}
    )
    (tmp_path / "README.md").write_text("")
    folder = archives.unpacked(archive)
    assert content(folder) == {"x/1.csv": "1", "y/2.csv": "2"}
    stamp = (folder / "x/1.csv").stat().st_ctime_ns
    assert archives.unpacked(tmp_path) == folder
    assert (folder / "x/1.csv").stat().st_ctime_ns == stamp
    (tmp_path / "x").mkdir()
    assert archives.unpacked(tmp_path) == tmp_path
    assert content(archives.unpacked(zipped(archive, {"1.csv": "new"}))) == {"1.csv": "new"}


def test_no_member_lands_outside(tmp_path):
    members = {"../up.csv": "", "a/../../up.csv": "", str(tmp_path / "root.csv"): "", "b.csv": ""}
    folder = archives.unpacked(zipped(tmp_path / "a.zip", members))
    assert {path.name for path in tmp_path.iterdir()} == {"a.zip"}
    assert "b.csv" in content(folder) and not list(folder.parents[1].rglob("up.csv"))


def test_an_archive_that_would_fill_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(growth, "SMALL", 1000)
    with pytest.raises(UserError, match="would unpack to 1,000,000 bytes"):
        archives.unpacked(zipped(tmp_path / "a.zip", {"a.csv": "0" * 10**6}))
