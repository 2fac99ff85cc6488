import re

import numpy as np
import pytest

from skeljax.data.readers import read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests.pose_files import COCO, csv_text, deeplabcut, long, motion, saved, values, wide

POSES = motion()
WIDE = wide(POSES)
SAVED_AS = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "decimal commas": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": str.upper,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "Séance 3; camera A, left\n\n" + text,
    "footer": lambda text: text + "Total,1,2\nExported today\n",
    "trailing separators": lambda text: text.replace("\n", ",\n"),
}


@pytest.fixture
def read(tmp_path):
    return lambda text, **reading: read_clip(saved(tmp_path / "a.csv", text), Reading(**reading))


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("write", [wide, long, deeplabcut])
def test_a_file_as_people_save_it_gives_the_same_clip(read, write, change):
    clip = read(change(write(POSES)))
    assert clip.skeleton == COCO
    np.testing.assert_array_equal(values(clip), POSES[None])


@pytest.mark.parametrize("lost", ["", "NaN", "n/a"])
@pytest.mark.parametrize("write", [wide, long, deeplabcut])
def test_an_empty_cell_is_a_lost_joint(read, write, lost):
    poses, expected = POSES.copy(), POSES.copy()
    poses[0, 3, 0] = poses[4] = np.nan
    expected[0, 3] = expected[4] = 0
    np.testing.assert_array_equal(values(read(write(poses).replace("nan", lost)))[0], expected)


@pytest.mark.parametrize(
    "heading", ["L{joint}_{axis}", "{axis}{joint}", "joint {joint} {axis} (m)"]
)
def test_numbered_columns_in_three_dimensions(read, heading):
    poses = motion(load_skeleton("mediapipe33"), dimensions=3)
    clip = read(wide(poses, range(33), heading))
    assert clip.skeleton.name == "mediapipe33"
    np.testing.assert_array_equal(values(clip)[0], poses)


def test_a_long_file_may_leave_out_lost_joints(read):
    lines = long(POSES, range(17)).splitlines(keepends=True)
    del lines[3]
    expected = POSES.copy()
    expected[0, 2] = 0
    np.testing.assert_array_equal(values(read("".join(lines), skeleton="coco17"))[0], expected)


def test_visibility_that_is_always_zero_is_no_confidence(read):
    clip = read(wide(POSES * np.float32([1, 1, 0])))
    assert clip.confidence is None
    np.testing.assert_array_equal(clip.joints[0], POSES[..., :2])


@pytest.mark.parametrize("step", [1, 5])
def test_skipped_frames_are_empty_at_any_frame_rate(read, step):
    times = np.array([0, 1, 2, 5, 6, 7])
    clip = read(wide(POSES, frames=100 + step * times))
    assert (clip.start, clip.step) == (100, step)
    assert len(clip) == 8 and not clip.joints[0, 3:5].any()
    np.testing.assert_array_equal(values(clip)[0, times], POSES)


def test_people_and_animals_are_told_apart_by_their_ids(read):
    bodies = np.stack([POSES, motion(at=310, scale=0.8)])
    bodies[:, 3:, :, 0] += np.float32([[[900]], [[-900]]])  # too far to follow by position
    np.testing.assert_array_equal(values(read(deeplabcut(bodies))), bodies)
    header, *rows = wide(
        bodies.swapaxes(0, 1).reshape(12, 17, 3), frames=np.arange(12) // 2
    ).split()
    text = "\n".join([f"{header},person", *(f"{row},{'ab'[n % 2]}" for n, row in enumerate(rows))])
    np.testing.assert_array_equal(values(read(text)), bodies)


@pytest.mark.parametrize(
    "heading", ["{joint}_{body}_{axis}", "Mouse{body}_{joint}_{axis}", "p{body}.{joint}.{axis}"]
)
def test_bodies_may_be_numbered_in_the_headings(read, heading):
    bodies = np.stack([POSES, motion(at=900, scale=0.8)])
    header = [
        heading.format(joint=j, body=b, axis=a) for b in "12" for j in COCO.joints for a in "xyp"
    ]
    rows = ([frame, *pose.ravel()] for frame, pose in enumerate(bodies.swapaxes(0, 1)))
    np.testing.assert_array_equal(values(read(csv_text([["", *header], *rows]))), bodies)


@pytest.mark.parametrize(("separator", "mark"), [("\t", ","), (";", "."), (",", ".")])
@pytest.mark.parametrize("write", [wide, long])
def test_thousands_among_hundreds_are_not_taken_for_decimals(read, write, separator, mark):
    pixels = np.ones((6, 17, 3), int)
    pixels[..., 0], pixels[..., 1] = 997 + np.arange(6)[:, None], 400 + np.arange(17)
    text = write(pixels).replace(",", separator)
    with pytest.raises(UserError, match=f"in '1{mark}000' may mark thousands"):
        read(re.sub(r"\b1(00\d)", rf"1{mark}\1", text))


def test_whole_pixels_may_have_a_confidence_with_three_decimals(read):
    poses = np.dstack([POSES[..., :2].round(), np.ones((6, 17))]).astype(int)
    text = wide(poses, frames=range(2, 8)).replace(",1,", ",1.000,")
    np.testing.assert_array_equal(values(read(text))[0], poses)


def test_a_table_of_several_classes_is_not_one_clip(read):
    assert len(read(wide(POSES, frames=["wave"] * 6).replace("frame", "class"))) == 6
    with pytest.raises(UserError, match=r"holds 3 clips, by its column 'class' \(a, b"):
        read(wide(POSES, frames="aabbaa").replace("frame", "class"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WIDE.split("\n", 1)[1], r"first of its 52 unnamed columns .*columns=-,17\*xyc"),
        ("hello\nthere", "no header row .* It begins with 'hello'"),
        (WIDE.split("\n")[0], "no pose in any frame"),
        (WIDE[:-60], r"line 7: \d+ cells, but the header has 52"),
        (WIDE.replace(".", ","), r"line 2: \d+ cells, but the header has 52"),
        (WIDE.replace(str(POSES[1, 0, 0]), "#REF!"), "line 3: '#REF!' in column 2 is not a number"),
        (WIDE.replace(str(POSES[1, 0, 0]), '"1,234"'), "line 3: .* may mark thousands or decimals"),
        (WIDE.replace("nose_y", "note"), "no column gives the y of 'nose'"),
        (WIDE.replace("nose_y", "nose_x"), "two columns give the x of 'nose'"),
        (WIDE.encode("utf-16"), "not UTF-8"),
        (wide(POSES, frames=[0, 1, 2, 0, 1, 2]), "line 5: frame 0 comes after frame 2"),
        (wide(POSES, frames=[0, 1, 1, 2, 3, 4]), "line 4: frame 1 is listed twice"),
        (wide(POSES, frames=[0, 1, 2, 3, 4, "1.000"]), "'1.000' is not a frame number"),
        (wide(POSES, frames=[0, 1, 2, 3, 4, 10**9]), "jumps from frame 4 to 1000000000"),
        (long(POSES).replace("left_eye", "nose"), "line 3: frame 0 has the joint 'nose' twice"),
        (long(POSES).replace("frame", "when"), "needs columns frame, landmark, x, y"),
        (deeplabcut(POSES).replace("coords", "axes"), "DeepLabCut's header rows"),
    ],
    ids=lambda value: "" if len(value) > 80 else None,
)
def test_a_doubtful_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(UserError, match=f"a.csv: .*{cause}"):
        read(text)
