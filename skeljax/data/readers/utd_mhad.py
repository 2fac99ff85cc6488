"""UTD-MHAD's `aA_sS_tT_skeleton.mat`: one person's 20 joints, in metres."""

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.readers.matlab import load_arrays
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

# The files list the trunk from the head down, and the Kinect SDK from the hips up.
_SDK_ORDER = [3, 2, 1, 0, *range(4, 20)]


def read(data: bytes, reading: Reading) -> Clip:
    (joints,) = load_arrays(data, ["d_skel"])
    joints = np.atleast_3d(joints)  # MATLAB drops a last axis of one frame
    if joints.shape[:-1] != (20, 3) or not joints.size:
        raise UserError(f"d_skel has the shape {joints.shape}, not [20, 3, frames].")
    return Clip(joints[_SDK_ORDER].transpose(2, 0, 1)[None], load_skeleton("kinect20"), up="y")
