import json

import pytest

from skeljax.errors import UserError
from skeljax.skeleton import builtin_skeletons, joint_key, load_skeleton

COCO = load_skeleton("coco17")


def undirected(edges):
    return {frozenset(edge) for edge in edges}


@pytest.mark.parametrize("name", builtin_skeletons())
def test_a_built_in_is_a_tree_whose_sides_match(name):
    skeleton = load_skeleton(name.upper())
    assert str(len(skeleton)) in name
    assert len(undirected(skeleton.edges)) == len(skeleton) - 1
    mirror = skeleton.mirror
    assert undirected((mirror[a], mirror[b]) for a, b in skeleton.edges) == undirected(
        skeleton.edges
    )
    for place, joint in enumerate(skeleton.joints):
        assert (mirror[place] != place) == ("left" in joint or "right" in joint)


@pytest.mark.reference
@pytest.mark.parametrize("name", ["ntu25", "openpose18", "coco17", "kinect20"])
def test_built_ins_have_the_published_edges_and_twins(shared, name):
    published = json.loads((shared / "reference/data/graphs.json").read_text())[name]
    skeleton = load_skeleton(name)
    assert undirected(skeleton.edges) == undirected(published["edges"])
    twins = [pair for pair in enumerate(skeleton.mirror) if pair[0] != pair[1]]
    assert undirected(twins) == undirected(published["flip_pairs"])


def test_spellings_of_a_joint_are_one_name():
    assert {joint_key(name) for name in ["Left Wrist", "leftWrist", "LEFT-WRIST "]} == {
        "left_wrist"
    }
    assert joint_key("te\u0302te") == joint_key("T\u00caTE")


def test_a_file_gives_any_skeleton(tmp_path):
    path = tmp_path / "mouse.json"
    path.write_text('{"Paw L": "Snout", "Snout": null, "Paw R": "snout"}', "utf-8-sig")
    mouse = load_skeleton(path)
    assert (mouse.name, mouse.parents, mouse.centre) == ("mouse", (1, 1, 1), 1)
    assert mouse.mirror == (2, 1, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": null, "b": "c"}', "'c', the parent of 'b', is not a joint"),
        ('{"a": null, "b": null}', "one tree"),
        ('{"a": "b", "b": "a"}', "one tree"),
        ('{"a": null, "b": "c", "c": "b"}', "one tree"),
        ('{"a": null, "b": "a", "b": "a"}', "each joint once"),
        ('{"a": null, "b": "a", "B": "a"}', "listed twice"),
        ('{"a": null, "?": "a"}', "a letter or a digit"),
        ('{"a": null}', "2 to 256 joints"),
        ('["a", "b"]', "one JSON object"),
        ('{"a": null,', "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="nested"),
    ],
)
def test_a_bad_skeleton_file_is_refused_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "bad.json"
    path.write_text(text)
    with pytest.raises(UserError, match=f"bad.json: .*{cause}"):
        load_skeleton(path)


def test_an_unknown_name_lists_the_built_ins():
    with pytest.raises(UserError, match=r"coco18: no such skeleton.*coco17"):
        load_skeleton("coco18")


def test_another_root_keeps_the_edges():
    turned = COCO.rooted_at(15)
    assert turned.centre == 15
    assert undirected(turned.edges) == undirected(COCO.edges)


def test_a_part_joins_each_joint_to_its_nearest_ancestor():
    part = COCO.only({"left_wrist", "left_shoulder", "nose"})
    assert part.tree == {"nose": None, "left_shoulder": "nose", "left_wrist": "left_shoulder"}


def test_a_part_without_the_root_is_still_one_tree():
    part = COCO.only({"left_wrist", "right_shoulder", "right_wrist"})
    assert part.tree == {
        "right_shoulder": None,
        "left_wrist": "right_shoulder",
        "right_wrist": "right_shoulder",
    }
