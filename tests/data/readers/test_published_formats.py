import json
import struct
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from skeljax.data.readers import kinetics, matlab, ntu, nw_ucla, penn_action, sbu, utd_mhad
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests import dataset_files as files
from tests import ntu_files
from tests.dataset_files import kinetics_person, values


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_matlab_arrays_are_those_that_scipy_wrote(dtype, compressed):
    array = np.arange(-7, 23).reshape(2, 3, 5).astype(dtype)
    data = files.matlab(compressed, other={"a": 1}, numbers=array, n=array[0, 0, 0], word="squat")
    numbers, scalar, word = matlab.load_arrays(data, ["numbers", "n", "word"])
    np.testing.assert_array_equal(numbers, array, strict=True)
    assert scalar.tolist() == [[array[0, 0, 0]]]
    assert word.tolist() == ["squat"]


def test_a_matlab_stream_that_was_flushed_but_not_ended_is_read():
    plain, packer = files.matlab(False, x=[1, 2]), zlib.compressobj()
    packed = packer.compress(plain[128:]) + packer.flush(zlib.Z_SYNC_FLUSH)
    (x,) = matlab.load_arrays(plain[:128] + struct.pack("<II", 15, len(packed)) + packed, ["x"])
    assert x.tolist() == [[1, 2]]


def test_a_matlab_file_that_unpacks_without_end_is_refused():
    packed = zlib.compress(bytes(matlab.MAX_UNPACKED_BYTES + 8), 1)
    with pytest.raises(UserError, match="unpacks to more than"):
        matlab.load_arrays(files.matlab() + struct.pack("<II", 15, len(packed)) + packed, ["x"])


@pytest.mark.reference
@pytest.mark.parametrize(
    ("archive", "names"),
    [
        ("utd_mhad/Skeleton.zip", ["d_skel"]),
        ("penn_action/labels.zip", ["action", "x", "y", "visibility", "train"]),
    ],
)
def test_real_matlab_files_are_read_as_scipy_reads_them(shared, archive, names):
    with zipfile.ZipFile(shared / "datasets" / archive) as members:
        for member in members.namelist()[1::5]:
            expected = scipy.io.loadmat(members.open(member))
            arrays = matlab.load_arrays(members.read(member), names)
            for name, array in zip(names, arrays, strict=True):
                np.testing.assert_array_equal(array, expected[name])


def test_utd_mhad_is_put_in_the_order_of_the_sdk():
    stored = values(20, 3, 4)
    clip = utd_mhad.read(files.matlab(d_skel=stored), Reading())
    for joint, row in [("head", 0), ("spine_shoulder", 1), ("spine_base", 3), ("right_foot", 19)]:
        assert np.allclose(clip.joints[0, :, clip.skeleton.joints.index(joint)], stored[row].T)
    assert len(utd_mhad.read(files.matlab(d_skel=stored[..., 0]), Reading())) == 1


def test_nw_ucla_is_read_as_it_is():
    assert np.allclose(nw_ucla.read(files.nw_ucla(), Reading()).joints, values(1, 3, 20, 3))


def test_penn_action_tells_hidden_joints_from_placeholders():
    x, y = np.full((1, 13), 200, np.uint8), np.full((1, 13), 300, np.uint16)
    x[0, 0] = y[0, 0] = 1
    visibility = np.arange(13)[None] > 1
    clip = penn_action.read(files.matlab(x=x, y=y, visibility=visibility), Reading())
    assert clip.joints[0, 0, :3].tolist() == [[0, 0], [200, 300], [200, 300]]
    assert clip.confidence[0, 0, :3].tolist() == [0, 0, 1]


def test_sbu_is_in_metres_with_y_up():
    x, y, z = np.moveaxis(values(3, 90).reshape(3, 2, 15, 3).swapaxes(0, 1), -1, 0)
    millimetres = np.stack([1280 - 2560 * x, 960 - 1920 * y, 10000 * z / 7.8125], -1)
    assert np.allclose(sbu.read(files.sbu(), Reading()).joints, millimetres / 1000, atol=1e-6)


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b",", b";").replace(b".", b","),
        lambda data: data.replace(b",", b"\t"),
        lambda data: data.replace(b"\r\n", b",,\n\n"),
        lambda data: b"\xef\xbb\xbfTake one\nframe,x,y\n" + data,
        lambda data: b"\n".join(reversed(data.splitlines())),
    ],
)
def test_sbu_as_spreadsheets_save_it(resave):
    expected = sbu.read(files.sbu(), Reading()).joints
    np.testing.assert_array_equal(sbu.read(resave(files.sbu()), Reading()).joints, expected)


def test_kinetics_follows_people_whose_scores_cross():
    frames = []
    for time, order in enumerate([1, -1] * 6):
        pair = [kinetics_person(0.2, 0.9 if time % 3 else 0.4), kinetics_person(0.8, 0.6)]
        frames.append([*pair[::order], kinetics_person(0.5, 0.05)])

    def on_the_left(bodies):
        clip = kinetics.read(files.kinetics(frames), Reading(bodies=bodies))
        assert clip.joints.shape == (2, 13, 18, 2)
        assert not clip.joints[:, 0].any()
        assert clip.confidence[:, 1:].min() > 0.3
        return (clip.joints[0, 1:, 0, 0] < 0).tolist()

    assert on_the_left("tracked") == [True] * 12
    assert on_the_left("energy") == [False, True, True] * 4
    assert on_the_left("first") == [True, False] * 6


