"""AlphaPose's `alphapose-results.json`: a list of detections, each naming its image."""

from typing import Any

from skeljax.data.readers import documents
from skeljax.data.readers.recording import Detection, Recording, frame_numbers


def read(document: list[Any]) -> Recording:
    images, found = [], []
    for place, entry in enumerate(document, 1):
        with documents.within(f"detection {place}"):
            images.append(str(entry["image_id"]))
            pose = documents.flat_pose(entry["keypoints"])
            found.append((pose, documents.identity(entry.get("idx", entry.get("track_id")))))
    numbers = frame_numbers(images)
    detections = [Detection(number, *each) for number, each in zip(numbers, found, strict=True)]
    detections.sort(key=lambda detection: detection.frame)
    return Recording(detections, written=("coco17", "hand21", "halpe26", "wholebody133"))
