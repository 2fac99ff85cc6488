"""What `check` reports: how a source or some files were understood, with clips to draw."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import cleaning, conventions
from skeljax.data.appearance import torso
from skeljax.data.arrays import clips_from_batch
from skeljax.data.catalogue import Catalogue, Repaired
from skeljax.data.dataset import Dataset
from skeljax.data.datasets import custom
from skeljax.data.opening import open_for
from skeljax.data.readers import columns, formats, read_clip
from skeljax.data.untrimmed.dataset import Recordings
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.settings.recipe import Recipe
from skeljax.skeleton import Skeleton

SAMPLE = 400  # clips in which joints are counted
READ_AGAIN = 40  # clips whose frame rates are looked up
EXAMPLES = 12  # unless there are more classes
MOST_EXAMPLES = 60


class Example(NamedTuple):
    label: str
    name: str
    clip: Clip


class Inspection(NamedTuple):
    facts: dict[str, list[str]]  # lines, by topic
    examples: list[Example]


def of_source(recipe: Recipe, source: Path | None) -> Inspection:
    """The dataset as training would have it, which is prepared on the way."""
    dataset = open_for(recipe, source)
    clips = _fetched(dataset, _spread(np.flatnonzero(dataset.bodies), SAMPLE))
    rates: list[float] = []
    paths: list[Path] = []
    unit = dataset.unit
    if isinstance(dataset, Recordings):
        facts = {"Recordings": [_lengths([track.frames for track in dataset.tracks])]}
        rates = [track.rate for track in dataset.tracks]
    else:
        facts = {"Clips": [_lengths(dataset.lengths)] if dataset.lengths is not None else []}
        if recipe.dataset == "custom":
            rates, paths = _stated(custom.catalogue(source, recipe.reading, 1))
    facts |= {"Classes": _classes(dataset), "Columns": _columns(paths, recipe.reading)}
    facts |= _poses(clips, dataset.bodies, rates, unit)
    facts["Split"] = [f"{len(dataset.train):,} training and {len(dataset.test):,} test {unit}"]
    facts["Notes"] = list(dataset.notes)
    shown = _examples(dataset)
    examples = [
        Example(_names(dataset)[dataset.labels[place]], str(dataset.ids[place]), clip)
        for place, clip in zip(shown, _fetched(dataset, shown), strict=True)
    ]
    return Inspection(facts, examples)


def of_files(paths: Sequence[Path], reading: Reading) -> Inspection:
    """Clips without labels, which must be alike as those of a dataset are."""
    clips: list[Clip] = []
    repairs = []
    for path in paths:
        read = read_clip(path, reading)
        with errors_at(path):
            clip, phrases = cleaning.clean(read, reading)
            if not clip.joints.any():
                raise UserError("nobody is seen in any frame.")
            if clips and _layout(clip) != _layout(clips[0]):
                raise UserError(f"has {_layout(clip)}, but {paths[0]} has {_layout(clips[0])}.")
        clips.append(clip)
        repairs.append(phrases)
    facts = {"Clips": [_lengths([len(clip) for clip in clips])]}
    facts["Columns"] = _columns(paths[:1], reading)
    bodies = [clip.joints.any((1, 2, 3)).sum() for clip in clips]
    facts |= _poses(clips, bodies, [clip.fps / clip.step for clip in clips], "clips")
    facts["Notes"] = cleaning.summary(repairs)
    examples = [Example("", str(path), clip) for path, clip in zip(paths, clips, strict=True)]
    return Inspection(facts, examples[:MOST_EXAMPLES])


def _stated(catalogue: Catalogue) -> tuple[list[float], list[Path]]:
    """Some clips' frame rates, which prepared data does not keep, and the first files."""
    read = (entry.read() for entry in _spread(catalogue.list_clips().entries, READ_AGAIN))
    clips = (each.clip if isinstance(each, Repaired) else each for each in read)
    rates = [clip.fps / clip.step for clip in clips if clip.joints.any()]
    return rates, [Path(file.path) for file in catalogue.files[:3]]


def _layout(clip: Clip) -> str:
    return f"{len(clip.skeleton)} joints ({clip.skeleton.name}) in {clip.joints.shape[-1]}-D"


