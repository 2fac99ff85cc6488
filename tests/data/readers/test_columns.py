"""How a table's columns are told: by their headings, by their number, or by a description."""

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from skeljax.data import cleaning
from skeljax.data.readers import formats, read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests.pose_files import COCO, csv_text, long, motion, saved, values, wide

POSES = motion(frames=12)
ROWS = POSES.reshape(12, -1)
PAIR = np.stack([POSES, motion(frames=12, at=900, scale=0.8)])
HOLISTIC = load_skeleton("holistic75")


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", expected=None, **reading):
        return read_clip(saved(tmp_path / name, content), Reading(**reading), expected)

    return read


@pytest.mark.parametrize(
    "text",
    [
        csv_text(ROWS),
        "Take 3, left camera\n\n" + csv_text(ROWS).replace("\n", ",\n"),
        csv_text(ROWS).replace(",", ";").replace(".", ","),
        "# a comment\n" + csv_text(ROWS).replace(",", " "),
        "A title,,\n" + "," * 50 + "\n" + csv_text(ROWS),
        csv_text([np.arange(51.0), *ROWS]),
        csv_text([range(50, -1, -1), *ROWS[:, ::-1]]),
        csv_text([["", *range(51), "label"], *([n, *row, 3] for n, row in enumerate(ROWS))]),
        csv_text([["Frame", *(f"f{n}" for n in range(1, 52))], *np.c_[np.arange(12), ROWS]]),
        csv_text(["wave", *row] for row in ROWS),
        "# " + wide(POSES).replace(",", "  "),
    ],
    ids=range(11),
)
def test_flat_rows_are_settled_by_their_width(read, text):
    clip = read(text, "a.txt", skeleton="coco17")
    assert clip.start == 0
    np.testing.assert_array_equal(values(clip)[0], POSES)


@pytest.mark.parametrize(
    ("rows", "cause", "columns"),
    [
        (np.c_[np.arange(12), ROWS], "the first of its 52", "-,17*xyc"),
        (np.c_[np.arange(12) / 30 + 0.01, ROWS / 1e4], "the first of its 52", None),
        (np.c_[ROWS, np.full(12, 2)], "the last of its 52", "17*xyc,-"),
        (POSES.swapaxes(1, 2).reshape(12, -1), "every x before any y", "17*x,17*y,17*z"),
        (np.c_[np.ones((12, 2)), ROWS], "no known layout has its 53", None),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_a_width_that_only_seems_to_fit_is_asked_about(read, name, rows, cause, columns):
    content = rows if name == "a.npy" else csv_text(rows)
    with pytest.raises(UserError, match=cause) as refusal:
        read(content, name, skeleton="coco17" if "x before" in cause else "")
    if columns:
        assert f"columns={columns}'" in str(refusal.value)
        clip = read(content, name, columns=columns.replace("z", "c"), skeleton="coco17")
        np.testing.assert_array_equal(values(clip)[0], POSES)


def test_lost_joints_at_the_end_of_every_row_still_count(read):
    poses = POSES.copy()
    poses[:, 12:] = np.nan  # which leaves as many values as 18 joints have in 2-D
    clip = read(csv_text(poses.reshape(12, -1)).replace("nan", ""), skeleton="coco17")
    np.testing.assert_array_equal(values(clip)[0], np.nan_to_num(poses))


def test_a_description_gives_times_and_bodies(read):
    rows = np.c_[1000 + 40 * np.arange(12), PAIR.swapaxes(0, 1).reshape(12, -1)]
    stated = {"columns": "time_ms, person1:17*xyc, person2:17*xyc", "skeleton": "coco17"}
    clip = read(csv_text([[f"Spalte {'a' * n}" for n in range(103)], *rows]), **stated)
    assert (clip.fps, clip.start) == (25, 25)
    np.testing.assert_array_equal(values(clip), PAIR)


def test_headings_can_be_renamed(read):
    text = long(POSES).replace("frame,landmark,x,y", "Bild,Punkt,U,W")
    clip = read(text, columns="bild=frame,Punkt=joint,U=x,W=y")
    np.testing.assert_array_equal(values(clip)[0], POSES)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("17*xy", "has 51 columns, but .* lists 34"),
        ("17xyc", "has '17xyc'. List headings"),
        ("a=b,17*xyc", "either lists all"),
        ("999999*xyz", "more than 100,000 columns"),
    ],
)
def test_a_bad_description_is_refused(read, columns, cause):
    with pytest.raises(UserError, match=cause):
        read(csv_text(ROWS), columns=columns)


def test_a_models_description_yields_to_headings_and_to_other_widths(read):
    for text in (wide(POSES[:, ::-1], COCO.joints[::-1]), csv_text(ROWS)):
        clip = read(text, expected=COCO, columns="-,17*yxc")
        np.testing.assert_array_equal(values(clip)[0], POSES)


@pytest.mark.parametrize(
    "units", ["px," * 51 + "-", ",(px)" * 51, "[m]", "-," * 51, "s" + "," * 51]
)
def test_a_row_of_units_is_no_frame(read, units):
    header, rows = wide(POSES, frames="x" * 12).replace("frame", "note").split("\n", 1)
    clip = read(f"{header}\n{units}\n{rows}")
    assert clip.start == 0
    np.testing.assert_array_equal(values(clip)[0], POSES)


