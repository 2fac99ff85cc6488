"""SLEAP's results: its own .slp, and the analysis file that it exports."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.data.readers import hdf5_files
from skeljax.data.readers.libraries import quietly, reading_as
from skeljax.data.readers.recording import Detection, Detections, NobodyError, Recording
from skeljax.errors import UserError
from skeljax.skeleton import MAX_JOINTS, Skeleton

_AXES = ["frame", "track", "node", "xy"]
_VALUES = 1 << 20  # that are read at a time


def read_labels(path: Path) -> Recording:
    """Where somebody corrected a frame, their instances count in place of the predicted ones."""
    with reading_as("SLEAP's .slp", "sleap"), quietly():
        import sleap_io

        hdf5_files.opened(path).close()
        labels = sleap_io.load_slp(path.absolute(), open_videos=False)
        frames = sorted(labels.labeled_frames, key=lambda frame: frame.frame_idx)
        if len({id(frame.video) for frame in frames}) > 1 or len(labels.skeletons) > 1:
            raise UserError("holds several videos or skeletons. Give the predictions for one.")
        if not frames:
            raise NobodyError
        if not any(frame.predicted_instances for frame in frames) and (
            np.median(np.diff([frame.frame_idx for frame in frames], prepend=-2)) > 1
        ):
            raise UserError("holds labelled still frames. Give SLEAP's predictions for a video.")
        detections = [
            Detection(frame.frame_idx, _pose(each), each.track and each.track.name)
            for frame in frames
            for each in [*frame.user_instances, *frame.unused_predictions]
        ]
        names, edges = labels.skeleton.node_names, labels.skeleton.edge_inds
    return Recording(detections, names, tree=Skeleton.from_edges("sleap", names, edges))


def _pose(instance: Any) -> np.ndarray:
    points, joints = instance.points, instance.numpy()
    scores = points["score"] if "score" in points.dtype.names else np.full(len(joints), np.nan)
    return np.column_stack([joints, scores])


def read_analysis(file: Any) -> Recording:
    """`file` is an open h5py file. sleap-io would load it whole, and need scores in it."""
    tracks = file["tracks"]
    axes = ["track", "xy", "node", "frame"]
    if "dims" in tracks.attrs:
        axes = json.loads(tracks.attrs["dims"])
    elif not file.attrs.get("transpose", True):
        axes.reverse()
    frames, bodies, joints, width = (tracks.shape[axes.index(axis)] for axis in _AXES)
    if not 0 < bodies * joints * width < _VALUES or joints > MAX_JOINTS or width not in (2, 3):
        raise UserError(
            f"its tracks have the shape {tracks.shape}, which is not [{', '.join(axes)}]."
        )
    names = [name.decode() for name in file["node_names"][:MAX_JOINTS]]
    identities = [name.decode() for name in file["track_names"][:bodies]] or [""] * bodies
    edges = file["edge_inds"][: MAX_JOINTS**2].tolist() if "edge_inds" in file else []

    def part(name: str, own: list[str], some: slice) -> np.ndarray:
        values = file[name][(slice(None),) * own.index("frame") + (some,)]
        return values.transpose([own.index(axis) for axis in _AXES if axis in own])

    def batches() -> Iterator[Detections]:
        size = _VALUES // (bodies * joints * width)
        for start in range(0, frames, size):
            some = slice(start, min(start + size, frames))
            poses = np.full((some.stop - start, bodies, joints, width + 1), np.nan)
            poses[..., :-1] = part("tracks", axes, some)
            if "point_scores" in file:
                poses[..., -1] = part("point_scores", [a for a in axes if a != "xy"], some)
            yield Detections.of(np.arange(start, some.stop, dtype=float), poses, identities).seen()

    tree = Skeleton.from_edges("sleap", names, edges)
    return Recording(batches(), names, one_body=bodies == 1, tree=tree)
