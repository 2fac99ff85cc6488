"""Files as other tools' own libraries write them, and folders with a file for each frame."""

import pickle
import sys

import numpy as np
import pytest

from skeljax.data.readers import formats, read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import COCO, deeplabcut, motion, saved, trc, values, yolo

POSES = motion()
PAIR = np.stack([POSES, motion(at=900, scale=0.8)])
MARKERS = motion(dimensions=3)[..., :3]
MARKERS[2, 4] = np.nan
BVH = """HIERARCHY
ROOT rig:Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT rig:Chest
  {
    OFFSET 0 10 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    JOINT rig:Head
    {
      OFFSET 0 5 0
      CHANNELS 3 Zrotation Xrotation Yrotation
      End Site
      {
        OFFSET 0 2 0
      }
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.033333
0 0 0 0 0 0 0 0 0 0 0 0
1 2 3 0 0 0 90 0 0 0 0 0
"""


def pandas_table(poses):
    import pandas

    animals = {"individuals": ["mouse1", "mouse2"]} if poses.ndim == 4 else {}
    levels = {"scorer": ["net"], **animals, "bodyparts": COCO.joints}
    columns = pandas.MultiIndex.from_product(
        [*levels.values(), ["x", "y", "likelihood"]], names=[*levels, "coords"]
    )
    return pandas.DataFrame(np.moveaxis(poses, -3, 0).reshape(6, -1), range(10, 16), columns)


@pytest.mark.parametrize("kind", ["table", "fixed"])
@pytest.mark.parametrize("poses", [POSES, PAIR], ids=["one", "two"])
def test_deeplabcuts_hdf5(tmp_path, kind, poses):
    pandas_table(poses).to_hdf(tmp_path / "a.h5", key="df_with_missing", format=kind)
    clip = read_clip(tmp_path / "a.h5", Reading())
    assert (clip.start, clip.up) == (10, "-y")
    np.testing.assert_array_equal(values(clip), poses.reshape(-1, 6, 17, 3))


def test_a_pickle_inside_hdf5_runs_nothing(tmp_path):
    import h5py

    pandas_table(POSES).to_hdf(tmp_path / "a.h5", key="df", format="table")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        code = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR."
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(code)
    with pytest.raises(UserError, match="would run code"):
        read_clip(tmp_path / "a.h5", Reading())
    assert not (tmp_path / "ran").exists()


def test_deeplabcuts_labels_are_stills_unless_they_are_consecutive(tmp_path):
    lines = deeplabcut(POSES).splitlines()
    images = [f"labeled-data/a/img{n:03}.png" for n in (3, 40, 41, 95, 310, 388)]
    rows = [f"{image},{row.split(',', 1)[1]}" for image, row in zip(images, lines[3:], strict=True)]
    with pytest.raises(UserError, match="labelled still images"):
        read_clip(saved(tmp_path / "a.csv", "\n".join(lines[:3] + rows)), Reading())


def test_sleaps_files_bring_their_skeleton(tmp_path):
    import sleap_io

    names, poses = ["snout", "EarL", "back", "EarR"], PAIR[:, :, :4].copy()
    poses[1, 2, 1] = np.nan
    edges = [("snout", "EarL"), ("snout", "EarR"), ("back", "snout"), ("EarL", "EarR")]
    skeleton, video = sleap_io.Skeleton(names, edges), sleap_io.Video("a.mp4", open_backend=False)
    tracks = [sleap_io.Track("female"), sleap_io.Track("male")]

    def instance(pose, track):
        return sleap_io.PredictedInstance.from_numpy(
            pose[:, :2], skeleton, point_scores=pose[:, 2], score=1, track=track
        )

    frames = [
        sleap_io.LabeledFrame(video, t, list(map(instance, poses[:, t], tracks))) for t in range(6)
    ]
    labels = sleap_io.Labels(frames)
    sleap_io.save_slp(labels, str(tmp_path / "a.slp"))
    for preset in ("matlab", "standard"):
        sleap_io.save_analysis_h5(labels, str(tmp_path / f"{preset}.h5"), preset=preset)
    for path in tmp_path.iterdir():
        assert formats.individuals(path, Reading()) == ["female", "male"]
        (clip,) = formats.chunks(path, Reading(), individuals=["female", "male"])
        assert clip.skeleton.tree == {
            "snout": None,
            **dict.fromkeys(["ear_l", "back", "ear_r"], "snout"),
        }
        np.testing.assert_array_equal(values(clip), np.nan_to_num(poses))


