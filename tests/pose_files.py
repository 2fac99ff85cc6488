"""Generated motion, written in each pose estimator's format."""

import json

import numpy as np

from skeljax.skeleton import load_skeleton

COCO = load_skeleton("coco17")


def motion(skeleton=COCO, frames=6, dimensions=2, seed=0, at=300.0, scale=1.0):
    """[T, V, C+1] in pixels, confidence last: a tree of short bones that sways."""
    rng = np.random.default_rng(seed)
    bones = rng.normal(0, 20 * scale, (len(skeleton), dimensions))
    rest = np.zeros_like(bones)
    for _ in skeleton.joints:
        rest = rest[list(skeleton.parents)] + bones
        rest[skeleton.centre] = 0
    joints = at + rest - rest.mean(0) + rng.normal(0, scale, (frames, *rest.shape))
    confidence = rng.uniform(0.5, 1, (frames, len(skeleton), 1))
    return np.concatenate([joints, confidence], -1).round(4).astype(np.float32)


def values(clip):
    """[M, T, V, C+1] of a clip with confidence."""
    return np.concatenate([clip.joints, clip.confidence[..., None]], -1)


def csv_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def wide(poses, names=COCO.joints, heading="{joint}_{axis}", frames=None):
    axes = [*"xyz"[: poses.shape[-1] - 1], "visibility"]
    header = [heading.format(joint=joint, axis=axis) for joint in names for axis in axes]
    numbered = zip(range(len(poses)) if frames is None else frames, poses, strict=True)
    return csv_text([["frame", *header], *([frame, *pose.ravel()] for frame, pose in numbered)])


def long(poses, names=COCO.joints):
    header = ["frame", "landmark", *"xyz"[: poses.shape[-1] - 1], "visibility"]
    rows = (
        [frame, name, *joint]
        for frame, pose in enumerate(poses)
        for name, joint in zip(names, pose, strict=True)
    )
    return csv_text([header, *rows])


def deeplabcut(poses, names=COCO.joints):
    """Of [T, V, 3], or of several animals' [M, T, V, 3]."""
    animals = poses.reshape(-1, *poses.shape[-3:])
    columns = [
        ("net", f"mouse{animal}", name, axis)
        for animal in range(len(animals))
        for name in names
        for axis in ("x", "y", "likelihood")
    ]
    header = list(zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True))
    if poses.ndim == 3:
        del header[1]
    rows = ([frame, *pose.ravel()] for frame, pose in enumerate(animals.swapaxes(0, 1)))
    return csv_text([*header, *rows])


def write_openpose(folder, frames, name="clip_{}_keypoints.json"):
    """`frames` is a list of people for each frame."""
    folder.mkdir(parents=True)
    for number, people in enumerate(frames):
        entries = [{"person_id": [-1], "pose_keypoints_2d": p.ravel().tolist()} for p in people]
        (folder / name.format(number)).write_text(json.dumps({"people": entries}))
    return folder


def alphapose(frames, identities=None):
    return json.dumps(
        [
            {
                "image_id": f"{number}.jpg",
                "keypoints": pose.ravel().tolist(),
                "idx": [0.0] if identities is None else identities[number][place],
            }
            for number, people in enumerate(frames)
            for place, pose in enumerate(people)
        ]
    )


def mmpose(frames, names=COCO.joints):
    def instance(pose):
        return {"keypoints": pose[:, :-1].tolist(), "keypoint_scores": pose[:, -1].tolist()}

    entries = [
        {"frame_id": number, "instances": list(map(instance, people))}
        for number, people in enumerate(frames, 1)
    ]
    meta = {"keypoint_id2name": dict(enumerate(names))}
    return json.dumps({"meta_info": meta, "instance_info": entries} if names else entries)


def coco(poses, file_name="video/{:05}.jpg"):
    """Of one person, whose third values are COCO's flags."""
    frames = range(len(poses))
    return json.dumps(
        {
            "categories": [{"keypoints": COCO.joints}],
            "images": [{"id": 50 - t, "file_name": file_name.format(t)} for t in frames],
            "annotations": [
                {"image_id": 50 - t, "keypoints": poses[t].ravel().tolist()} for t in frames
            ],
        }
    )


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def damaged(whole, count, seed=0):
    """So many copies of a file's content, each with a token in place of some of its bytes."""
    rng = np.random.default_rng(seed)
    tokens = [
        b"",
        *(bytes([byte]) for byte in b',;."[]{}\n\t #-9x\0\xff'),
        b"1e99",
        b"null",
        b"9" * 30,
    ]
    for _ in range(count):
        start = int(len(whole) * rng.random() ** 2)
        token, length = tokens[rng.integers(len(tokens))], rng.choice([0, 1, 8, 10**6])
        yield whole[:start] + token + whole[start + length :]


def trc(poses, names=COCO.joints):
    """Of [T, V, 3], with empty cells where a marker was lost."""
    rows = [
        ["PathFileType", 4, "(X/Y/Z)", "walk.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
        [120, 120, len(poses), len(names), "mm"],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{n + 1}" for n in range(len(names)) for axis in "XYZ")],
        [],
        *([n + 1, f"{5 + n / 120:.3f}", *pose.ravel()] for n, pose in enumerate(poses)),
    ]
    return csv_text(rows).replace(",", "\t").replace("nan", "")


def yolo(people, after=""):
    """One frame's file, from poses in pixels."""
    poses = np.float32(people) / np.float32([2000, 2000, 1])
    return "".join(f"0 0.5 0.5 0.2 0.6 {' '.join(map(str, p.ravel()))}{after}\n" for p in poses)
