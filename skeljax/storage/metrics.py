"""The metrics that a run keeps while it trains."""

import contextlib
import json
import struct
import time
from pathlib import Path
from typing import Any

from skeljax.core import files
from skeljax.storage.checkpoint import unwritable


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
