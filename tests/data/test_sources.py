import pytest

from skeljax.data import sources
from skeljax.data.sources import by_id, find_files
from skeljax.errors import UserError
from tests.dataset_files import write, zipped


def test_files_are_found_in_folders_and_archives_at_any_depth(tmp_path):
    inner = {"x/y/2.TXT": b"two", "__MACOSX/x/3.txt": b"", "x/._2.txt": b"", "x\\4.txt": b"four"}
    clutter = {".DS_Store": b"", ".git/5.txt": b"", "notes6.txt": b"", "._b.zip": b""}
    write(tmp_path, {"a/1.txt": b"one", "a/b.ZIP": zipped(inner), **clutter})
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = {file.name: file.read() for file in find_files(tmp_path, r"\d\.txt")}
    assert found == {"a/1.txt": b"one", "a/b.ZIP/x/4.txt": b"four", "a/b.ZIP/x/y/2.TXT": b"two"}
    assert [file.stem for file in find_files(tmp_path / "a/b.ZIP")] == ["4", "2"]
    assert [file.name for file in find_files(tmp_path / "a/1.txt")] == ["1.txt"]


def test_linked_folders_are_followed(tmp_path):
    write(tmp_path, {"elsewhere/1.txt": b"", "source/2.txt": b""})
    (tmp_path / "source/more").symlink_to(tmp_path / "elsewhere")
    assert [file.name for file in find_files(tmp_path / "source")] == ["2.txt", "more/1.txt"]


def test_an_archive_may_lie_beside_its_unpacked_copy(tmp_path):
    write(tmp_path, {"1.txt": b"one", "all.zip": zipped({"1.txt": b"one"})})
    assert list(by_id((file.stem, file) for file in find_files(tmp_path))) == ["1"]
    write(tmp_path, {"1.txt": b"ONE"})
    with pytest.raises(UserError, match=r"1\.txt and .*all\.zip/1\.txt are the same clip but"):
        by_id((file.stem, file) for file in find_files(tmp_path))


def test_damaged_archives_are_refused(tmp_path):
    archive = zipped({"1.txt": b"the content"})
    write(tmp_path, {"cut.zip": archive[:-30], "garbled.zip": archive.replace(b"tent", b"TENT")})
    with pytest.raises(UserError, match=r"cut\.zip: not a whole zip"):
        find_files(tmp_path)
    with pytest.raises(UserError, match="CRC"):
        find_files(tmp_path / "garbled.zip")[0].read()


def test_a_huge_member_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 10)
    write(tmp_path, {"a.zip": zipped({"1.txt": bytes(11)})})
    with pytest.raises(UserError, match="the limit is 10"):
        find_files(tmp_path)[0].read()
