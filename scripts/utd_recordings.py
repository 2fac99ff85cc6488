"""Generates untrimmed recordings from UTD-MHAD's real clips, as files that `custom` reads.

python scripts/utd_recordings.py --source=Skeleton.zip --output=utd_recordings

Each subject's trial gives one recording, with its clips in a seeded random order and cut down to
their movement. Every third class stays unlabelled, at its own speed. The other 18 are replayed at
a length that is typical of the class, so that they last from 5 to 150 frames. The subject's resting
frames fill the pauses, until two thirds of all frames have no label. Odd subjects train.
"""

import argparse
import csv
import itertools
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from skeljax import cli
from skeljax.data.datasets import utd_mhad
from skeljax.settings import Reading

LABELLED = [label for label in range(len(utd_mhad.CLASSES)) if label % 3 != 2]
SHORTEST, LONGEST, SPREAD = 5, 150, 1.3  # An action's length is within a factor of its class's.
_LENGTHS = np.geomspace(SHORTEST * SPREAD, LONGEST / SPREAD, len(LABELLED))
TYPICAL = dict(zip(LABELLED, np.random.default_rng(0).permutation(_LENGTHS), strict=True))


def played(poses: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return make_interp_spline(np.arange(len(poses)), poses, k=1)(moments)


def movement(poses: np.ndarray) -> tuple[int, int]:
    """The frames that hold the middle 96 % of a clip's squared speed."""
    energy = np.cumsum(np.square(np.diff(poses, axis=0)).sum((1, 2)))
    start, end = np.searchsorted(energy, np.array([0.02, 0.98]) * energy[-1])
    return max(start, 1), end + 2


def pause(before: np.ndarray, rest: np.ndarray, frames: int) -> np.ndarray:
    """Resting frames played to and fro, which lead from the pose before to the last of them."""
    turns = len(rest) - 1
    poses = played(rest, abs(np.arange(1 - frames, 1) % (2 * turns) - turns))
    return poses + np.linspace(1, 0, frames + 1)[1:, None, None] ** 2 * (before - poses[0])


def recording(clips: dict[int, np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, list]:
    """The poses [T, V, 3], and each labelled action's class, start and end."""
    moves = []
    for label in rng.permutation(list(clips)):
        start, end = movement(clips[label])
        move = clips[label][start:end]
        if label in TYPICAL:
            frames = round(TYPICAL[label] * SPREAD ** rng.uniform(-1, 1))
            move = played(move, np.linspace(0, len(move) - 1, frames))
        moves.append((label, clips[label][: start + 1], move))
    idle = sum(len(move) * (2 if label in TYPICAL else -1) for label, _, move in moves)
    pauses = 4 + rng.multinomial(idle - 4 * len(moves), rng.dirichlet([2] * len(moves)))
    parts, events = [moves[0][1][:1]], []
    for (label, rest, move), frames in zip(moves, pauses, strict=True):
        parts += [pause(parts[-1][-1], rest, frames), move]
        end = sum(map(len, parts))
        events += [(utd_mhad.CLASSES[label], end - len(move), end)] * (label in TYPICAL)
    return np.concatenate(parts, dtype=np.float32), events


def write(source: Path | None, output: Path) -> None:
    entries = utd_mhad.catalogue(source, Reading(), 1).list_clips().entries
    output.mkdir(parents=True, exist_ok=True)
    rows = [("file", "label", "start", "end", "subject", "split")]

    def take(entry) -> str:
        return entry.id.split("_", 1)[1]

    for seed, (name, own) in enumerate(itertools.groupby(sorted(entries, key=take), take)):
        own = list(own)
        clips = {entry.label: entry.read().joints[0] for entry in own}
        poses, events = recording(clips, np.random.default_rng(seed))
        np.save(output / f"{name}.npy", poses)
        rows += [(f"{name}.npy", *event, own[0].group, own[0].side) for event in events]
    with (output / "index.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def main(argv: cli.Arguments = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cli.add_source(parser)
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args(argv)
    write(arguments.source, arguments.output)


if __name__ == "__main__":
    cli.run(main)
