import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

import skeljax
from skeljax import show
from skeljax.core.clip import Clip
from skeljax.data import demo
from skeljax.errors import UserError
from skeljax.figures import animation
from skeljax.figures.body import project
from skeljax.inference.model import Model
from tests.inference import tiny

WAVE = demo.perform(demo.CLASSES.index("wave"), 0, 0).take(frames=slice(6))


def pictures(data):
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(data)))
    return [(np.array(frame.convert("RGB"), int), frame.info["duration"]) for frame in frames]


@pytest.mark.parametrize(
    "axes",
    [
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[-1, 0, 0], [0, -1, 0], [0, 0, 1]],
        [[-1, 0, 0], [0, 0, 1], [0, 1, 0]],
        [[-1, 0, 0], [0, -1, 0]],
    ],
    ids=["y up", "y down", "z up", "image"],
)
def test_every_convention_gives_the_same_upright_body(axes):
    scene = project(Clip(WAVE.joints @ np.transpose(axes), WAVE.skeleton), turn=0, tilt=0)
    np.testing.assert_allclose(scene.joints, WAVE.joints[..., :2] * (-1, 1), atol=1e-6)


def test_people_have_colours_and_unseen_joints_are_not_drawn():
    joints = tiny.recording(3, people=2)[..., :2]
    joints[1] -= (700, 1000)
    joints[1, 0, 5] = 0  # at the origin, its bones would reach across to the first person
    joints[1, 2] = 0
    (both, _), (alone, _) = pictures(animation.gif(Clip(joints, tiny.SHAPE.skeleton)))
    warmth = both[..., 0] - both[..., 2]
    assert np.nonzero(warmth < -60)[1].max() < np.nonzero(warmth > 60)[1].min()
    assert not (alone[..., 0] - alone[..., 2] > 60).any()


def test_a_clip_plays_at_its_own_speed_unless_it_is_long(monkeypatch):
    assert sum(duration for _, duration in pictures(animation.gif(WAVE, fps=10))) == 600
    monkeypatch.setattr(animation, "MOST_PICTURES", 2)
    assert len(pictures(animation.gif(WAVE, fps=10))) == 2


def test_a_single_frame_of_nobody_can_be_drawn():
    nobody = Clip(np.zeros((1, 1, 25, 3)), WAVE.skeleton)
    assert len(pictures(animation.gif(nobody, "$x^$ 挥手"))) == 1


def test_the_command_draws_a_file_with_its_prediction(tmp_path, monkeypatch):
    model, titles, draw = Model({"tiny": tiny.trained()}, [1.0]), [], animation.gif
    model.probabilities = lambda clips: np.array([[0.1, 0.75, 0.15]])
    monkeypatch.setattr(skeljax, "load", lambda path: model)
    monkeypatch.setattr(animation, "gif", lambda *a, **k: titles.append(a[1]) or draw(*a, **k))
    np.save(tmp_path / "clip.npy", tiny.recording(6))
    show.main([str(tmp_path / "clip.npy"), f"--output={tmp_path}/a.gif", "--model=tiny"])
    assert titles == ["$x^$ <b> (75%)"]
    assert len(pictures((tmp_path / "a.gif").read_bytes())) == 3


def test_a_demo_clip_is_named_by_its_action(tmp_path):
    show.main(["demo:shake_hands", f"--output={tmp_path}/a.gif", "--fps=300"])
    first, _ = pictures((tmp_path / "a.gif").read_bytes())[0]
    assert (first[..., 0] - first[..., 2] > 60).any()  # the second person


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["demo:fly"], "Choose from drink"),
        (["demo:wave", "--output=clip.npy"], r"End it in \.gif"),
        (["clip.npy"], "--skeleton=coco17"),
        (["clip.npy", "--skeleton=coco17"], "with --dimensions=2"),
    ],
)
def test_mistakes_name_a_remedy(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    np.save("clip.npy", np.random.default_rng(0).random((5, 17, 3)))
    with pytest.raises(UserError, match=message):
        show.main(["--output=a.gif", *words])
    assert [path.name for path in tmp_path.iterdir()] == ["clip.npy"]
