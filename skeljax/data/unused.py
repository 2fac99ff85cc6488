"""Refuses the reading settings that a source would ignore."""

from collections.abc import Collection

from skeljax.core.clip import Clip
from skeljax.data import video
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton


def refuse_unused(reading: Reading, clip: Clip, uses: Collection[str] = ()) -> None:
    """`clip` is one of the source's, as it was read and cleaned with `reading`.

    `uses` is as in `Catalogue`.
    """
    skeleton, dimensions = clip.skeleton, clip.joints.shape[-1]
    if reading.split and "split" not in uses:
        raise UserError(
            f"The setting reading.split={reading.split} chooses among the splits in a pyskl "
            "pickle that is read as `custom`, and does nothing here. Leave it out."
        )
    if reading.fps and "fps" not in uses:
        raise UserError(
            "The setting reading.fps turns the seconds of a CSV index into frames, and does "
            "nothing here. Leave it out. For times in seconds, give `predict` --fps."
        )
    if reading.columns and "columns" not in uses:
        raise UserError(
            "The setting reading.columns lists the columns of tables and flat arrays whose "
            "headings do not name joints, or renames headings that a table has. It does nothing "
            "here. Leave it out."
        )
    for name in video.SETTINGS:
        if getattr(reading, name) != getattr(Reading, name) and "video" not in uses:
            raise UserError(
                f"The setting reading.{name} is for videos, and the source has none. Leave it out."
            )
    if reading.dimensions not in (0, dimensions):
        raise UserError(
            f"The setting reading.dimensions is {reading.dimensions}, but these clips are "
            f"{dimensions}-D. Leave it out."
        )
    if reading.skeleton:
        given = load_skeleton(reading.skeleton)
        if set(skeleton.joints) - set(given.joints) or given.only(skeleton.joints) != skeleton:
            raise UserError(
                f"The setting reading.skeleton is {reading.skeleton}, but these clips have the "
                f"skeleton {skeleton.name}. Leave the setting out."
            )
