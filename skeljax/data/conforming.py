"""Makes a clip fit a trained model: its flaws, axes and layout, and then a check of the result."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import cleaning, conventions, misfits, postures
from skeljax.data.appearance import MOMENTS
from skeljax.data.conventions import Matrix
from skeljax.data.mapping import mapped
from skeljax.data.presumed import appearance_of
from skeljax.errors import UserError, require_choice
from skeljax.settings.spec import Spec
from skeljax.skeleton import Skeleton


@dataclasses.dataclass(frozen=True)
class Conventions:
    """What a user says of their input. Whatever is None is as it was in training.

    Attributes:
        up: The axis that points up: "y", "-y", "z" and so on. It overrules the file's.
        axes: Which of a joint's values are the model's x, y and z, such as "y,x" or "x,z,-y".
        scale: A factor for the coordinates, such as 0.001 for millimetres.
        repair: Whether flaws are removed.
        check: Whether input that clearly does not fit the model is refused.
    """

    up: str | None = None
    axes: str | None = None
    scale: float | None = None
    repair: bool | None = None
    check: bool = True

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Conventions":
        """Removes its own fields from a caller's options."""
        names = [field.name for field in dataclasses.fields(cls) if field.name in options]
        return cls(**{name: options.pop(name) for name in names})

    def __post_init__(self) -> None:
        if self.up:
            require_choice("up axis", self.up, conventions.ups(3))
        if self.axes:
            conventions.axes_matrix(self.axes, 3)
        if self.scale is not None and not 1e-12 <= self.scale <= 1e12:
            raise UserError(f"The scale must be a positive number, not {self.scale}.")


class Conformed(NamedTuple):
    clip: Clip  # on the model's skeleton and axes; it may show nobody
    repairs: dict[str, int]  # how many flaws of each kind were removed
    notes: tuple[str, ...]  # sentences on whatever else was changed
    upright: bool = False  # whether it clearly has the model's up axis


