"""Writes generated clips in the formats of the published datasets other than NTU."""

import io
import json
import zipfile

import numpy as np
import scipy.io


def matlab(compressed=True, **variables):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables, do_compression=compressed)
    return buffer.getvalue()


def values(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape).round(3)


def utd_mhad(frames=4, seed=0):
    return matlab(d_skel=values(20, 3, frames, seed=seed))


def nw_ucla(label=1, seed=0):
    return json.dumps({"skeletons": values(3, 20, 3, seed=seed).tolist(), "label": label}).encode()


def penn_action(action="squat", train=1, seed=0):
    x, y = 10 + 200 * values(2, 4, 13, seed=seed)
    return matlab(action=action, x=x, y=y, visibility=np.ones((4, 13), bool), train=train)


def sbu(frames=3, seed=0):
    rows = enumerate(values(frames, 90, seed=seed).tolist(), 1)
    return "".join(",".join(map(str, [frame, *row])) + "\r\n" for frame, row in rows).encode()


def kinetics_person(x, score=0.8, seed=0):
    """Someone who stands at `x`, a fraction of the image's width."""
    pose = (values(18, 2, seed=seed) - 0.5) * [0.1, 0.4] + [x, 0.5]
    return {"pose": pose.ravel().tolist(), "score": [score] * 18}


def kinetics(frames, first=1):
    data = [{"frame_index": index, "skeleton": now} for index, now in enumerate(frames, first)]
    return json.dumps({"data": data}).encode()


def write(folder, files):
    """Writes {relative path: bytes}, and returns the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def utd_mhad_files(actions=2, subjects=2):
    return {
        f"a{action}_s{subject}_t1_skeleton.mat": utd_mhad(3 + action, seed=10 * action + subject)
        for action in range(1, actions + 1)
        for subject in range(1, subjects + 1)
    }


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
