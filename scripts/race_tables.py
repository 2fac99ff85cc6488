"""Times the reading of generated tables of a million rows against pandas and Arrow.

python scripts/race_tables.py [--rows=1000000] [--repeats=3]

Each reader runs in a fresh process, on one thread, and its imports are not timed. skeljax goes all
the way to clips, and the libraries only to a table. It needs pandas, which the extra `test` brings.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from skeljax.core.tables import aligned
from skeljax.data.readers import read_chunks
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

READERS = ("skeljax", "pandas", "arrow")
_DISTINCT = 3300  # rows of generated values, which then repeat


def write_table(path: Path, kind: str, rows: int) -> None:
    """A wide table has a row for each frame of 17 joints, and a long one for each of 33 joints."""
    rng = np.random.default_rng(0)
    if kind == "wide":
        joints = load_skeleton("coco17").joints
        header = ["frame", *(f"{joint}_{axis}" for joint in joints for axis in ("x", "y", "score"))]
        values = rng.random((_DISTINCT, 17, 3)) * (1920, 1080, 1)
    else:
        header = ["frame", "landmark", "x", "y", "z", "visibility"]
        values = rng.random((_DISTINCT, 4))
    cells = [",".join(map(str, row.ravel())) for row in values.astype(np.float32)]
    with path.open("w") as file:
        print(",".join(header), file=file)
        for row in range(rows):
            key = row if kind == "wide" else f"{row // 33},{row % 33}"
            file.write(f"{key},{cells[row % _DISTINCT]}\n")


def measure(reader: str, path: Path) -> tuple[float, float]:
    """Seconds of processor time, and the megabytes by which the process's peak grew."""
    import pandas
    import pyarrow.compute
    import pyarrow.csv

    read = {
        "skeljax": lambda: sum(map(len, read_chunks(path, Reading()))),
        "pandas": lambda: pandas.read_csv(path),
        "arrow": lambda: pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False)),
    }[reader]
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    read()
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--rows", type=int, default=1_000_000)
    options.add_argument("--repeats", type=int, default=3, help="the best of so many counts")
    options.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = options.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure[0], Path(arguments.measure[1]))))
        return
    lines = [["table", "size", *READERS]]
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("wide", "long"):
            path = Path(folder, f"{kind}.csv")
            write_table(path, kind, arguments.rows)
            lines.append([kind, f"{path.stat().st_size / 2**20:.0f} MB"])
            for reader in READERS:
                command = [sys.executable, __file__, "--measure", reader, str(path)]
                runs = (subprocess.check_output(command) for _ in range(arguments.repeats))
                seconds, megabytes = min(map(json.loads, runs))
                lines[-1].append(f"{seconds:.2f} s, {megabytes:.0f} MB")
    print(aligned(lines))


if __name__ == "__main__":
    main()
