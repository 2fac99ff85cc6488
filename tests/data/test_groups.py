import pytest

from skeljax.data.groups import connected, originals


def test_clips_are_connected_through_any_column():
    names = connected(["bob", "ann", "", "", "", ""], ["x", "x", "x", "y", "y", "z"])
    assert names.tolist() == ["ann", "ann", "ann", "copies of 3", "copies of 3", ""]


@pytest.mark.parametrize(
    "copy",
    [
        "left/c1_flip.csv",
        "left/c1_aug12.csv",
        "left/c1_aug_2.csv",
        "left/C1 - Copy (2).csv",
        "left/c1flipped.csv",
        "left/mirror_c1.csv",
        "left/c1_rot-15_noise.csv",
        "left/augmented/c1.csv",
        "left/c1.npy",
        "right/c1_flip.csv",
    ],
)
def test_a_copy_is_known_by_its_name(copy):
    names = ["left/c1.csv", copy, "left/c2.csv", "left/c12.csv", "left/ann/c1.csv"]
    keys = originals(names, ["left", "right"])
    assert [keys.index(key) for key in keys] == [0, 0, 2, 3, 4]


@pytest.mark.parametrize(
    "names",
    [
        ["left/1.csv", "back flip/1.csv"],
        ["back flip/flip_1.csv", "back flip/flip_2.csv", "back flip/flip3.csv"],
        ["left/aug1.csv", "left/aug2.csv"],
        ["left/take_flip_1.csv", "left/take_flip_2.csv"],
        ["left/take.1", "left/take.2"],
    ],
)
def test_other_names_are_not_copies(names):
    assert len(set(originals(names, ["left", "back flip"]))) == len(names)


def test_deeplabcuts_filtered_results_are_copies():
    names = ["a/m1DLC_1000.csv", "a/m1DLC_1000_filtered.csv", "a/m2DLC_1000.csv"]
    first, second, third = originals(names, ["a"])
    assert first == second != third
