"""Mends the flaws that pose data has. Every clip passes through here before it is thinned."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import conventions
from skeljax.data.catalogue import Repaired
from skeljax.data.flaws import Flaws, find_flaws
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton
from skeljax.skeleton.parts import part_of

PADDING = "empty frames at the ends"
FALSE_PEOPLE = "sightings of false people"
PLACEHOLDERS = "placeholder joints"
STRAY = "stray joints"
DOUBTFUL = "misplaced joints of low confidence"
KINDS = (PADDING, FALSE_PEOPLE, PLACEHOLDERS, STRAY, DOUBTFUL)
IMAGE_DEPTH = "MediaPipe's image z was left out, since it is not in the units of x and y."


def repair(
    clip: Clip, keep_hidden: bool = False, in_place: bool = False
) -> tuple[Clip, dict[str, int]]:
    """The clip without its flaws, and how many there were of each kind that it had.

    A wrong joint becomes unseen, a false person loses their slot, and empty frames at either end
    are cut off. A clip without flaws is given back as it is. With `keep_hidden`, so is a joint
    that has a position and a confidence of 0. With `in_place`, every slot and frame stays.
    """
    if not clip.joints.any():
        return clip, {}
    flaws = _flaws(clip, keep_hidden)
    counts = {
        FALSE_PEOPLE: flaws.false_people.any(2).sum(),
        PLACEHOLDERS: flaws.placeholders.sum(),
        STRAY: flaws.stray.sum(),
        DOUBTFUL: flaws.doubtful.sum(),
    }
    if any(counts.values()):
        wrong = flaws.all
        clip = dataclasses.replace(clip, joints=np.where(wrong[..., None], 0, clip.joints))
        emptied = wrong.any((1, 2)) & ~clip.joints.any((1, 2, 3))
        clip = clip if in_place or emptied.all() else clip.take(~emptied)
    shown = np.flatnonzero(clip.joints.any((0, 2, 3)))
    if shown.size and not in_place and (padding := len(clip) - (shown[-1] + 1 - shown[0])):
        clip, counts[PADDING] = clip.take(frames=slice(shown[0], shown[-1] + 1)), padding
    return clip, {kind: int(counts[kind]) for kind in KINDS if counts.get(kind)}


def real_bodies(clip: Clip) -> np.ndarray:
    """The slots in which somebody is left after repair."""
    return np.flatnonzero((clip.joints.any(-1) & ~_flaws(clip).all).any((1, 2)))


def _flaws(clip: Clip, keep_hidden: bool = False) -> Flaws:
    with np.errstate(over="ignore", invalid="ignore"):
        return find_flaws(clip.joints, clip.confidence, clip.skeleton, keep_hidden)


def clean(read: Clip | Repaired, reading: Reading, in_place: bool = False) -> Repaired:
    """A clip as a dataset keeps it: repaired, and with the axes that the settings ask for."""
    clip, phrases = read if isinstance(read, Repaired) else (read, ())
    phrases = list(phrases)
    flat = reading.dimensions == 2 or (reading.repair and not reading.dimensions)
    if flat and not reading.axes and conventions.has_image_depth(clip):
        clip = conventions.without_depth(clip)
        phrases.append(IMAGE_DEPTH)
    clip = cut(clip, reading)
    if reading.repair:
        clip, counts = repair(clip, in_place=in_place)
        phrases += [f"{kind}: {count}" for kind, count in counts.items()]
    matrix, up = conventions.stated_axes(clip, reading)
    return Repaired(conventions.transformed(clip, reading.scale * matrix, up), phrases)


def cut(clip: Clip, reading: Reading) -> Clip:
    """The clip with only the joints that the settings keep."""
    if not reading.joints or not clip.joints.any():
        return clip
    return clip.on(part_of(clip.skeleton, reading.joints))


def nobody(skeleton: Skeleton, dimensions: int) -> Clip:
    """What a dataset keeps of a clip in which nobody was found."""
    return Clip(np.zeros((1, 1, len(skeleton), dimensions)), skeleton)


def listed(counts: dict[str, int]) -> str:
    """Counts of repairs in words."""
    return ", ".join(f"{kind} ({counts[kind]:,})" for kind in KINDS if kind in counts)


def counted(phrases: Sequence[str]) -> tuple[dict[str, int], list[str]]:
    """The counts of repairs among the phrases that `clean` gave, and its other notes."""
    parts = (phrase.rpartition(": ") for phrase in phrases)
    counts = {kind: int(count) for kind, _, count in parts if kind in KINDS}
    return counts, [phrase for phrase in phrases if phrase == IMAGE_DEPTH]


def summary(repairs: Iterable[Sequence[str]]) -> list[str]:
    """The notes of a dataset, from the phrases that `clean` gave for each of its clips."""
    clips = [counted(phrases) for phrases in repairs]
    totals = sum((collections.Counter(counts) for counts, _ in clips), collections.Counter())
    mended = sum(bool(counts) for counts, _ in clips)
    note = f"Repair changed {mended:,} of {len(clips):,} clips. It removed {listed(totals)}."
    return [note] * bool(mended) + sorted({other for _, others in clips for other in others})
