"""Tells when a clip clearly follows another convention than a model's, and what would cure it."""

import math

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import conventions, postures
from skeljax.data.appearance import MOMENTS, Appearance, Comparison, in_proportion, torso
from skeljax.data.conventions import Matrix
from skeljax.data.postures import Postures
from skeljax.errors import UserError
from skeljax.skeleton import Skeleton, builtin_skeletons

SIZE_RANGE = 3  # times smaller or larger than any training body
OUT_OF_PROPORTION = 0.25  # of the length of all bones
UNLIKE = 35  # degrees
FACING_MARGIN = 15  # degrees


class MisfitError(UserError):
    """A clip that can be read, but whose axes, units or order of joints are not the model's."""

    def __init__(self, cause: str, otherwise: str = "", **cure: str | float):
        options = "".join(
            f" Try --{name}={value}, or in Python {name}={value!r}." for name, value in cure.items()
        )
        super().__init__(
            f"{cause}{options} {otherwise or 'If it is right as it is, give --no-check.'}"
        )
        self.cure = cure


def check_size(clip: Clip, known: Appearance, scale: float) -> None:
    """For a model that depends on units. The clip has been multiplied by `scale`."""
    lengths = postures.bones(postures.sample(clip, MOMENTS), clip.skeleton)
    if not known.size or not np.nansum(lengths) > 0:
        return
    size, (least, usual, most) = np.nanmean(lengths), known.size
    if not least / SIZE_RANGE <= size <= most * SIZE_RANGE:
        factor = scale * usual / size
        power = 10.0 ** round(math.log10(factor))
        raise MisfitError(
            f"its bones are {size:.3g} long, and those of the model's training clips about "
            f"{usual:.3g}. This model depends on units.",
            scale=power if 0.7 < factor / power < 1.4 else float(f"{factor:.2g}"),
        )


def out_of_order(
    shapes: Postures, found: Comparison, skeleton: Skeleton, known: Appearance
) -> bool:
    """Joints in another order make bones of the wrong lengths."""
    return _out_of_proportion(shapes, found, skeleton, known) and not _is_noise(shapes)


def _out_of_proportion(
    shapes: Postures, found: Comparison, skeleton: Skeleton, known: Appearance
) -> bool:
    assert known.proportions is not None
    low, usual, high = known.proportions
    lengths = np.where(usual > 0, postures.bones(shapes, skeleton), np.nan)
    total = max(usual[np.isfinite(lengths)].sum(), 1e-6)
    if shapes.shape[-1] == 3:
        lengths = in_proportion(lengths, usual)
        outside = np.maximum(np.maximum(lengths - high, low - lengths), 0)
        return bool(np.nansum(outside) > OUT_OF_PROPORTION * total)
    # Bones shorten as they turn in an image, so its postures must be unknown as well.
    unlike = found.angles.min() > max(UNLIKE, known.furthest)
    whole = total >= 0.8 * usual.sum()
    return bool(whole and unlike and np.nansum(lengths) > (1 + OUT_OF_PROPORTION) * total)


def _is_noise(shapes: Postures) -> bool:
    """Whether no order would make a body of these joints: they leap about, or fill a ball."""
    both = shapes[1:].any(-1) & shapes[:-1].any(-1)
    moves = np.linalg.norm(np.diff(shapes, axis=0), axis=-1)[both]
    spreads = np.linalg.svd(shapes, compute_uv=False)
    ball = shapes.shape[-1] == 3 and np.median(spreads[:, -1] - 0.4 * spreads[:, 0]) > 0
    return bool(ball or (moves.size and np.median(moves) > 0.9))  # radii


def order_error(layout: Skeleton) -> MisfitError:
    others = builtin_skeletons().items()
    alike = [name for name, other in others if len(other) == len(layout) and other != layout]
    return MisfitError(
        "its bones are out of proportion, so its joints are probably not in the order of "
        f"{layout.name} ({', '.join(layout.joints[:4])}, ...). List them in a JSON file, each with "
        f"its parent{', or name their layout, such as ' + ' or '.join(alike) if alike else ''}.",
        skeleton="FILE.json",
    )


def check_axes(found: Comparison, known: Appearance, stated: bool, applied: Matrix) -> None:
    """Refuses a clip that is far more like the training postures with its axes rearranged.

    One moment that fits is enough, as before a fall. If the clip's up axis was `stated`, a body may
    lie throughout, but not hang upside down. `applied` is what its axes have already been through.
    """
    own, vertical, rival = found.nearest(found.vertical), found.vertical, found.rival
    if (not stated or rival[-1] == vertical[-1]) and _better(
        found.nearest(rival), own, known.margin
    ):
        cause = (
            f"it fits the model's training clips only with its {rival} axis where {vertical} is."
        )
        cure = _cure(found, rival, applied)
        if cure == {"axes": "y,x"}:
            cause = "its x and y seem to be swapped, as MoveNet writes them."
        elif known.up:
            cause = f"its {rival} axis seems to point up, but the model has {vertical} up."
        lying = f"If somebody is lying down and the axes are right, give --up={vertical}."
        raise MisfitError(cause, lying * (rival[-1] != vertical[-1]), **cure)
    # Which way is up does not say which way is forward, nor whether the axes are mirrored.
    turned = stated and len(applied) == 3 and not np.array_equal(applied, found.turns[0])
    if turned and _better(own, found.angles[0], max(known.margin, FACING_MARGIN)):
        raise MisfitError(
            "once upright, it is mirrored or faces another way than the model's training clips.",
            **_cure(found, vertical, applied),
        )


def check_torso(shapes: Postures, skeleton: Skeleton, up: str, applied: Matrix) -> None:
    """Where no postures are known, refuses only a body that is upside down throughout."""
    rises, vertical = (
        [torso(pose, skeleton) for pose in shapes],
        conventions.direction(up, len(applied)),
    )
    if all(rise @ vertical < -0.9 * np.linalg.norm(rise) for rise in rises):
        flip = np.diag(1 - 2 * abs(vertical))
        cause = f"it is upside down throughout, since the model has {up} up."
        raise MisfitError(cause, **_option(flip @ applied, up))


def _better(angles: np.ndarray, own: np.ndarray, margin: float) -> bool:
    gains = own - angles
    return bool(gains.mean() > max(margin, 0.4 * angles.mean()) and gains.min() > -margin)


def _cure(found: Comparison, up: str, applied: Matrix) -> dict[str, str]:
    """The option for the best turn that puts this axis up. A close call goes to the simplest."""
    dimensions, wholes = len(applied), found.turns @ applied
    plain = conventions.turn(up, found.vertical, dimensions)
    quarter_turns = (abs(found.turns) != abs(plain)).any((1, 2))
    # In an image, a mirrored body looks like one that is seen from behind.
    reversals = (wholes < 0).sum((1, 2)) * (90 if dimensions == 2 else 2)
    costs = found.angles.mean(1) + reversals + 10 * quarter_turns
    return _option(wholes[np.where(found.ups == up, costs, np.inf).argmin()], found.vertical)


def _option(matrix: Matrix, vertical: str) -> dict[str, str]:
    """The option that does what the matrix does, for a model with that axis up."""
    for up in conventions.ups(len(matrix)):
        if np.array_equal(matrix, conventions.turn(up, vertical, len(matrix))):
            return {"up": up}
    return {"axes": ",".join(conventions.axes_name(matrix))}
