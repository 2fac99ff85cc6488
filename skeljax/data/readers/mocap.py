"""Motion capture: BVH's angles as positions, and C3D's markers. TRC is read as a table."""

import dataclasses
import struct
import tempfile
from pathlib import Path

import numpy as np

from skeljax.data.readers import flat
from skeljax.data.readers.columns import Columns, Value
from skeljax.data.readers.libraries import quietly, reading_as
from skeljax.data.readers.recording import Detections, Recording
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

# The groups of a C3D file's points that a model computed, and that are no positions.
_COMPUTED = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")


def read_bvh(path: Path) -> Recording:
    """The joints, without their end sites, on the file's own tree.

    BVH does not say which way is up. pybvh would guess it, and so stand a lying person upright.
    """
    with reading_as("BVH", "mocap"), quietly(), tempfile.TemporaryDirectory() as folder:
        import pybvh

        link = Path(folder, f"{path.stem}.bvh")  # pybvh takes no .BVH
        link.symlink_to(path.absolute())
        motion = pybvh.read_bvh_file(link, world_up="+y")
        joints = motion.joint_positions()
        tree = {
            _own_name(node.name): node.parent and _own_name(node.parent.name)
            for node in motion.nodes
            if not node.is_end_site()
        }
        fps = motion.fps
    joints = np.where(joints.any(-1, keepdims=True), joints, 1e-9)  # The origin would be unseen.
    poses = np.concatenate([joints, np.full_like(joints[..., :1], np.nan)], -1)
    found = Detections.of(np.arange(len(poses), dtype=float), poses[:, None], [""])
    own = Skeleton.from_tree("bvh", tree)
    return Recording([found], list(tree), one_body=True, up=("", ""), fps=fps, tree=own)


def _own_name(name: str) -> str:
    """Without its rig's or its subject's, as in mixamorig:Hips."""
    return name.rpartition(":")[2]


def read_c3d(path: Path, reading: Reading, expected: Skeleton | None) -> Recording:
    """Markers called Ann:LASI and Bob:LASI are those of two bodies."""
    with reading_as("C3D", "mocap"), quietly():
        import ezc3d

        content = ezc3d.c3d(str(path))
        points, header = content["parameters"]["POINT"], content["header"]["points"]
        rows = content["data"]["points"][:3].T
        labels = content.c3d_swig.pointNames()
        computed = {name for kind in _COMPUTED if kind in points for name in points[kind]["value"]}
        first, rate = header["first_frame"], float(header["frame_rate"])
    values = [
        Value(_own_name(label), axis, label.rpartition(":")[0])
        if label not in computed and not label.startswith("*")  # a marker that has no label
        else None
        for label in labels
        for axis in "xyz"
    ]
    if not rows.size:
        raise UserError("holds no marker.")
    if len(rows) < (stated := _stated_frames(path)):
        raise UserError(f"is cut short: it has {len(rows):,} of its {stated:,} frames.")
    rows, frames = rows.reshape(len(rows), -1), first + np.arange(len(rows), dtype=float)
    found = flat.with_columns(lambda: rows, Columns(values), reading, expected, frames=frames)
    return dataclasses.replace(found, fps=rate if 0 < rate < 1e6 else 0)


def _stated_frames(path: Path) -> int:
    """The frames that a C3D file's header counts. ezc3d reads fewer without a word."""
    with path.open("rb") as file:
        header = file.read(10)
        file.seek(512 * max(header[0] - 1, 0) + 3)
        order = ">" if file.read(1) == b"\x56" else "<"  # as a MIPS processor wrote it
    first, last = struct.unpack(f"{order}HH", header[6:])
    return 0 if last == 0xFFFF else last - first + 1
