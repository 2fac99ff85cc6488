"""Generated clips that are quick to learn, and ways to run the commands on them."""

import importlib
import json

import numpy as np

from skeljax.skeleton import load_skeleton


def run(command, *words):
    importlib.import_module(f"skeljax.{command}").main([str(word) for word in words])


def results_in(workdir):
    return json.loads((workdir / "results.json").read_text(encoding="utf-8"))


def gesture(label, seed, joints=17):
    """[T, V, 2] pixels. Each class swings the body's joints apart along an axis of its own."""
    rng = np.random.default_rng(seed)
    frames = rng.integers(10, 20)
    pose = np.random.default_rng(0).uniform(-100, 100, (joints, 2))
    swing = np.array([[0, 0], [1, 0], [0, 1]])[label] * np.linspace(-1, 1, frames)[:, None, None]
    return pose * (1 + swing) + rng.normal(0, 2, (frames, joints, 2)) + rng.uniform(300, 800, 2)


def save_csv(path, clip):
    """A clip of COCO's joints, with their names."""
    header = ",".join(f"{j}_{axis}" for j in load_skeleton("coco17").joints for axis in "xy")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, clip.reshape(len(clip), -1), delimiter=",", header=header, comments="")
