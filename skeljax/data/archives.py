"""Unpacks a user's zipped data, since its readers need files on a disk."""

import hashlib
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from skeljax.data import growth
from skeljax.data.locking import locked
from skeljax.data.prepared import data_root
from skeljax.data.sources import ZIP_ERRORS, SourceFile, find_files
from skeljax.errors import UserError, errors_at

_NOTES = (".md", ".txt", ".pdf")


def unpacked(source: Path) -> Path:
    """The content of an archive, or of a folder's only archive. Another source stays as it is.

    It is unpacked once, under the data folder. A lone folder at its top is passed over.
    """
    beside = source.iterdir() if source.is_dir() else [source]
    found = [p for p in beside if not p.name.startswith(".") and p.suffix.lower() not in _NOTES]
    if len(found) != 1 or found[0].suffix.lower() != ".zip" or not found[0].is_file():
        return source
    archive = found[0]
    members = find_files(archive)
    key = repr([(file.member, file.size, file.stamp) for file in members])
    folder = data_root() / "unpacked" / hashlib.sha256(key.encode()).hexdigest()[:20]
    if not folder.exists():
        with locked(folder.parent, "unpacking"):
            if not folder.exists():
                _unpack(archive, members, folder)
    top, *others = folder.iterdir()
    is_wrapper = not others and top.is_dir() and top.name.lower() not in ("train", "test")
    return top if is_wrapper else folder


def _unpack(archive: Path, members: list[SourceFile], folder: Path) -> None:
    size = sum(file.size for file in members)
    if not members:
        raise UserError(f"{archive}: holds no file to read.")
    with errors_at(archive):
        remedy = "If that is right, unpack it yourself."
        growth.refuse_growth(archive.stat().st_size, size, growth.ZIPPED, remedy)
    # The lock's holder owns this folder, and so clears away what a killed job left in it.
    scratch = folder.with_name("incomplete")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            for file in members:
                # A leading dot hides a file from `find_files`, so no name here has a part "..".
                target = scratch.joinpath(*PurePosixPath(file.name).parts[1:])
                target.parent.mkdir(parents=True, exist_ok=True)
                with opened.open(file.member) as member, target.open("xb") as copy:
                    shutil.copyfileobj(member, copy)
        scratch.rename(folder)
    except ZIP_ERRORS as error:
        raise UserError(f"{archive}: could not be unpacked into {folder} ({error}).") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
