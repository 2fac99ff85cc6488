"""What a job shows while it runs, and the metrics that it keeps."""

import contextlib
import json
import struct
import sys
import time
from pathlib import Path
from typing import Any

from tqdm import tqdm

from skeljax.core import files
from skeljax.runtime import hosts
from skeljax.storage.checkpoint import unwritable


def progress_bar(name: str, clips: int, done: int = 0) -> tqdm:
    """Shows clips/s and the time left. A log file gets few updates."""
    return tqdm(
        desc=name,
        total=clips,
        initial=done,
        unit=" clips",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        disable=not hosts.is_leader(),
    )


def read_metrics(path: Path) -> list[dict[str, float]]:
    """The records of a metrics file, up to a line that a kill or a power cut has spoilt."""
    records = []
    with contextlib.suppress(FileNotFoundError, ValueError):
        for line in path.read_bytes().splitlines():
            records.append(json.loads(line))
    return records


class MetricsLog:
    """JSON lines and TensorBoard events.

    Both are written at once, since TensorBoard's background writer hangs on a full disk.
    """

    def __init__(self, path: Path):
        self._path = path
        self._events = path.with_name(f"events.out.tfevents.{time.time():.6f}.skeljax")

    def forget_after(self, step: int) -> None:
        kept = [record for record in read_metrics(self._path) if record["step"] <= step]
        files.write_bytes(self._path, "".join(json.dumps(r) + "\n" for r in kept).encode())
        self._add_event(file_version="brain.Event:2")
        self._add_event(step=step + 1, session_log={"status": "START"})

    def write(self, step: int, values: dict[str, float]) -> None:
        _append(self._path, f"{json.dumps({'step': step, **values})}\n".encode())
        scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
        self._add_event(step=step, summary={"value": scalars})

    def _add_event(self, **fields: Any) -> None:
        from tensorboardX.proto import event_pb2  # slow to import, and only training needs it
        from tensorboardX.record_writer import masked_crc32c

        event = event_pb2.Event(wall_time=time.time(), **fields).SerializeToString()
        parts = (struct.pack("<Q", len(event)), event)  # a TFRecord, each part with its checksum
        _append(self._events, b"".join(p + struct.pack("<I", masked_crc32c(p)) for p in parts))


def _append(path: Path, data: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise unwritable(path, error) from error
