"""Reads a user's labelled clips: whole files, spans of recordings, and runs of rows in a table."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from skeljax.core.clip import Clip
from skeljax.data import cleaning
from skeljax.data.datasets.labelled import Labelled
from skeljax.data.readers import formats, headers
from skeljax.data.readers.recording import NobodyError
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

_SAMPLED = 5  # files that decide which skeleton is the usual one


def whole_or_empty(pieces: Iterator[Clip]) -> Clip:
    """Consecutive clips as one. If nobody was found, it is given the other clips' layout later."""
    try:
        return formats.whole(pieces)
    except NobodyError:
        return cleaning.nobody(load_skeleton("coco17"), 2)


class ClipReader:
    """It goes only once through a file whose clips are asked for in order."""

    def __init__(
        self, clips: Sequence[Labelled], reading: Reading, expected: Skeleton | None
    ) -> None:
        self._reading, self._expected = reading, expected
        self._path: Path | None = None  # the file that is open
        self._table: headers.PoseTable
        self._first: Clip
        self._rest: Iterator[Clip]
        self._held: list[tuple[int, Clip]]  # (position, piece)
        self._usual = self._usual_layout(clips)

    def read(self, wanted: Labelled) -> Clip:
        clip = None
        try:
            clip = whole_or_empty(self.pieces(wanted))
        finally:
            if clip is None or not clip.joints.any():
                self._path = None  # The file may have been left anywhere.
        if not clip.joints.any():
            return clip
        dimensions, usual = clip.joints.shape[-1], self._usual
        if usual and usual != (clip.skeleton, dimensions):
            raise UserError(
                f"has {len(clip.skeleton)} joints ({clip.skeleton.name}) in {dimensions}-D, but "
                f"other clips have {len(usual[0])} ({usual[0].name}) in {usual[1]}-D."
            )
        return clip

    def _usual_layout(self, clips: Sequence[Labelled]) -> tuple[Skeleton, int] | None:
        """What most clips have, so that the odd one is the one refused even if it comes first."""
        firsts = list({clip.path: clip for clip in reversed(clips)}.values())[::-1]
        seen: collections.Counter[tuple[Skeleton, int]] = collections.Counter()
        for wanted in firsts[:: max(len(firsts) // _SAMPLED, 1)]:
            with contextlib.suppress(UserError):  # it is reported when its turn comes
                clip = next(self.pieces(wanted))
                seen[clip.skeleton, clip.joints.shape[-1]] += 1
        self._path = None
        return max(seen, key=seen.__getitem__, default=None)

    def pieces(self, wanted: Labelled, individuals: Sequence[str] = ()) -> Iterator[Clip]:
        """A clip in consecutive parts. `individuals` is as in `formats.chunks`, for no span."""
        reading, expected = self._reading, self._expected
        if wanted.lines:
            if wanted.path != self._path:
                self._table = headers.open_poses(wanted.path, reading, expected)
                self._path = wanted.path
            part = self._table.part(*wanted.lines)
            yield from formats.table_chunks(part, reading, expected, individuals)
        elif str(wanted.span):
            yield from self._span(wanted)
        else:
            yield from formats.chunks(wanted.path, reading, expected, individuals=individuals)

    def _span(self, wanted: Labelled) -> Iterator[Clip]:
        if wanted.path != self._path or wanted.span.places(self._first)[0] < self._held[0][0]:
            self._rest = formats.chunks(wanted.path, self._reading, self._expected, timed=True)
            self._first = next(self._rest)
            self._path, self._held = wanted.path, [(0, self._first)]
        first, end = wanted.span.places(self._first)
        place = 0
        while True:
            start, piece = self._held[place]
            stop = start + len(piece)
            if stop > first:
                last = None if end is None else end - start
                yield piece.take(frames=slice(max(first - start, 0), last))
            if end is not None and stop >= end:
                return
            if place + 1 == len(self._held):
                if (following := next(self._rest, None)) is None:
                    break
                self._held.append((stop, following))
            if stop > first:
                place += 1
            else:
                del self._held[0]
        # A time that was rounded up may be a frame beyond the end.
        if stop <= first or (end is not None and end > stop + wanted.span.in_seconds):
            numbers = self._first.start, self._first.start + (stop - 1) * self._first.step
            raise UserError(
                f"the clip goes past the end of the recording, of {stop:,} frames numbered "
                f"{numbers[0]:.0f} to {numbers[1]:.0f}."
            )
