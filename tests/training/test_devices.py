"""The same recipe on one, two and eight virtual devices."""

import json
import math
import shutil

import numpy as np
import pytest

from tests.training import small


def on_devices(count, folder, *only):
    variables = {"JAX_NUM_CPU_DEVICES": count, **small.HASTE}
    small.finish(small.spawn("tests.training.jobs", "on_devices", folder, *only, **variables))
    return folder


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return on_devices(2, tmp_path_factory.mktemp("two"), "gcn")


@pytest.fixture(scope="module")
def eight(tmp_path_factory, stopped):
    folder = tmp_path_factory.mktemp("eight")
    shutil.copytree(stopped, folder / "moved")
    return on_devices(8, folder)


def programs(folder):
    return json.loads((folder / "programs.json").read_text())


def test_batches_and_losses_do_not_depend_on_the_devices(trained, two, eight):
    batches = np.load(trained / "batches.npy")
    assert batches.shape == (6, 16)
    for workdir, runs in [(two / "new", ["gcn"]), (eight / "new", small.RUNS)]:
        np.testing.assert_array_equal(np.load(workdir / "batches.npy"), batches)
        for run in runs:
            assert len(small.losses(workdir / run)) == 6
            expected = small.losses(trained / run)
            np.testing.assert_allclose(small.losses(workdir / run), expected, rtol=0, atol=1e-5)


def test_every_stage_gives_the_one_device_result(trained, two, eight):
    small.assert_same_weights(eight / "new", trained, 1e-5, ["gcn"])  # Adam magnifies rounding.
    small.assert_same_scores(eight / "new", trained)
    small.assert_same_scores(two / "new", trained, ["gcn"])


def test_a_moved_checkpoint_continues_on_other_devices(trained, eight):
    assert sorted(path.name for path in eight.glob("moved/gcn/checkpoints/*")) == ["3", "6"]
    small.assert_same_weights(eight / "moved", trained, 1e-4, ["gcn"])


def test_devices_exchange_no_activation(eight):
    found = programs(eight)
    # Eight devices share each of the two groups. Packing moves input poses, which are [2 groups,
    # 16 rows, 15 joints, 8 frames, 3 coordinates]. Any layer's output for the batch is larger.
    poses, smallest_activation = 2 * 16 * 15 * 8 * 3, 2 * 16 * 15 * 8 * 8
    assert max(map(math.prod, found["backbone"]["exchanged"])) <= poses < smallest_activation
    assert found["descriptors"]["exchanged"] == found["vectors"]["exchanged"] == []
    assert found["map_share"] == 1 / 8


def test_devices_with_groups_of_their_own_exchange_only_gradients_and_statistics(two):
    exchanged = programs(two)["backbone"]["exchanged"]
    assert [len(shape) for shape in exchanged] == [1, 1]


def test_each_device_does_its_share_of_the_work(two, eight):
    few, many = programs(two)["backbone"], programs(eight)["backbone"]
    # Each of two devices has a group of 11 packed rows. Each of eight has 2 rows of both groups.
    assert many["flops"] < 0.45 * few["flops"]
    assert many["bytes"] < 0.5 * few["bytes"]
