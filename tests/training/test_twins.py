import dataclasses

from skeljax.settings.spec import Spec
from skeljax.skeleton import Skeleton
from skeljax.storage.run import RunDirectory
from tests.training import small


def test_a_begun_work_directory_keeps_its_mirror_twins(tmp_path, monkeypatch):
    data = small.dataset()
    usual = data.shape.skeleton
    joints = tuple(joint.replace("_", "") for joint in usual.joints)
    earlier = Skeleton("own", joints, usual.parents)  # which finds no side within a word
    today = Skeleton.from_tree("own", earlier.tree)
    assert earlier.mirror == tuple(range(15)) != today.mirror == usual.mirror

    def trainer(skeleton):
        shape = dataclasses.replace(data.shape, skeleton=skeleton)
        return small.trainer(tmp_path, data=dataclasses.replace(data, shape=shape))

    stored = Spec(trainer(earlier).dataset.shape, data.classes)
    assert trainer(today).dataset.shape.skeleton.mirror == today.mirror  # Nothing has trained.
    monkeypatch.setattr(RunDirectory, "stored_spec", lambda _: stored)
    assert trainer(today).dataset.shape.skeleton.mirror == earlier.mirror
