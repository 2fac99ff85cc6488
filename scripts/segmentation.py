"""Repeats the figures of docs/segmentation.md.

python scripts/segmentation.py precog --source=precog.zip    # accuracy, also with actions reordered
python scripts/segmentation.py utd --source=Skeleton.zip     # accuracy on generated recordings
python scripts/segmentation.py cost                          # speed and memory, after `precog`

Finished models under --workdir are used again.
"""

import argparse
import csv
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import utd_recordings

import skeljax
from skeljax import cli
from skeljax.core import events, tables
from skeljax.core.events import Event, Timeline
from skeljax.data.untrimmed.store import Store, Track
from skeljax.inference.model import Model
from skeljax.storage.workdir import WorkDirectory
from skeljax.training.evaluation import stored_dataset
from skeljax.training.segment_results import MEASURES, Timelines

FPS = 30
AS_KINECT = ("--config.reading.skeleton=kinect20", f"--config.reading.fps={FPS}")
# A small parent, since a child's peak starts from the size of the process that it was forked from.
_MEASURED = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


def run(title: str, command: str, *options: object) -> None:
    """Runs one of our commands, and prints its time and its peak memory."""
    launch = [sys.executable, "-c", _MEASURED, sys.executable, "-m", f"skeljax.{command}"]
    wall, cpu, peak = map(float, subprocess.check_output([*launch, *map(str, options)]).split())
    print(f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU, {peak:,.0f} MiB", flush=True)


def reordered(model: Model, store: Store, track: Track, rng: np.random.Generator) -> Timeline:
    """A recording in which each action, with the pause before it, has a random place."""
    *pieces, last = np.split(np.arange(track.frames), [event.end for event in track.events])
    order = np.concatenate([*(pieces[index] for index in rng.permutation(len(pieces))), last])
    truth = events.as_mask(track.events, track.frames, len(store.classes))[order]
    clip = store.read(track, 0, track.frames).take(frames=order)
    found = [
        Event(each.start, each.end, store.classes.index(each.label))
        for each in (model.segments(clip.joints) if track.bodies else ())
        if each.probability
    ]
    return Timeline(track.id, track.frames, events.from_mask(truth), found)


def accuracy(workdir: Path, dataset: str, seeds: Sequence[str], *options: str) -> None:
    rows: dict[str, list[list[float]]] = {}
    for seed in seeds:
        folder = WorkDirectory(workdir / f"seed{seed}")
        config = f"--config=configs/segment.py:{dataset}", f"--config.seed={seed}"
        run(f"training, seed {seed}", "train", *config, f"--workdir={folder.path}", *options)
        _, classes, timelines = Timelines.load(folder.run("gcn").path)
        versions = {"as recorded": timelines}
        if dataset == "precog":
            data, model = stored_dataset(folder), skeljax.load(folder.path)
            tracks, rng = data.side("test"), np.random.default_rng(0)
            versions["reordered"] = [reordered(model, data.store, each, rng) for each in tracks]
            for name, lines in list(versions.items()):
                shown = [line for line, track in zip(lines, tracks, strict=True) if track.bodies]
                versions[f"{name}, the {len(shown)} that show somebody"] = shown
        for name, lines in versions.items():
            scores = events.metrics(lines, classes)
            rows.setdefault(name, []).append([100 * scores[key] for key in MEASURES])
    cells = [
        [name, *(f"{each.mean():.1f} ({each.min():.1f} to {each.max():.1f})" for each in columns)]
        for name, values in rows.items()
        for columns in [np.transpose(values)]
    ]
    print(tables.aligned([["mean (range) of the seeds", *MEASURES.values()], *cells]))


def write_long(folder: Path, store: Store, minutes: int) -> np.ndarray:
    """PRECOG's recordings end to end, over and over, as an array, a table and an index."""
    tracks, frames = [track for track in store.tracks if track.bodies], minutes * 60 * FPS
    poses = np.concatenate([store.read(track, 0, track.frames).joints[0] for track in tracks])
    truth = np.concatenate([events.as_mask(t.events, t.frames, len(store.classes)) for t in tracks])
    poses, truth = (each[np.arange(frames) % len(each)] for each in (poses, truth))
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "poses.npy", poses)
    header = ",".join(f"{joint}_{axis}" for joint in store.shape.skeleton.joints for axis in "xyz")
    np.savetxt(
        folder / "poses.csv", poses.reshape(frames, -1), "%.5f", ",", header=header, comments=""
    )
    rows = [
        ("poses.npy", store.classes[c], start, end) for start, end, c in events.from_mask(truth)
    ]
    with (folder / "index.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "label", "start", "end"), *rows])
    return poses


def cost(workdir: Path, model: Path, parts: Sequence[str]) -> None:
    store = stored_dataset(WorkDirectory(model)).store
    for minutes in (6, 60):
        poses = write_long(folder := workdir / f"{minutes}_minutes", store, minutes)
        for file in ("poses.npy", "poses.csv") * ("prediction" in parts):
            options = f"--model={model}", "--segments", folder / file
            run(f"predicting {minutes} minutes from {file}", "predict", *options)
        if "training" in parts:
            config = "--config=configs/segment.py:custom", "--config.schedule.epochs=1", *AS_KINECT
            places = f"--source={folder / 'index.csv'}", f"--workdir={folder / 'work'}"
            run(f"preparing and training one epoch of {minutes} minutes", "train", *config, *places)
    if "streaming" in parts:
        loaded, poses = skeljax.load(model), poses[: 120 * FPS]
        stream = loaded.stream()
        live = [frame for pose in poses for frame in stream.push(pose)] + stream.finish()
        pairs = list(zip(live, loaded.windows(poses), strict=True))
        gap = max(abs(one.probabilities - other.probabilities).max() for one, other in pairs)
        print(
            f"streaming {len(live):,} frames: a delay of {stream.delay}, scores within {gap:.1e} "
            f"of offline, and {sum(a.label != b.label for a, b in pairs)} other labels"
        )


def main(argv: cli.Arguments = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("precog", "utd", "cost"))
    cli.add_source(parser)
    parser.add_argument("--workdir", type=Path, default=Path("runs/segmentation"))
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--parts", default="prediction,training,streaming", help="of `cost`")
    arguments = parser.parse_args(argv)
    folder, seeds = arguments.workdir / arguments.what, arguments.seeds.split(",")
    if arguments.what == "precog":
        accuracy(
            folder, "precog", seeds, *[f"--source={arguments.source}"] * bool(arguments.source)
        )
    elif arguments.what == "utd":
        utd_recordings.write(arguments.source, folder / "recordings")
        accuracy(folder, "custom", seeds, f"--source={folder / 'recordings'}", *AS_KINECT)
    else:
        model = arguments.workdir / "precog" / f"seed{seeds[0]}"
        cost(folder, model, arguments.parts.split(","))


if __name__ == "__main__":
    cli.run(main)