@pytest.mark.parametrize("bodies", ["tracked", "energy", "first"])
def test_kinetics_centres_detected_joints_only(bodies):
    person = {"pose": [0.75, 0.25] * 17 + [0, 0], "score": [0.5] * 17 + [0]}
    clip = kinetics.read(files.kinetics([[person]], first=0), Reading(bodies=bodies))
    assert clip.joints[0, 0, 16:].tolist() == [[0.25, -0.25], [0, 0]]
    assert clip.confidence[0, 0, 16:].tolist() == [0.5, 0]
    for nobody in ([], [[], []]):
        assert not kinetics.read(files.kinetics(nobody), Reading(bodies=bodies)).joints.any()


@pytest.mark.reference
def test_real_kinetics_clips_by_score_are_the_top_two_of_each_frame(shared):
    paths = sorted((shared / "formats/kinetics_skeleton").glob("*/*.json"))
    assert len(paths) == 13
    for path in paths:
        clip = kinetics.read(path.read_bytes(), Reading(bodies="energy"))
        for frame in json.loads(path.read_bytes())["data"]:
            best = sorted((sum(person["score"]) for person in frame["skeleton"]), reverse=True)
            kept = clip.confidence[:, frame["frame_index"]].sum(-1)
            np.testing.assert_allclose(kept, [*best, 0, 0][: len(kept)], atol=1e-4)


@pytest.mark.parametrize(
    ("reader", "data", "message"),
    [
        (utd_mhad, b"", "not a MATLAB file"),
        (utd_mhad, files.utd_mhad()[:-9], "truncated or garbled"),
        (utd_mhad, files.matlab(d_iner=values(9, 6)), "no array named 'd_skel'"),
        (utd_mhad, files.matlab(d_skel=values(25, 3, 4)), r"shape \(25, 3, 4\)"),
        (utd_mhad, files.matlab(d_skel=1j * values(20, 3, 4)), "no array named"),
        (penn_action, files.matlab(x=values(4, 13), y=values(3, 13), visibility=1), "y has"),
        (nw_ucla, files.nw_ucla()[:-9], "not valid JSON"),
        (nw_ucla, b"[" * 100_000, "not valid JSON"),
        (nw_ucla, b'{"skeletons": []}', "one or more frames"),
        (nw_ucla, files.nw_ucla().replace(b"]]]", b", 1]]]"), "frame 3 is not 20 × 3"),
        (sbu, b"a title\n", "no row of numbers"),
        (sbu, files.sbu()[:-20], "line 3: a row has 91 fields"),
        (sbu, files.sbu().replace(b"\n2,", b"\n2,x"), "line 2: 'x0"),
        (sbu, files.sbu() * 2, "line 4: '1' is not a new frame"),
        (kinetics, b"{}", "list of frames"),
        (kinetics, files.kinetics([[]], first=10**9), "frame_index is 1000000000"),
        (kinetics, files.kinetics([[]], first=-1), "frame_index is -1"),
        (kinetics, files.kinetics([[], []]).replace(b"2", b"1"), "entry 2.*repeated"),
        (kinetics, files.kinetics([[{}] * 65]), "65 people"),
        (kinetics, files.kinetics([[[]]]), "each person must be an object"),
        (kinetics, files.kinetics([[{"pose": [0] * 50}]]), "pose of detection 1 is not 36"),
    ],
    ids=range(21),
)
def test_bad_files_are_refused_with_the_cause(reader, data, message):
    with pytest.raises(UserError, match=message):
        reader.read(data, Reading())


SAMPLES = {
    "ntu": (ntu, ntu_files.clip_file(frames=2, people=2)),
    "utd_mhad": (utd_mhad, files.matlab(False, d_skel=values(20, 3, 1))),
    "penn_action": (penn_action, files.penn_action()),
    "nw_ucla": (nw_ucla, files.nw_ucla()),
    "sbu": (sbu, files.sbu()),
    "kinetics": (kinetics, files.kinetics([[kinetics_person(0.2), kinetics_person(0.7)]] * 2)),
}
TOKENS = [b"nan", b"1e39", b"1e999", b"null", b"-", b"\n", b" ", b",", b'"', b"[", b"\0", b"9" * 12]
EDITS = st.tuples(
    st.integers(0, 250) | st.integers(0, 10_000),
    st.integers(0, 6),
    st.binary(max_size=4) | st.sampled_from(TOKENS),
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=150)
@given(st.lists(EDITS, min_size=1, max_size=3), st.sampled_from(["tracked", "energy", "first"]))
def test_garbled_files_give_a_finite_clip_or_a_short_error(name, edits, bodies):
    reader, sample = SAMPLES[name]
    data = bytearray(sample)
    for place, removed, inserted in edits:
        data[place % len(data) : place % len(data) + removed] = inserted
    try:
        clip = reader.read(bytes(data), Reading(bodies=bodies))
    except UserError as error:
        assert len(str(error)) < 300
    else:
        assert clip.joints.size
        assert np.isfinite(clip.joints).all()


def test_every_wrong_byte_in_a_matlab_header_is_survived():
    sample = SAMPLES["utd_mhad"][1]
    expected = utd_mhad.read(sample, Reading()).joints
    refused = 0
    for place in range(124, 200):
        for byte in (0, 1, 14, 15, 255):
            try:
                clip = utd_mhad.read(
                    sample[:place] + bytes([byte]) + sample[place + 1 :], Reading()
                )
            except UserError:
                refused += 1
            else:
                np.testing.assert_array_equal(clip.joints, expected)
    assert refused > 100
