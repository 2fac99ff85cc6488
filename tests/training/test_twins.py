import dataclasses

from skeljax.skeleton import Skeleton
from tests.training import small


def test_a_begun_work_directory_keeps_its_mirror_twins(tmp_path):
    data = small.dataset()
    usual = data.shape.skeleton
    joints = tuple(joint.replace("_", "") for joint in usual.joints)
    earlier = Skeleton("own", joints, usual.parents)  # which finds no side within a word
    today = Skeleton.from_tree("own", earlier.tree)
    assert earlier.mirror == tuple(range(15)) != today.mirror == usual.mirror

    def trainer(workdir, skeleton):
        shape = dataclasses.replace(data.shape, skeleton=skeleton)
        changes = {"schedule.epochs": 1, "schedule.warmup_epochs": 0}
        return small.trainer(workdir, changes, dataclasses.replace(data, shape=shape))

    trainer(tmp_path / "begun", earlier).train(["gcn"])
    assert trainer(tmp_path / "begun", today).dataset.shape.skeleton.mirror == earlier.mirror
    assert trainer(tmp_path / "new", today).dataset.shape.skeleton.mirror == today.mirror
