"""What a job shows while it runs, and the metrics that it keeps."""

import json
import sys
from pathlib import Path

from tqdm import tqdm

from skeljax import files, sharding


def say(message: str) -> None:
    if sharding.is_leader():
        tqdm.write(message, file=sys.stderr)


def progress_bar(name: str, clips: int, done: int = 0) -> tqdm:
    """Shows clips/s and the time left. A log file gets few updates."""
    return tqdm(
        desc=name,
        total=clips,
        initial=done,
        unit=" clips",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        disable=not sharding.is_leader(),
    )


def read_metrics(path: Path) -> list[dict[str, float]]:
    """The records of a metrics file, without a last line that was cut short."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


class MetricsLog:
    """Writes JSON lines and TensorBoard events. Records after a resumed step are forgotten."""

    def __init__(self, path: Path, step: int):
        self._path, self._events = path, None
        if sharding.is_leader():
            from tensorboardX import SummaryWriter  # slow to import, and only training needs it

            kept = [record for record in read_metrics(path) if record["step"] <= step]
            files.write_bytes(path, "".join(json.dumps(r) + "\n" for r in kept).encode())
            self._events = SummaryWriter(str(path.parent), purge_step=step + 1)

    def write(self, step: int, **values: float) -> None:
        if self._events is not None:
            with self._path.open("a") as file:
                file.write(json.dumps({"step": step, **values}) + "\n")
            for name, value in values.items():
                self._events.add_scalar(name, value, step)

    def close(self) -> None:
        if self._events is not None:
            self._events.close()
