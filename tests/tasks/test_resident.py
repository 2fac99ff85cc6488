import dataclasses

import jax
import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.memory import in_memory
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Reading
from skeljax.settings.recipe import Run
from skeljax.skeleton import load_skeleton
from skeljax.tasks import classification


def test_clips_that_stay_on_an_accelerator_come_back_as_they_are_fetched(monkeypatch, tmp_path):
    rng, skeleton = np.random.default_rng(0), load_skeleton("penn13")
    clips = [
        Clip(rng.normal(size=(1, 4 + n, 13, 2)), skeleton, rng.uniform(size=(1, 4 + n, 13)))
        for n in range(12)
    ]
    dataset = in_memory(clips, [0, 1] * 6, Reading(repair=False))
    monkeypatch.setattr(classification, "_UPLOADED", 3)
    hardware = dataclasses.replace(Hardware.here(), cpu_forms=False)
    task = classification.Classification(Run("gcn"), hardware)
    wanted = [np.array([11, 2, 2, 7]), np.array([0, 9, 5, 4])]
    with task.examples(None, dataset, np.array([9, 2, 4, 11, 0, 5, 7]), tmp_path) as fetch:
        for found, expected in zip(fetch(wanted), dataset.fetch(wanted), strict=True):
            assert isinstance(found.joints, jax.Array)
            jax.tree.map(np.testing.assert_array_equal, found, expected)
