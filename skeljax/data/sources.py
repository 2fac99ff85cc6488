"""The files of a source, whether they lie in folders or in zip archives, at any depth."""

import dataclasses
import functools
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from skeljax.errors import UserError, errors_at

MAX_FILE_BYTES = 1 << 28
ZIP_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclasses.dataclass(frozen=True, slots=True)
class SourceFile:
    """A file on disk, or a member of the archive at `path`."""

    path: str
    member: str
    name: str  # the path below the source, with slashes; an archive counts as a folder
    size: int
    stamp: int  # changes whenever the content does: a checksum, or the time of the last change

    @classmethod
    def on_disk(cls, path: str | Path, name: str) -> "SourceFile":
        try:
            status = Path(path).stat()
        except OSError as error:
            raise UserError(f"{path}: cannot be read ({error.strerror}).") from error
        # Copying tools preserve the first of these times, but cannot set the second.
        stamp = status.st_mtime_ns << 64 | status.st_ctime_ns
        return cls(str(path), "", name, status.st_size, stamp)

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    def read(self) -> bytes:
        """The content. Like a reader's, the message of an error leaves out the file's name."""
        if self.size > MAX_FILE_BYTES:
            raise UserError(f"has {self.size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
        try:
            if self.member:
                return _archive(self.path, Path(self.path).stat().st_ctime_ns).read(self.member)
            return Path(self.path).read_bytes()
        except (KeyError, *ZIP_ERRORS) as error:
            raise UserError(f"cannot be read ({error}).") from error


def find_files(source: str | Path, pattern: str = ".*") -> list[SourceFile]:
    """The files in a folder or an archive, or the one file given, sorted by name.

    The regular expression `pattern` must match the last parts of a name, in either case. Hidden
    files, and those that macOS adds to archives, are ignored.
    """
    root = Path(source).expanduser()
    if not root.exists():
        raise UserError(f"{source}: no such file or folder. Check --source.")
    wanted = re.compile(f"(?:^|/)(?:{pattern})$", re.IGNORECASE)
    found: list[SourceFile] = []
    for path, name in _walk(root) if root.is_dir() else [(str(root), root.name)]:
        if name.lower().endswith(".zip"):
            found += (file for file in _members(path, name) if wanted.search(file.name))
        elif wanted.search(name):
            found.append(SourceFile.on_disk(path, name))
    return sorted(found, key=lambda file: file.name)


def by_id(files: Iterable[tuple[str, SourceFile]]) -> dict[str, SourceFile]:
    """One file for each id, sorted. A source may hold both an archive and its unpacked copy."""
    chosen: dict[str, SourceFile] = {}
    for clip_id, file in files:
        other = chosen.setdefault(clip_id, file)
        if other.size != file.size or (other is not file and _checksum(other) != _checksum(file)):
            raise UserError(f"{other} and {file} are the same clip but differ. Remove one.")
    return dict(sorted(chosen.items()))


def _checksum(file: SourceFile) -> int:
    with errors_at(file):
        return file.stamp if file.member else zlib.crc32(file.read())


def _is_clutter(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part in ("__MACOSX", "Thumbs.db")


def _walk(root: Path) -> Iterator[tuple[str, str]]:
    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read ({error.strerror}).")

    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A link to a folder that contains it would never end.
        above = {path.resolve() for path in (here, *here.parents)}
        children[:] = [
            child
            for child in children
            if not _is_clutter(child) and (here / child).resolve() not in above
        ]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        yield from ((f"{folder}{os.sep}{n}", prefix + n) for n in names if not _is_clutter(n))


def _members(path: str, name: str) -> Iterator[SourceFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except ZIP_ERRORS as error:
        raise UserError(
            f"{path}: not a whole zip archive ({error}). Download it again, or remove it."
        ) from error
    for member in members:
        inner = member.filename.replace("\\", "/")
        if not inner.endswith("/") and not any(map(_is_clutter, inner.split("/"))):
            yield SourceFile(path, member.filename, f"{name}/{inner}", member.file_size, member.CRC)


@functools.lru_cache(maxsize=32)
def _archive(path: str, modified: int) -> zipfile.ZipFile:
    """Opening an archive reads its whole directory, so it stays open until it is modified."""
    return zipfile.ZipFile(path)