class Conformer:
    """Gives clips the repair, the axes and the layout of a model's training clips.

    `Conformer(spec)(clip)` takes a clip as a reader gives it. It raises a `MisfitError`, which
    names the likely cause and its cure, if the result is clearly unlike the training clips.
    """

    def __init__(self, spec: Spec):
        self.spec, self.appearance = spec, appearance_of(spec)
        # Models from before repair existed gain from it too, unless they take raw input. They
        # were trained on labellers' estimates of hidden joints, however far off, and keep those.
        self.predates_repair = not spec.appearance and not spec.reading.repair
        self._repairs = spec.reading.repair or (self.predates_repair and spec.inputs.fill_gaps)

    def __call__(
        self, clip: Clip, stated: Conventions | None = None, upright: bool = False
    ) -> Conformed:
        """`upright` says that an earlier part of the same recording had the model's up axis."""
        stated, shape = stated or Conventions(), self.spec.shape
        if not clip.joints.any():
            return Conformed(cleaning.nobody(shape.skeleton, shape.dimensions), {}, (), upright)
        flat = self.flattened(clip, stated)
        notes = [cleaning.IMAGE_DEPTH] * (flat is not clip)
        if clip.estimator and self.spec.estimator not in ("", clip.estimator):
            notes.append(
                f"Its poses were found by {clip.estimator}, but those that the model was trained "
                f"on by {self.spec.estimator}."
            )
        image_depth = conventions.has_image_depth(flat)
        clip, repairs = self._repaired(self._cut(flat), stated, notes)
        matrix, scale, up = self.axes(clip, stated)
        if not np.array_equal(matrix, np.eye(matrix.shape[1])):
            notes.append(f"Its axes were taken as {','.join(conventions.axes_name(matrix))}.")
        clip = conventions.transformed(clip, scale * matrix, up)
        clip, mapping = mapped(clip, shape.skeleton, self.appearance.postures)
        if stated.check and image_depth and self.appearance.image_depth is False:
            raise misfits.MisfitError(
                "these are MediaPipe's image landmarks, whose z is not depth in the units of x "
                "and y. Save its world landmarks for this 3-D model, or use a 2-D model."
            )
        upright = stated.check and self._check(clip, flat.skeleton, matrix, scale, upright)
        return Conformed(clip, repairs, (*notes, *mapping), upright)

    def somebody(self, clip: Clip, stated: Conventions | None = None) -> Conformed:
        """The same for a clip that must show somebody, who then has one of the model's slots."""
        if clip.joints.any():
            found = self(clip, stated)
            present = np.flatnonzero(found.clip.joints.any((1, 2, 3)))
            if present.size and present[0] < self.spec.shape.slots:
                return found
            if present.size:
                return found._replace(clip=found.clip.take(present))
        raise UserError("nobody is seen in any frame, so there is nothing to name.")

    def repairs(self, stated: Conventions) -> bool:
        """Whether flaws are removed."""
        return self._repairs if stated.repair is None else stated.repair

    def flattened(self, clip: Clip, stated: Conventions) -> Clip:
        """For a 2-D model, the x and y of image landmarks. Other dimensions are refused."""
        wanted = self.spec.shape.dimensions
        if wanted == 2 and not stated.axes and conventions.has_image_depth(clip):
            return conventions.without_depth(clip)
        dimensions = len(self.axes(clip, stated)[0]) if clip.joints.any() else wanted
        if dimensions != wanted:
            remedy = " To take two of its axes, name them, as in --axes=x,-y." * (wanted == 2)
            raise UserError(f"it is {dimensions}-D, but the model takes {wanted}-D.{remedy}")
        return clip

    def _cut(self, clip: Clip) -> Clip:
        """A model of a part of the body takes that part first, as training did."""
        own = self.spec.shape.skeleton
        has_part = self.spec.reading.joints and set(own.joints) <= set(clip.skeleton.joints)
        return clip.on(own) if has_part else clip

    def _repaired(
        self, clip: Clip, stated: Conventions, notes: list[str]
    ) -> tuple[Clip, dict[str, int]]:
        if stated.repair is False:
            return clip, {}
        mended, counts = cleaning.repair(clip, keep_hidden=self.predates_repair)
        if self.repairs(stated):
            return mended, counts
        if counts:
            notes.append(
                f"It has {' and '.join(counts)}, but the model takes its input unrepaired, as in "
                "training. --repair removes them."
            )
        return clip, {}

    def axes(self, clip: Clip, stated: Conventions) -> tuple[Matrix, float, str]:
        """The matrix and the factor that give the model's axes, and their up if it is certain."""
        reading = self.spec.reading
        is_first_video = clip.estimator and not self.spec.estimator
        if is_first_video or (clip.up and clip.skeleton != self.spec.shape.skeleton):
            # It is from another source than the training files, which these settings describe.
            reading = dataclasses.replace(reading, up="", axes="", scale=1.0)
        if stated.up is not None or stated.axes is not None:
            reading = dataclasses.replace(reading, up=stated.up or "", axes=stated.axes or "")
        matrix, up = conventions.stated_axes(clip, reading)
        if up and self.appearance.up and len(matrix) == self.spec.shape.dimensions:
            matrix = conventions.turn(up, self.appearance.up, len(matrix)) @ matrix
            up = self.appearance.up
        return matrix, stated.scale or reading.scale, up

    def _check(
        self, clip: Clip, layout: Skeleton, matrix: Matrix, scale: float, upright: bool
    ) -> bool:
        known, inputs = self.appearance, self.spec.inputs
        if not clip.joints.any():
            return upright
        if not inputs.scale:
            misfits.check_size(clip, known, scale)
        shapes = postures.normalised(postures.sample(clip, MOMENTS))
        if not len(shapes):
            return upright
        if known.postures is None:
            if known.up and not (inputs.align or self.predates_repair):
                misfits.check_torso(shapes, clip.skeleton, known.up, matrix)
            return upright
        found = known.compare(shapes, clip.skeleton)
        if misfits.out_of_order(shapes, found, clip.skeleton, known):
            raise misfits.order_error(layout)
        if not inputs.align:  # which turns every clip upright
            misfits.check_axes(found, known, bool(clip.up) or upright, matrix)
        return upright or found.gain < -2 * known.margin
