"""Northwestern-UCLA's `aAA_sSS_eEE_vVV.json`: one person's 20 joints, in metres."""

from skeljax.core.clip import Clip
from skeljax.data.readers.json_values import json_object, numbers
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton


def read(data: bytes, reading: Reading) -> Clip:
    frames = json_object(data).get("skeletons")
    if not isinstance(frames, list) or not frames:
        raise UserError("expected a list of one or more frames under 'skeletons'.")
    return Clip(numbers(frames, (20, 3), "frame")[None], load_skeleton("kinect20"), up="y")