def test_parquet_and_workbooks_are_tables(tmp_path):
    import openpyxl

    poses = POSES.round(3)
    poses[3, 2] = poses[7] = np.nan
    text = wide(poses).replace("nan", "")
    table = pyarrow.csv.read_csv(saved(tmp_path / "a.csv", text))
    pyarrow.parquet.write_table(table.append_column("tags", [[[1]] * 12]), tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Recorded on Monday"])
    sheet = book.create_sheet("Poses")
    for row in [["A title"], [], table.column_names, *(r.values() for r in table.to_pylist())]:
        sheet.append(list(row))
    book.save(tmp_path / "a.xlsx")
    for name in ("a.parquet", "a.xlsx"):
        clip = read_clip(tmp_path / name, Reading())
        np.testing.assert_array_equal(values(clip)[0], np.nan_to_num(poses))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="tables in the sheets 'Poses' and 'Poses Copy'"):
        read_clip(tmp_path / "a.xlsx", Reading())


OPENPOSE = (
    "Nose Neck R-Sho R-Elb R-Wr L-Sho L-Elb L-Wr R-Hip R-Knee R-Ank L-Hip L-Knee L-Ank R-Eye L-Eye "
    "R-Ear L-Ear"
)
FINGERS = ("thumb", "forefinger", "middle_finger", "ring_finger", "pinky_finger")
HAND = [f"{finger}{n}" for finger in FINGERS for n in range(1, 5)]
WHOLE_BODY = [
    *load_skeleton("wholebody133").joints[:23],
    *(f"face-{n}" for n in range(68)),
    *(f"{side}_{joint}" for side in ("left", "right") for joint in ["hand_root", *HAND]),
]


@pytest.mark.parametrize(
    ("names", "skeleton"),
    [
        (OPENPOSE.split(), "openpose18"),
        ([f"PoseLandmark.{joint.upper()}" for joint in HOLISTIC.joints[:33]], "mediapipe33"),
        (["wrist", *HAND], "hand21"),
        (WHOLE_BODY, "wholebody133"),
        ([f"{side}_hand_{n}" for side in ("left", "right") for n in range(21)], "hands42"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_estimators_names_find_their_layout(read, names, skeleton):
    poses = motion(load_skeleton(skeleton))
    clip = read(wide(poses[:, ::-1], names[::-1]))
    assert clip.skeleton.name == skeleton
    np.testing.assert_array_equal(values(clip)[0], poses)


@pytest.mark.parametrize(
    "box", ["x1,y1,x2,y2", "x_min,y_min,x_max,y_max", "box_cx,box_cy,box_x,box_y"]
)
def test_a_box_is_no_joint(read, box):
    text = wide(POSES, frames=["1,2,3,4"] * 12).replace("frame", box)
    np.testing.assert_array_equal(values(read(text))[0], POSES)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("frame", "{}"),
        ("frame,track_id", "{},-1"),
        ("image", "cam1/img_{}.jpg"),
        ("frame", "{}.png"),
        ("time", "{}"),
    ],
)
def test_untracked_rows_hold_several_bodies(read, heading, cell):
    order = [(t, body) for t in range(12) for body in ((0, 1) if t % 3 else (1, 0))]
    if "." in cell:
        order.sort(key=lambda row: str(row[0]))  # as a folder lists them
    poses = np.array([PAIR[body, t] for t, body in order])
    text = wide(poses, frames=[cell.format(t) for t, _ in order]).replace("frame", heading)
    np.testing.assert_array_equal(values(read(text)), PAIR)


def test_untracked_joints_hold_several_bodies(read):
    header, *rows = long(PAIR.swapaxes(0, 1).reshape(24, 17, 3)).splitlines()
    rows = [f"{place // 34},{row.split(',', 1)[1]}" for place, row in enumerate(rows)]
    np.testing.assert_array_equal(values(read("\n".join([header, *rows]))), PAIR)


def test_bodies_can_be_had_by_name(tmp_path):
    names = [f"{t},{who}" for t in range(12) for who in ("ann", "bob")]
    text = wide(PAIR.swapaxes(0, 1).reshape(24, 17, 3), frames=names)
    path = saved(tmp_path / "a.csv", text.replace("frame", "frame,person"))
    assert formats.individuals(path, Reading()) == ["ann", "bob"]
    (clip,) = formats.chunks(path, Reading(), individuals=["bob", "ann"])
    np.testing.assert_array_equal(values(clip), PAIR[::-1])


def holistic():
    """Its joints, and a table in which, as in MediaPipe, only the pose has a visibility."""
    poses = motion(HOLISTIC, dimensions=3)
    poses[:, 33:, 3] = 0
    names = [
        f"{part}{n}" for part, size in [("pose", 33), ("lh", 21), ("rh", 21)] for n in range(size)
    ]
    face = np.ones((6, 468, 4))
    text = wide(np.concatenate([poses, face], 1), [*names, *(f"face{n}" for n in range(468))])
    return poses[..., :3], text


def test_holistic_is_read_without_its_face(read):
    joints, text = holistic()
    clip = read(text.replace("1.0,1.0,1.0,1.0\n", "#REF!,,,\n"))
    assert clip.skeleton == HOLISTIC and clip.confidence.all()
    np.testing.assert_array_equal(clip.joints[0], joints)
    pose = np.concatenate([joints[:, :33], np.ones((6, 33, 1))], -1)
    parts = [pose, np.ones((6, 468, 3)), joints[:, 33:]]
    rows = np.concatenate([part.reshape(6, -1) for part in parts], 1)
    np.testing.assert_array_equal(read(rows, "a.npy").joints[0], joints)


def test_columns_of_joints_that_are_not_wanted_cause_no_error(read):
    broken = wide(POSES).replace("left_knee_y", "note").replace(str(POSES[2, 16, 0]), "#REF!")
    reading = Reading(joints=("upper_body",))
    clip = cleaning.clean(read(broken, joints=reading.joints), reading).clip
    assert clip.skeleton.joints == COCO.joints[:13]
    np.testing.assert_array_equal(values(clip)[0], POSES[:, :13])
    np.testing.assert_array_equal(values(read(broken, expected=clip.skeleton)), values(clip))
