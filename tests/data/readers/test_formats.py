import json
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.io

from skeljax.data.readers import formats, read_chunks, read_clip, recording
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests import pose_files
from tests.pose_files import COCO, motion, saved, values

FUZZ_COUNT = int(os.environ.get("SKELJAX_FUZZ_COUNT", 100))  # damaged copies of each format
WRITERS = {
    "a.npy": lambda poses: poses,
    "wide.csv": pose_files.wide,
    "long.csv": pose_files.long,
    "deeplabcut.csv": pose_files.deeplabcut,
    "alphapose.json": lambda poses: pose_files.alphapose(poses[:, None]),
    "mmpose.json": lambda poses: pose_files.mmpose(poses[:, None]),
}


@pytest.fixture
def short_pieces(monkeypatch):
    for module in ("recording", "arrays"):
        monkeypatch.setattr(f"skeljax.data.readers.{module}.PIECE_FRAMES", 10)
    monkeypatch.setattr("skeljax.data.readers.pose_rows.OPENING_ROWS", 100)
    monkeypatch.setattr("skeljax.data.readers.table.CHUNK", 4000)


def test_importing_the_readers_loads_nothing_heavy():
    code = "import sys, skeljax.data.readers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"jax", b"tensorflow", b"scipy"} & set(loaded.split())


@pytest.mark.parametrize("name", WRITERS)
def test_chunks_are_the_clip_in_pieces(tmp_path, short_pieces, name):
    poses = motion(frames=45)
    poses[:12] = poses[19:31] = 0
    path = saved(tmp_path / name, WRITERS[name](poses))
    chunks = list(read_chunks(path, Reading(), COCO))
    assert [len(chunk) for chunk in chunks] == [10, 10, 10, 10, 5]
    np.testing.assert_array_equal(np.concatenate([values(c) for c in chunks], 1)[0], poses)
    np.testing.assert_array_equal(values(read_clip(path, Reading(), COCO)), poses[None])


def test_a_person_keeps_a_slot_from_chunk_to_chunk(tmp_path, short_pieces):
    skeleton = load_skeleton("openpose18")
    people = np.stack([motion(skeleton, 40), motion(skeleton, 40, at=900, scale=1.5)])
    people[1, :13] = people[0, 18:33] = 0  # the larger comes later, and is alone for a while
    folder = pose_files.write_openpose(tmp_path / "clip", people.swapaxes(0, 1))
    chunks = [values(chunk) for chunk in read_chunks(folder, Reading())]
    np.testing.assert_array_equal(np.concatenate(chunks, 1), people)


@pytest.mark.parametrize("name", list(WRITERS)[:4])
def test_memory_does_not_grow_with_a_recording(tmp_path, short_pieces, name):
    peaks = []
    for frames in (30, 30, 400):
        path = saved(tmp_path / name, WRITERS[name](motion(frames=frames)))
        tracemalloc.start()
        assert sum(map(len, read_chunks(path, Reading(), COCO))) == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + motion(frames=400).nbytes


def test_a_clip_has_a_limit_that_chunks_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FRAMES", recording.PIECE_FRAMES)
    path = saved(tmp_path / "a.npy", motion(frames=1001))
    assert sum(map(len, read_chunks(path, Reading(), COCO))) == 1001
    with pytest.raises(UserError, match="more than 1,000 frames"):
        read_clip(path, Reading(), COCO)


def test_the_datasets_own_formats_are_recognised(tmp_path):
    body = ["1", " ".join("1" * 10), "25", *[" ".join("2" * 12)] * 25]
    saved(tmp_path / "ntu25.skeleton", "\n".join(["1", *body]))
    saved(tmp_path / "sbu15.txt", ",".join(["1", *["0.5"] * 90]))
    saved(tmp_path / "kinect20.json", json.dumps({"skeletons": np.ones((2, 20, 3)).tolist()}))
    frame = {"frame_index": 0, "skeleton": [{"pose": [0.2] * 36, "score": [1] * 18}]}
    saved(tmp_path / "openpose18.json", json.dumps({"data": [frame]}))
    scipy.io.savemat(tmp_path / "kinect20.mat", {"d_skel": np.ones((20, 3, 2))})
    scipy.io.savemat(
        tmp_path / "penn13.mat", dict.fromkeys(["x", "y", "visibility"], np.ones((2, 13)))
    )
    for path in tmp_path.iterdir():
        assert read_clip(path, Reading()).skeleton.name == path.stem


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.zip", "Unpack it"),
        ("a.doc", "not a pose file"),
        ("a.csv", "is empty"),
    ],
)
def test_other_files_say_what_to_do(tmp_path, name, cause):
    with pytest.raises(UserError, match=f"{name}: no such file"):
        read_clip(tmp_path / name, Reading())
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        next(read_chunks(saved(tmp_path / name, ""), Reading()))


