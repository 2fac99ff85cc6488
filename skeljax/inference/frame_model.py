"""A trained model that labels every frame."""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from skeljax.core.clip import Clip
from skeljax.data.conforming import Conventions
from skeljax.data.readers import formats
from skeljax.data.untrimmed.store import BLOCK
from skeljax.data.video.camera import Camera
from skeljax.errors import UserError, errors_at
from skeljax.inference.frames import FrameStream, frame_segments
from skeljax.inference.inputs import Reader
from skeljax.inference.model import Layout, Model
from skeljax.inference.segments import Segment
from skeljax.inference.windows import Sliding
from skeljax.models.labelling import WindowScorer
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton


class FrameModel(Model):
    """What `configs/segment.py` trains. Its windows are single frames, and it names no clips."""

    @functools.cached_property
    def _score(self) -> WindowScorer:
        (run,) = self.runs.values()
        return WindowScorer(run, Hardware.here(), self._dtype)

    def stream(
        self, skeleton: Layout = None, fps: float | None = None, **options: Any
    ) -> FrameStream:
        """A predictor that takes a frame at a time, and labels it `delay` frames later at most.

        Args:
            skeleton: The layout of the frames, if it is not the model's.
            fps: The frame rate, which gives seconds, and adapts the model to it.
            **options: `threshold`, `per_person`, `people`, and those of `Conventions`.
        """
        if given := sorted(options.keys() & {"window", "stride", "smoothing"}):
            raise UserError(f"`{given[0]}` is for a model of clips. This one labels every frame.")
        settings = self.conformer.spec.segmentation
        if settings and settings.by_person and not options.setdefault("per_person", True):
            raise UserError("This model labels each person, so `per_person` cannot be turned off.")
        stated = Conventions.taken_from(options)
        sliding = Sliding.choose(BLOCK, stride=BLOCK, **options)
        shape = dataclasses.replace(self.shape, skeleton=self._layout(skeleton))
        threshold = options.get("threshold")
        return FrameStream(self._score, self.conformer, shape, sliding, stated, fps, threshold)

    def segments(
        self, recording: Any, skeleton: Layout = None, **options: Any
    ) -> Iterator[Segment]:
        """What happens when, in whatever `windows` takes."""
        names = self._names(recording, skeleton, self.stream(skeleton, **options).sliding)
        frames: Any = self.windows(recording, skeleton, **options)
        return (
            dataclasses.replace(each, name=names[each.person or 0]) if names else each
            for each in frame_segments(frames)
        )

    def _pieces(self, recording: Any, skeleton: Layout, sliding: Sliding) -> Iterator[Clip]:
        if not (names := self._names(recording, skeleton, sliding)):
            yield from super()._pieces(recording, skeleton, sliding)
            return
        reading, expected = self._reader(skeleton)
        with errors_at(recording):
            yield from formats.chunks(Path(recording), reading, expected, True, names)

    def _names(self, recording: Any, skeleton: Layout, sliding: Sliding) -> list[str]:
        """A file's own names for its bodies, if they are labelled apart and all can be followed."""
        is_file = isinstance(recording, str | Path) and not isinstance(recording, Camera)
        if not (sliding.per_person and is_file):
            return []
        with errors_at(recording):
            names = formats.individuals(Path(recording), *self._reader(skeleton))
        return names if len(names) <= sliding.people else []

    def _reader(self, skeleton: Layout) -> tuple[Reading, Skeleton | None]:
        reader = Reader(self.reading, self.shape.skeleton).with_skeleton(skeleton)
        return reader.reading, reader.expected

    def _batches(self, *_: Any) -> NoReturn:
        """Everything that is asked of whole clips comes through here."""
        raise UserError(
            "This model labels every frame of a recording, and names no whole clip. Use "
            "`predict --segments`, or `model.segments`."
        )


def load_model(path: str | Path, dtype: Any = "float32") -> Model:
    """The model at `path`, as the kind that it is."""
    model = Model.load(path, dtype)
    return (
        FrameModel(model.runs, model.weights, dtype) if model.conformer.spec.segmentation else model
    )
