"""COCO keypoint annotations whose images are the frames of one video, as in PoseTrack."""

from typing import Any

import numpy as np

from skeljax.data.readers import documents
from skeljax.data.readers.recording import Detection, Recording, frame_numbers
from skeljax.errors import UserError

MAX_STEP = 100  # images whose numbers are typically further apart are unrelated photographs


def read(document: dict[str, Any]) -> Recording:
    with documents.within("images"):
        files = {image["id"]: str(image["file_name"]) for image in document["images"]}
        videos = {image.get("vid_id", image.get("video_id")) for image in document["images"]}
    advice = "An action needs consecutive frames of one video."
    if len(files) < 2:
        raise UserError(f"annotates {'a single' if files else 'no'} image. {advice}")
    if len(videos) > 1:
        raise UserError(f"annotates {len(files)} images from {len(videos)} videos. {advice}")
    frames = dict(zip(files, frame_numbers(list(files.values())), strict=True))
    if not 0 < np.median(np.diff(sorted(frames.values()))) <= MAX_STEP:
        raise UserError(f"annotates {len(files)} separate photographs. {advice}")
    with documents.within("categories"):
        layouts = {tuple(map(str, kind.get("keypoints", ()))) for kind in document["categories"]}
        if len(layouts := layouts - {()}) != 1:
            raise UserError(f"expected one list of keypoint names, not {len(layouts)}.")
    detections = [Detection(frame) for frame in frames.values()]
    with documents.within("annotations"):
        for entry in document["annotations"]:
            pose = documents.flat_pose(entry.get("keypoints", []))
            if pose is not None:
                # The third value is a flag (0 unlabelled, 1 hidden, 2 visible), not a confidence.
                pose[pose[:, 2] == 0] = pose[:, 2] = np.nan
            track = documents.identity(entry.get("track_id"))
            detections.append(Detection(frames[entry["image_id"]], pose, track))
    return Recording(sorted(detections, key=lambda each: each.frame), layouts.pop())
