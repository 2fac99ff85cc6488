"""Joins a dataset's clips into long recordings, and measures `predict --segments` on them.

python scripts/check_segments.py --model=runs/tefv_utd_mhad --source=Skeleton.zip

Each group of the split (a subject, say) gives one recording: its clips in a seeded random order,
with nothing between them. So "no action" is always wrong, and neighbours of one class are one
segment. Choose settings with --split=train.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import skeljax
from skeljax import cli
from skeljax.core.clip import Clip, joined
from skeljax.data.arrays import clips_from_batch
from skeljax.data.dataset import Dataset
from skeljax.inference.model import Model
from skeljax.inference.windows import NO_ACTION
from skeljax.storage.workdir import WorkDirectory
from skeljax.training.evaluation import stored_dataset

OVERLAPS = (0.1, 0.25, 0.5)
FPS = 30
OPTIONS = {"window": int, "stride": int, "smoothing": int, "threshold": float}
# A small parent, since a child's peak starts from the size of the process that it was forked from.
_PEAK_OF_CHILD = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def recordings(dataset: Dataset, positions: np.ndarray) -> list[tuple[Clip, np.ndarray]]:
    """Each group's clips as one, with the class of every frame."""
    made = []
    for group in np.unique(dataset.groups[positions]):
        order = np.random.default_rng(0).permutation(positions[dataset.groups[positions] == group])
        batches = dataset.fetch(order[:, None])
        clips = [clips_from_batch(batch, dataset.shape.skeleton)[0] for batch in batches]
        labels = np.array(dataset.classes)[dataset.labels[order]]
        made.append((joined(clips), np.repeat(labels, [len(clip) for clip in clips])))
    return made


def stretches(labels: Sequence[str]) -> list[tuple[str, int, int]]:
    """The (label, start, end) of each run of one action."""
    found, start = [], 0
    for label, frames in itertools.groupby(labels):
        end = start + len(list(frames))
        found += [(label, start, end)] if label != NO_ACTION else []
        start = end
    return found


def matches(truth: Sequence[str], found: Sequence[str], overlap: float) -> tuple[int, int, int]:
    """Hits, found segments and true ones. A true segment is hit once, at that IoU or more."""
    true, guesses, hit = stretches(truth), stretches(found), set()
    for label, start, end in guesses:
        ious = [
            (min(end, last) - max(start, first))
            / (max(end, last) - min(start, first))
            * (name == label)
            for name, first, last in true
        ]
        if max(ious, default=0) >= overlap:
            hit.add(int(np.argmax(ious)))
    return len(hit), len(guesses), len(true)


def print_accuracy(model: Model, made: list[tuple[Clip, np.ndarray]], options: dict) -> None:
    pairs = []
    for clip, truth in made:
        found = [s.label for s in model.segments(clip, **options) for _ in range(s.start, s.end)]
        pairs.append((truth, np.array(found)))
    truth, found = np.concatenate(pairs, 1)
    print(f"{len(made)} recordings, {len(truth):,} frames")
    print(f"frame accuracy: {np.mean(truth == found):.1%}")
    print(f"frames called {NO_ACTION}: {np.mean(found == NO_ACTION):.1%}")
    for overlap in OVERLAPS:
        hits, guesses, true = np.sum([matches(*pair, overlap) for pair in pairs], 0)
        print(f"segment F1 at IoU {overlap}: {2 * hits / (guesses + true):.1%}")


def print_streaming(model: Model, clip: Clip, options: dict) -> None:
    stream = model.stream(**options)
    for _ in range(2):  # the first pass compiles
        live, began, used = [], time.perf_counter(), time.process_time()
        for frame in range(len(clip)):
            live += stream.push(clip.joints[:, frame], clip.confidence[:, frame])
        live += stream.finish()
        seconds, cpu = time.perf_counter() - began, time.process_time() - used
    both = zip(live, model.windows(clip, **options), strict=True)
    gap = max(abs(one.probabilities - other.probabilities).max() for one, other in both)
    print(f"streaming: {len(clip) / seconds:,.0f} frames/s ({len(clip) / cpu:,.0f} a CPU second)")
    print(f"largest difference from offline, in {len(live):,} windows: {gap:.1e}")


def print_memory(path: Path, clip: Clip, options: dict, minutes: int) -> None:
    """The peak resident memory of the command itself, on the recording repeated."""
    values = np.concatenate([clip.joints, clip.confidence[..., None]], -1)
    flags = [f"--{name}={value}" for name, value in options.items()]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "recording.npy"
        command = ["-m", "skeljax.predict", f"--model={path}", "--segments", *flags, str(file)]
        peaks = {}
        for length in (1, 1, minutes):  # the first may compile, which takes memory of its own
            np.save(file, values[:, np.arange(length * 60 * FPS) % len(clip)])
            launch = [sys.executable, "-c", _PEAK_OF_CHILD, sys.executable]
            peaks[length] = int(subprocess.check_output([*launch, *command]))
    for length, peak in peaks.items():
        mebibytes = peak / 2 ** (20 if sys.platform == "darwin" else 10)
        print(f"peak memory for {length} min at {FPS} frames/s: {mebibytes:,.0f} MiB")


def main(argv: cli.Arguments = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a work directory")
    cli.add_source(parser)
    parser.add_argument("--split", choices=("test", "train"), default="test")
    parser.add_argument("--minutes", type=int, default=60, help="for memory; 0 leaves that out")
    for name, kind in OPTIONS.items():
        parser.add_argument(f"--{name}", type=kind)
    arguments = parser.parse_args(argv)
    options = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}

    model = skeljax.load(arguments.model)
    dataset = stored_dataset(WorkDirectory(arguments.model), arguments.source)
    made = recordings(dataset, getattr(dataset, arguments.split))
    print(f"{dataset.name}, {arguments.split} clips: {model.stream(**options).sliding}")
    print_accuracy(model, made, options)
    print_streaming(model, made[0][0], options)
    if arguments.minutes:
        print_memory(arguments.model, made[0][0], options, arguments.minutes)


if __name__ == "__main__":
    cli.run(main)