FUZZED = WRITERS | {
    "coco.json": pose_files.coco,
    "flat.npy": lambda poses: poses.reshape(2, -1),
    "flat.txt": lambda poses: pose_files.csv_text(poses.reshape(2, -1)).replace(",", " "),
    "numbered.csv": lambda poses: pose_files.csv_text([range(51), *poses.reshape(2, -1)]),
    "images.csv": lambda poses: pose_files.wide(poses, frames=["a1.jpg", "a0.jpg"]),
    "a.trc": pose_files.trc,
    "yolo/a_1.txt": pose_files.yolo,
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", FUZZED)
def test_damage_gives_a_sound_clip_or_a_user_error(tmp_path, name):
    file = saved(tmp_path / name, FUZZED[name](motion(frames=2)))
    path, refused = tmp_path / name.split("/")[0], 0
    for content in pose_files.damaged(file.read_bytes(), FUZZ_COUNT):
        saved(file, content)
        try:
            clip = read_clip(path, Reading(), COCO)
        except UserError as error:
            assert str(error).startswith(str(path)) and len(str(error)) < 700
            refused += 1
        else:
            assert np.isfinite(clip.joints).all() and len(clip) > 0
    assert 0 < refused < FUZZ_COUNT


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "skeleton", "shape"),
    [
        ("openpose/*", "body25b", (2, 100, 25, 2)),
        ("alphapose/*", "coco17", (2, 3, 17, 2)),
        ("mmpose/*", "h36m17", (2, 5, 17, 3)),
        ("mediapipe/wide33/*", "mediapipe33", (1, 176, 33, 3)),
        ("mediapipe/long_fencing/*", "mediapipe33", (1, 300, 33, 2)),
        ("mediapipe/bicep_model/*", "part of coco17", (1, 604, 9, 3)),
        ("kinetics_skeleton/extra/*", "openpose18", (2, 190, 18, 2)),
    ],
)
def test_real_files_are_read_with_bones_that_join_near_joints(shared, name, skeleton, shape):
    (path,) = (shared / "formats").glob(name)
    clip = formats.whole(read_chunks(path, Reading()))
    assert (clip.skeleton.name, clip.joints.shape) == (skeleton, shape)
    joints = np.where(clip.joints.any(-1, keepdims=True), clip.joints, np.nan)[0]
    apart = np.linalg.norm(joints[:, :, None] - joints[:, None], axis=-1)
    children, parents = np.transpose(clip.skeleton.edges)
    assert np.nanmean(apart[:, children, parents]) < 0.8 * np.nanmean(apart)


@pytest.mark.reference
def test_a_real_mouse_needs_a_skeleton_file(shared, tmp_path):
    (path,) = (shared / "formats/deeplabcut").iterdir()
    with pytest.raises(UserError, match=r"snout, front_paw_r.*skeleton=FILE\.json"):
        read_clip(path, Reading())
    tree = saved(tmp_path / "mouse.json", '{"Hind Paw L": "Snout", "Snout": null}')
    clip = read_clip(path, Reading(skeleton=str(tree)))
    expected = np.loadtxt(path, np.float32, delimiter=",", skiprows=3)[:, 1:].reshape(-1, 6, 3)
    np.testing.assert_array_equal(values(clip)[0], expected[:, [4, 0]])


@pytest.mark.reference
def test_real_annotations_of_still_images_are_refused(shared):
    paths = list((shared / "formats/coco_keypoints").iterdir())
    assert len(paths) == 3
    for path in paths:
        with pytest.raises(UserError, match="consecutive frames of one video"):
            read_clip(path, Reading())


@pytest.mark.parametrize("name", WRITERS)
def test_only_a_format_that_fixes_its_axes_states_which_is_up(tmp_path, name):
    clip = read_clip(saved(tmp_path / name, WRITERS[name](motion())), Reading(), COCO)
    assert clip.up == ("" if name in ("a.npy", "wide.csv", "long.csv") else "-y")


def test_energy_chooses_among_an_estimators_people(tmp_path):
    large, lively = motion(scale=1.5), motion(at=2000)
    lively[..., 0] += 60 * np.arange(6)[:, None]
    path = saved(tmp_path / "a.csv", pose_files.deeplabcut(np.stack([large, lively])))
    for bodies, expected in [("tracked", large), ("energy", lively)]:
        np.testing.assert_array_equal(
            values(read_clip(path, Reading(bodies, slots=1)))[0], expected
        )
