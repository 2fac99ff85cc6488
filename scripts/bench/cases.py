"""What is measured, and the generated data that both sides get."""

import dataclasses

import numpy as np

from skeljax.skeleton import load_skeleton

CLASSES = 60
NTU_PAIRS = 0.18  # the share of NTU-60's clips with two bodies


@dataclasses.dataclass(frozen=True)
class Case:
    work: str  # train, infer or predict
    model: str
    batch: int
    target: float | None = None
    frames: int = 64
    skeleton: str = "ntu25"
    pairs: float = NTU_PAIRS

    @property
    def name(self) -> str:
        shape = f"{self.batch}×{self.frames}×{len(load_skeleton(self.skeleton))}"
        return f"{self.work} {self.model} {shape}" + " two bodies" * (self.pairs == 1)

    @property
    def bodies(self) -> np.ndarray:
        return 1 + (np.arange(self.batch) < round(self.pairs * self.batch))

    def joints(self) -> np.ndarray:
        """[B, 2, T, V, 3], with zeros for absent bodies."""
        shape = (self.batch, 2, self.frames, len(load_skeleton(self.skeleton)), 3)
        joints = np.random.default_rng(0).standard_normal(shape, np.float32)
        joints[self.bodies == 1, 1] = 0
        return joints


def model_cases(gpu: bool) -> list[Case]:
    """Those with a target, then other shapes."""
    batch, b0, stgcn = 128 if gpu else 16, "efficientgcn_b0", "stgcn_connectivity"
    return [
        Case("train", b0, batch, 2),
        Case("train", "efficientgcn_b4", batch, 2),
        Case("train", stgcn, batch, 2 if gpu else 1.5),
        Case("train", "stgcnpp", batch, 2),
        Case("train", "ctrgcn", batch, 2),
        Case("infer", b0, batch, 2),
        Case("infer", "efficientgcn_b4", batch, 2),
        Case("infer", "stgcn", batch, 2 if gpu else 1.3),
        Case("infer", "stgcnpp", batch, 2),
        Case("infer", "ctrgcn", batch, 2),
        Case("predict", b0, 1, 2),
        Case("train", b0, batch, pairs=1),
        Case("infer", b0, batch, pairs=1),
        Case("train", b0, 1),
        # PyTorch needs over 20 GB to train on 256 clips.
        Case("train", b0, 256 if gpu else 64, frames=32, skeleton="coco17"),
        Case("train", b0, batch // 4, frames=300),
        Case("train", stgcn, batch, frames=32, skeleton="coco17"),
        Case("train", stgcn, batch // 4, frames=300, skeleton="openpose18"),
        Case("infer", b0, 256, frames=32, skeleton="coco17"),
        Case("infer", b0, batch // 4, frames=300),
        Case("predict", "stgcn", 1),
    ]


def descriptors() -> np.ndarray:
    """400 clips × 16 steps × 25 joints × 128 channels, in eight overlapping clusters."""
    rng = np.random.default_rng(0)
    centres = 0.5 * rng.standard_normal((8, 128), np.float32)
    shape = (400, 16, 25)
    return centres[rng.integers(8, size=shape)] + rng.standard_normal((*shape, 128), np.float32)
