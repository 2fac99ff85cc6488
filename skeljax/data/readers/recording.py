"""What every estimator's format comes down to, and how that becomes consecutive clips."""

import dataclasses
import functools
import itertools
import re
import statistics
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from skeljax.core.clip import Clip
from skeljax.data.readers import layout, tracking
from skeljax.data.readers.bodies import by_most_energy
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, builtin_skeletons

PIECE_FRAMES = 1000
MAX_FRAMES = 100_000  # of a clip that is read whole, and of a jump in the frame numbers
MAX_PEOPLE = 100  # in one frame
_JITTER = 0.75  # steps: a frame that is less early or late than this is simply the next


class NobodyError(UserError):
    """A sound file in which nobody was found. A dataset keeps it as an empty clip."""

    def __init__(self) -> None:
        super().__init__("holds no pose in any frame.")


class Detection(NamedTuple):
    """One body in one frame, or no pose to mark a frame in which nobody was found."""

    frame: float  # whole, unless it was worked out from a time
    pose: Float[np.ndarray, "V C+1"] | None = None  # confidence last, NaN if there is none
    identity: Hashable = None


class Detections(NamedTuple):
    """Many detections as arrays, which is how long files are read quickly."""

    listed: Float[np.ndarray, " F"]  # the frames that they cover, those of nobody too
    frames: Float[np.ndarray, " N"]
    poses: Float[np.ndarray, "N V C+1"]
    identities: Shaped[np.ndarray, " N"]  # text, which is "" for an untracked body

    @classmethod
    def of(
        cls, frames: np.ndarray, poses: np.ndarray, identities: Sequence[str] | np.ndarray
    ) -> "Detections":
        """From [T, M, V, C+1], with M identities, or with [T, M]."""
        each = np.repeat(frames, poses.shape[1])
        named = np.broadcast_to(identities, poses.shape[:2]).ravel()
        return cls(frames, each, poses.reshape(-1, *poses.shape[2:]), named)

    def take(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(self.listed, self.frames[rows], self.poses[rows], self.identities[rows])

    def seen(self) -> "Detections":
        """Without the poses in which no joint has a position."""
        # The maximum of a joint that lacks a coordinate is NaN, which fails the comparison.
        reach = functools.reduce(np.maximum, np.moveaxis(abs(self.poses[..., :-1]), -1, 0))
        return self.take((reach > 0).any(1))


@dataclasses.dataclass(frozen=True)
class Recording:
    detections: Iterable[Detection] | Iterable[Detections]  # in order of frame
    names: Sequence[str] = ()  # of the joints, if the file gives them
    written: Sequence[str] = ()  # otherwise, the built-in skeletons that the format can hold
    one_body: bool = False
    up: tuple[str, str] = ("-y", "")  # in 2-D and in 3-D, as in `Clip`; an image has y down
    step: float = 0  # between frame numbers; 0 leaves it to be measured
    fps: float = 0
    skeleton: Skeleton | None = None  # if the reader has put the joints in its order already
    tree: Skeleton | None = None  # the bones that the file gives its named joints
    piece: int = 0  # frames in each clip, if not `PIECE_FRAMES`; a live source wants few
    estimator: str = ""  # as in `Clip`

    def batches(self) -> Iterator[Detections]:
        detections: Iterator[Any] = iter(self.detections)
        if (first := next(detections, None)) is None:
            return iter(())
        detections = itertools.chain([first], detections)
        size = self.piece or PIECE_FRAMES
        return detections if isinstance(first, Detections) else _batched(detections, size)

    def individuals(self) -> list[str]:
        """The file's own names or ids of its bodies, in the order in which they first come."""
        named = (batch.seen().identities.tolist() for batch in self.batches())
        return [name for name in dict.fromkeys(itertools.chain.from_iterable(named)) if name]


def pieces(
    recording: Recording,
    reading: Reading,
    expected: Skeleton | None,
    individuals: Sequence[str] = (),
) -> Iterator[Clip]:
    """Clips of `PIECE_FRAMES` frames, the last one shorter, in which a body keeps its slot.

    With `individuals`, the bodies of those names have the slots, in that order.
    """
    batches, size = recording.batches(), recording.piece or PIECE_FRAMES
    opening = _opening(batches, size)
    poses = opening.poses[:PIECE_FRAMES]
    skeleton, order = _layout(recording, poses, reading, expected)
    # Some estimators have a confidence column and never fill it in, and MediaPipe's hands do not.
    scores = poses[:, order, -1] > 0
    scored, unscored = scores.any(), np.isin(skeleton.joints, builtin_skeletons()["hands42"].joints)
    unscored = unscored & ~scores[:, unscored].any() | ~scored
    slots = 1 if recording.one_body else reading.slots
    start: float = round(opening.listed[0])
    step = recording.step or _stride(opening)
    is_mediapipe = skeleton.name in ("mediapipe33", "holistic75")
    up = "-y" if is_mediapipe else recording.up[poses.shape[2] - 3]
    last = np.zeros((slots, len(skeleton), poses.shape[2]), np.float32)
    for length, found in _timed(itertools.chain([opening], batches), start, step, size):
        found = found._replace(poses=found.poses[:, order])
        confidence = found.poses[..., -1]
        confidence[np.isnan(confidence) | unscored] = 1
        if individuals:
            bodies = _named_bodies(found, length, individuals)
        else:
            bodies = _bodies(found, length, slots, reading.bodies)
            if slots > 1 and reading.bodies != "first":
                bodies = _in_slots_of(last, bodies)
        own = bodies[..., -1] if scored else None
        stated = up, recording.fps, start, step, recording.estimator
        yield Clip(bodies[..., :-1], skeleton, own, *stated)
        start += length * step


def spacing(numbers: np.ndarray) -> float:
    """The mean distance from one frame to the next, where some frames may be missing."""
    steps = np.diff(np.unique(numbers))
    if not len(steps):
        return 1
    frames = np.floor(steps / np.quantile(steps, 0.5, method="lower") + 0.49)
    return float(steps.sum() / np.maximum(frames, 1).sum())


def frame_numbers(names: Sequence[str]) -> list[int]:
    """The one number in which the names of a recording's frames differ."""
    first = re.split(r"(\d{1,18})", names[0].casefold())
    varying, fields = set(), []
    for name in names:
        parts = re.split(r"(\d{1,18})", name.casefold())
        varying |= {place for place, part in enumerate(parts[: len(first)]) if part != first[place]}
        if len(parts) != len(first) or len(varying) > 1 or any(p % 2 == 0 for p in varying):
            raise UserError(
                f"{names[0]:.80} and {name:.80} are not named as frames of one recording, which "
                "differ in one number. Keep each recording by itself."
            )
        fields.append(parts[min(varying)] if varying else None)
    return [int(field or first[min(varying)]) if varying else 0 for field in fields]


def _layout(
    recording: Recording, poses: np.ndarray, reading: Reading, expected: Skeleton | None
) -> tuple[Skeleton, list[int] | slice]:
    """The skeleton, and where its joints are in a pose."""
    names, count = recording.names, poses.shape[1]
    if recording.skeleton:
        return recording.skeleton, slice(None)
    if not names:
        written = layout.plausible(recording.written, poses[..., :-1])
        return layout.by_count(count, reading, expected, written), slice(None)
    if len(names) != count:
        raise UserError(f"names {len(names)} joints, but a pose has {count}.")
    return layout.by_name(names, reading, expected, recording.tree)


def _batched(detections: Iterator[Detection], size: int) -> Iterator[Detections]:
    """The shape of most of the first poses is the one that all must have."""
    shape: tuple[int, ...] = ()
    listed: list[float] = []
    while some := list(itertools.islice(detections, size)):
        listed += [each.frame for each in some]
        found = [(frame, pose, who) for frame, pose, who in some if pose is not None]
        if not shape and not found:
            continue
        shape = shape or statistics.mode(pose.shape for _, pose, _ in found)
        for frame, pose, _ in found:
            if pose.shape != shape and (abs(pose[:, :-1]) > 0).any():
                raise UserError(
                    f"frame {round(frame)} has a pose of {len(pose)} joints in "
                    f"{pose.shape[1] - 1}-D, among poses of {shape[0]} in {shape[1] - 1}-D."
                )
        found = [each for each in found if each[1].shape == shape]
        yield Detections(
            np.array(listed, float),
            np.array([frame for frame, _, _ in found], float),
            np.array([pose for _, pose, _ in found]).reshape(-1, *shape),
            np.array([_name(who) for _, _, who in found], str),
        )
        listed = []


def _name(identity: Hashable) -> str:
    return "" if identity is None else str(identity).removesuffix(".0")


def _joined(batches: Sequence[Detections]) -> Detections:
    return Detections(*map(np.concatenate, zip(*batches, strict=True)))


def _opening(batches: Iterator[Detections], size: int) -> Detections:
    """Enough of a recording's start to tell its layout and frame rate."""
    opening, poses = [], 0
    while poses < size and (batch := next(batches, None)):
        opening.append(batch.seen())
        poses += len(opening[-1].poses)
    if not poses:
        raise NobodyError
    return _joined(opening)


def _stride(opening: Detections) -> float:
    """5 for the frames 0, 5, 15, 20, and 2.5 for 0, 2, 5, 7, 10."""
    last = opening.frames[PIECE_FRAMES - 1 :].min(initial=np.inf)
    jumps = np.diff(opening.listed[opening.listed <= last])
    steps = jumps[(jumps > 0) & (jumps <= MAX_FRAMES)]
    least = steps.min() if len(steps) else 1
    return spacing(np.cumsum([0, *steps])) if (steps % least).any() else int(least)


def _timed(
    batches: Iterator[Detections], start: float, step: float, size: int
) -> Iterator[tuple[int, Detections]]:
    """Each piece's length and poses, with frames counted from its start."""
    held: list[Detections] = []
    before = time = place = 0
    previous = None
    for batch in batches:
        previous = batch.listed[0] if previous is None else previous
        frames = np.append(previous, batch.listed)
        frames = frames[np.diff(frames, prepend=-np.inf) > 0]
        if (jumps := np.flatnonzero(np.diff(frames) > MAX_FRAMES)).size:
            first, second = frames[jumps[0] : jumps[0] + 2].round()
            raise UserError(
                f"jumps from frame {first:.0f} to {second:.0f}; the limit is {MAX_FRAMES:,} frames."
            )
        places = np.append(place, _places((frames[1:] - start) / step, time))
        previous, place, time = frames[-1], places[-1], max(time, int(places.max()))
        own = places[np.searchsorted(frames, batch.frames)]
        if np.any(own[MAX_PEOPLE:] == own[:-MAX_PEOPLE], where=own[MAX_PEOPLE:] >= 0):
            crowded = batch.frames[own == statistics.mode(own[own >= 0].tolist())][0]
            raise UserError(f"frame {crowded:.0f} has more than {MAX_PEOPLE} people, the limit.")
        found = batch._replace(listed=frames[:0], frames=own)
        held.append(found if (own >= 0).all() else found.take(own >= 0))
        if time >= before + size:
            rest = _joined(held)
            while time >= before + size:
                end = np.searchsorted(rest.frames, before + size)
                piece, rest = rest.take(slice(end)), rest.take(slice(end, None))
                yield size, piece._replace(frames=piece.frames - before)
                before += size
            held = [rest]
    rest = _joined(held)
    yield time - before + 1, rest._replace(frames=rest.frames - before)


def _places(steps: np.ndarray, time: int) -> np.ndarray:
    """Where frames go that are so many steps from the start, after the one that went to `time`.

    Frames stay within a step of their own numbers: skipped ones are empty, and those that come
    faster than the steps are left out, as -1.
    """
    if (steps == steps.round()).all() and (steps > time).all():
        return steps.astype(int)
    places = []
    for own in steps.tolist():
        ahead = own - time
        early = ahead < 1 - _JITTER
        time += 0 if early else 1 if ahead < 1 + _JITTER else round(ahead)
        places.append(-1 if early else time)
    return np.array(places, int)


def _bodies(found: Detections, length: int, slots: int, choice: str) -> np.ndarray:
    """[slots, T, V, C+1]. Identities count only if all have one, and no frame has one twice."""
    alone = np.diff(found.frames).all()
    _, time, poses, identities = found if alone else found.seen()
    if alone or choice == "first":
        slot = np.arange(len(time)) - np.searchsorted(time, time)
        return _in_slots(poses, time, np.where(slot < slots, slot, -1), slots, length)
    tracked = len(set(zip(time.tolist(), identities.tolist(), strict=True))) == len(time)
    known = identities if tracked and (identities != "").all() else None
    places = max(slots, 4) if choice == "energy" else slots
    chosen = tracking.arrange(poses, time, length, places, known)
    if len(chosen) > slots:
        chosen = chosen[np.sort(by_most_energy(chosen[..., :-1], slots))]
    return np.pad(chosen, [(0, slots - len(chosen)), (0, 0), (0, 0), (0, 0)])


def _named_bodies(found: Detections, length: int, names: Sequence[str]) -> np.ndarray:
    _, time, poses, identities = found.seen()
    slots = {name: slot for slot, name in enumerate(names)}
    slot = np.array([slots.get(name, -1) for name in identities.tolist()], int)
    return _in_slots(poses, time, slot, len(names), length)


def _in_slots(
    poses: np.ndarray, time: np.ndarray, slot: np.ndarray, slots: int, length: int
) -> np.ndarray:
    """A pose whose slot is -1 is left out."""
    if slots == 1 and len(time) == length and not slot.any():
        return tracking.without_unseen(poses)[None]
    bodies = np.zeros((slots + 1, length, *poses.shape[1:]), np.float32)
    bodies[slot, time] = tracking.without_unseen(poses)
    return bodies[:-1]


def _in_slots_of(last: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """Orders a piece's bodies to go on from each slot's last pose, which it brings up to date."""
    slots = np.arange(len(bodies))
    present = bodies[..., -1].max(-1) > 0
    first = bodies[slots, present.argmax(1)]
    final = bodies[slots, -1 - present[:, ::-1].argmax(1)]
    order = tracking.continuing(last, first)
    seen = present.any(1)[order]
    last[seen] = final[order][seen]
    return bodies[order]
