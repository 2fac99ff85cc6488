"""Trains the PyTorch EfficientGCN-B0 on UTD-MHAD by the reference recipe, and prints its top-1.

Clips are centred on the first frame's spine, cropped to 75–100 %, resampled to 32 frames, turned
by up to 0.3 rad and scaled by up to 10 %. Nesterov SGD takes batches of 16 at a rate of 0.1, with
5 epochs of warm-up and then a cosine. The last epoch's model is scored on one view.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import nn

import peers
from peers.step import sgd, training_step
from skeljax.data.datasets import utd_mhad
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

FRAMES, BATCH, RATE, WARMUP_EPOCHS, EPOCHS = 32, 16, 0.1, 5, 60
SKELETON = load_skeleton("kinect20")


def read(source: Path) -> dict[str, tuple[list[np.ndarray], torch.Tensor]]:
    """The centred clips [T, V, 3] and the labels of the sides `train` and `test`."""
    entries = utd_mhad.catalogue(source, Reading(), 1).list_clips().entries
    spine, sides = SKELETON.joints.index("spine_mid"), {}
    for side in ("train", "test"):
        own = [entry for entry in entries if entry.side == side]
        clips = [entry.read().joints[0] for entry in own]
        sides[side] = [x - x[0, spine] for x in clips], torch.tensor([e.label for e in own])
    return sides


def resampled(clip: np.ndarray, span: float = 1, start: float = 0) -> np.ndarray:
    moments = (len(clip) - 1) * ((1 - span) * start + np.linspace(0, span, FRAMES))
    before = np.minimum(moments.astype(int), len(clip) - 2)
    return clip[before] + (moments - before)[:, None, None] * (clip[before + 1] - clip[before])


def augmented(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    turn = Rotation.from_euler("xyz", rng.uniform(-0.3, 0.3, 3)).as_matrix()
    return resampled(clip, rng.uniform(0.75, 1), rng.random()) @ (turn * rng.uniform(0.9, 1.1))


def as_batch(clips: list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.stack(clips, dtype=np.float32)[:, None])


def initialised(classes: int) -> nn.Module:
    """With the initial weights of EfficientGCN's authors."""
    model = peers.build("efficientgcn_b0", SKELETON, classes)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out")
            nn.init.zeros_(module.bias)
    nn.init.normal_(model.classifier.fc.weight, std=0.001)
    nn.init.zeros_(model.classifier.fc.bias)
    return model.to(memory_format=torch.channels_last)


def train(source: Path, seed: int, precision: str, groups: int, epochs: int) -> float:
    """The top-1 accuracy on the test side, from 0 to 1."""
    torch.manual_seed(seed)
    rng, sides = np.random.default_rng(seed), read(source)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    (clips, labels), model = sides["train"], initialised(len(utd_mhad.CLASSES)).to(device)
    optimiser, steps = sgd(model, RATE), len(clips) // BATCH
    step = training_step(model, optimiser, precision, groups)
    warmup = min(WARMUP_EPOCHS, epochs / 2)
    for epoch in range(epochs):
        order = rng.permutation(len(clips))[: steps * BATCH].reshape(steps, BATCH)
        for index, batch in enumerate(order):
            now = epoch + index / steps
            cosine = (1 + np.cos(np.pi * (now - warmup) / (epochs - warmup))) / 2
            optimiser.param_groups[0]["lr"] = RATE * float(now / warmup if now < warmup else cosine)
            joints = as_batch([augmented(clips[i], rng) for i in batch])
            step(joints.to(device), labels[batch].to(device))
    clips, labels = sides["test"]
    model.eval()
    with torch.inference_mode(), torch.autocast(device, torch.bfloat16, precision == "bfloat16"):
        batches = as_batch([resampled(clip) for clip in clips]).to(device).split(BATCH)
        answers = torch.cat([model(batch).argmax(1) for batch in batches]).cpu()
    return (answers == labels).float().mean().item()


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--source", type=Path, required=True)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    options.add_argument("--groups", type=int, default=1)
    options.add_argument("--epochs", type=int, default=EPOCHS)
    print(train(**vars(options.parse_args())))
