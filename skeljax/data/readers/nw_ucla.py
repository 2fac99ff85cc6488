"""Northwestern-UCLA's `aAA_sSS_eEE_vVV.json`: one person's 20 joints, in metres."""

from skeljax.clip import Clip
from skeljax.data.readers.json_values import json_object, numbers
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton


def read(data: bytes, reading: Reading) -> Clip:
    joints = numbers(json_object(data).get("skeletons"), (20, 3), "'skeletons'")
    return Clip(joints[None], load_skeleton("kinect20"))
