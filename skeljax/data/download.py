"""Downloads the archives that their authors offer without registration."""

import http.client
import os
import shutil
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from skeljax.data.locking import locked
from skeljax.data.prepared import data_root
from skeljax.errors import UserError


def download(url: str, option: str = "--source") -> Path:
    """The zip archive at `url`, fetched once. SKELJAX_MIRROR names another place that has it.

    If that fails, the error says that the file can be given with `option`.
    """
    name = PurePosixPath(urllib.parse.urlsplit(url).path).name
    if mirror := os.environ.get("SKELJAX_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    archive = data_root() / "downloads" / name
    if not archive.exists():
        with locked(archive.parent, "downloading"):
            if not archive.exists():
                _fetch(url, archive, option)
    return archive


def _fetch(url: str, archive: Path, option: str) -> None:
    partial = archive.with_suffix(".incomplete")
    try:
        with urllib.request.urlopen(url, timeout=30) as response, partial.open("wb") as file:
            title = f"Downloading {archive.name}"
            with tqdm.wrapattr(file, "write", response.length, desc=title, disable=None) as counted:
                shutil.copyfileobj(response, counted)
        zipfile.ZipFile(partial).close()
        partial.rename(archive)
    except (OSError, ValueError, http.client.HTTPException, zipfile.BadZipFile) as error:
        raise UserError(
            f"{url} could not be downloaded ({error}). Fetch it yourself and give it as {option}."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