def _spread(items: Sequence | np.ndarray, most: int) -> list:
    """At most so many, from all over."""
    return list(items[:: -(-len(items) // most)])


def _fetched(dataset: Dataset, places: list[int]) -> list[Clip]:
    batches = dataset.fetch(np.array_split(np.array(places), -(-len(places) // 32)))
    clips = (clip for batch in batches for clip in clips_from_batch(batch, dataset.shape.skeleton))
    return [dataclasses.replace(clip, up=dataset.up) for clip in clips]


def _examples(dataset: Dataset) -> list[int]:
    """Training clips of every class, or of as many as fit."""
    shown = dataset.train[dataset.bodies[dataset.train] > 0]
    labels = _spread(np.unique(dataset.labels[shown]), MOST_EXAMPLES)
    each = max(EXAMPLES // len(labels), 1)
    own = (shown[dataset.labels[shown] == label] for label in labels)
    return [place for places in own for place in _spread(places, each)]


def _lengths(lengths: Sequence[int] | np.ndarray) -> str:
    count = len(lengths)
    low, middle, high = np.quantile(lengths, [0, 0.5, 1], method="nearest")
    if low == high:
        return f"{count:,}, of {low:,} frames"
    return f"{count:,}, of {low:,} to {high:,} frames, and typically {middle:,}"


def _names(dataset: Dataset) -> tuple[str, ...]:
    """In recordings, the label after the last class is that of no action."""
    return dataset.classes + ("(no action)",) * isinstance(dataset, Recordings)


def _classes(dataset: Dataset) -> list[str]:
    train, test = (
        np.bincount(dataset.labels[side], minlength=len(_names(dataset)))
        for side in (dataset.train, dataset.test)
    )
    lines = [
        f"{name}: {a:,} + {b:,}" for name, a, b in zip(_names(dataset), train, test, strict=True)
    ]
    more = [f"and {len(lines) - MOST_EXAMPLES:,} more"] * (len(lines) > MOST_EXAMPLES)
    return [
        f"{len(dataset.classes):,}, with their training + test {dataset.unit}",
        *lines[:MOST_EXAMPLES],
        *more,
    ]


def _columns(paths: Iterable[Path], reading: Reading) -> list[str]:
    """What became of the columns of the first table of poses."""
    for path in paths:
        with contextlib.suppress(UserError):  # It is an index.
            if not (poses := formats.table_at(path, reading)):
                continue
            header, table = poses.table.header, poses.table
            roles = dict(zip(("frames", "times", "images"), poses.clocks, strict=False))
            roles |= {
                "people": table.column(*columns.PERSON),
                "classes": table.column(*columns.LABEL),
            }
            found = [f"{role} in {header[n]!r}" for role, n in roles.items() if n is not None]
            rows = "a joint"
            if columns.is_wide(header):
                chosen, rows = poses.columns.select(reading, None), "a pose"
                found.append(f"joints in {len(chosen.columns):,} of {len(header):,} columns")
            return [f"{path.name} has a row for {rows}, with {', '.join(found)}"]
    return []


def _poses(
    clips: Sequence[Clip], bodies: Sequence[int] | np.ndarray, rates: Sequence[float], unit: str
) -> dict[str, list[str]]:
    """`clips` may be a sample of those whose `bodies` are counted."""
    people = sorted(collections.Counter(map(int, bodies)).items())
    shares = [f"{count or 'nobody'} in {n:,} of {len(bodies):,} {unit}" for count, n in people]
    return {
        "Skeleton": [_skeleton(clips[0].skeleton)],
        "Axes": _axes(clips),
        "Frame rate": [_rates(rates)],
        "People": shares,
        "Lost joints": [_lost(clips)],
    }


def _skeleton(skeleton: Skeleton) -> str:
    pairs = sum(joint < twin for joint, twin in enumerate(skeleton.mirror))
    twins = f"{pairs} left and right pairs" if pairs else "no sides that a flip would swap"
    centre = skeleton.joints[skeleton.centre]
    return f"{skeleton.name}: {len(skeleton)} joints around {centre}, {twins}"


def _axes(clips: Sequence[Clip]) -> list[str]:
    first = clips[0]
    points = np.concatenate(
        [clip.thinned(8).joints.reshape(-1, clip.joints.shape[-1]) for clip in clips]
    )
    points = points[points.any(1)] if points.any() else points
    ranges = [
        f"{axis} from {low:.4g} to {high:.4g}"
        for axis, low, high in zip("xyz", points.min(0), points.max(0), strict=False)
    ]
    scored = "with" if any(clip.confidence is not None for clip in clips) else "without"
    rises = [torso(clip.joints, clip.skeleton) for clip in clips]
    seen = collections.Counter(conventions.axis_name(rise) for rise in rises if rise.any())
    up = f"{first.up} is up" if first.up else "the files do not say which way is up"
    for axis, count in seen.most_common(1):
        up += f"; from hips to shoulders is {axis} in {count:,} of {seen.total():,}"
    return [f"{len(ranges)}-D, {scored} confidence: {', '.join(ranges)}", up]


def _rates(rates: Sequence[float]) -> str:
    if not (known := [float(f"{rate:.4g}") for rate in rates if rate]):
        return "not stated"
    span = f"{min(known):g}" + f" to {max(known):g}" * (min(known) < max(known))
    return f"{span} a second, stated by {len(known):,} of the {len(rates):,} looked at"


def _lost(clips: Sequence[Clip]) -> str:
    """Among the bodies that are there. A frame without anybody counts as one lost body."""
    lost, poses = np.zeros(len(clips[0].skeleton)), 0
    for clip in clips:
        seen = clip.joints.any(-1)
        bodies = np.maximum(seen.any(-1).sum(0), 1).sum()
        lost, poses = lost + bodies - seen.sum((0, 1)), poses + bodies
    shares, joints = lost / poses, clips[0].skeleton.joints
    worst = [
        f"{joints[n]} ({shares[n]:.0%})"
        for n in np.argsort(-shares, kind="stable")[:4]
        if shares[n] >= 0.01
    ]
    total = f"{shares.mean():.1%} in the {len(clips):,} looked at"
    return f"{total}; most often {', '.join(worst)}" if worst else total