def test_bvh_gives_positions_on_its_own_tree(tmp_path):
    clip = read_clip(saved(tmp_path / "A.BVH", BVH), Reading())
    assert clip.skeleton.tree == {"hips": None, "chest": "hips", "head": "chest"}
    assert (clip.fps, clip.up) == (30, "") and clip.joints.any(-1).all()
    bent = [[[0, 0, 0], [0, 10, 0], [0, 15, 0]], [[1, 2, 3], [1, 12, 3], [-4, 12, 3]]]
    np.testing.assert_allclose(clip.joints[0], bent, atol=1e-6)


def write_c3d(path):
    import ezc3d

    content = ezc3d.c3d()
    content["parameters"]["POINT"]["RATE"]["value"] = [120]
    content["parameters"]["POINT"]["LABELS"]["value"] = [*COCO.joints, "LKneeAngles"]
    content.add_parameter("POINT", "ANGLES", ["LKneeAngles"])
    points = np.ones((4, 18, 6))
    points[:3, :17] = MARKERS.T
    content["data"]["points"] = points
    content.write(str(path))
    return path


def test_c3d_and_trc_keep_a_lost_marker_in_its_place(tmp_path):
    for path in (write_c3d(tmp_path / "a.c3d"), saved(tmp_path / "a.trc", trc(MARKERS))):
        clip = read_clip(path, Reading())
        assert (clip.skeleton, clip.fps) == (COCO, 120)
        np.testing.assert_array_equal(clip.joints[0], np.nan_to_num(MARKERS))


def test_a_cut_recording_of_motion_capture_is_refused(tmp_path):
    whole = write_c3d(tmp_path / "a.c3d").read_bytes()
    for name, content in [("a.c3d", whole[:-900]), ("a.c3d", whole[:600]), ("a.bvh", BVH[:-26])]:
        with pytest.raises(UserError, match=f"{name}: "):
            read_clip(saved(tmp_path / name, content), Reading())


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [("a.slp", "sleap_io", "sleap"), ("a.bvh", "pybvh", "mocap"), ("a.c3d", "ezc3d", "mocap")],
)
def test_a_missing_library_is_named_by_its_extra(tmp_path, monkeypatch, name, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UserError, match=rf"pip install 'skeljax\[{extra}\]'"):
        read_clip(saved(tmp_path / name, "x"), Reading())


def test_mmactions_pickle_of_one_video(tmp_path):
    content = {"keypoint": PAIR[..., :2], "keypoint_score": PAIR[..., 2]}
    clip = read_clip(saved(tmp_path / "a.pkl", pickle.dumps(content)), Reading())
    assert clip.skeleton == COCO
    np.testing.assert_array_equal(values(clip), PAIR)


@pytest.mark.parametrize("after", ["", " 0.87", " 0.87 3"])
def test_yolos_frames(tmp_path, after):
    for frame in (0, 1, 2, 4, 5):
        saved(tmp_path / f"labels/a_{frame + 8}.txt", yolo(PAIR[:, frame], after))
    clip = read_clip(tmp_path, Reading())
    expected = PAIR / np.float32([2000, 2000, 1]) * (np.arange(6) != 3)[:, None, None]
    assert (clip.skeleton, clip.start) == (COCO, 8)
    np.testing.assert_array_equal(values(clip), expected)
    with pytest.raises(UserError, match="single frame of YOLO's"):
        read_clip(tmp_path / "labels/a_8.txt", Reading())


@pytest.mark.parametrize("shape", [(17, 3), (51,), (1, 51)])
def test_an_array_for_each_frame(tmp_path, shape):
    for frame in (0, 1, 2, 4, 5):
        saved(tmp_path / f"{frame + 8}.npy", POSES[frame].reshape(shape))
    clip = read_clip(tmp_path, Reading(skeleton="coco17"))
    assert clip.start == 8
    np.testing.assert_array_equal(values(clip)[0], POSES * (np.arange(6) != 3)[:, None, None])
    saved(tmp_path / "14.npy", np.ones(34))
    with pytest.raises(UserError, match=r"14.npy has the shape \(34,\)"):
        read_clip(tmp_path, Reading(skeleton="coco17"))
