"""What is measured, and the generated data that both sides get."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from skeljax.skeleton import load_skeleton

CLASSES = 60
PRECISIONS = ("float32", "bfloat16")
NTU_PAIRS = 0.18  # the share of NTU-60's clips with two bodies


@dataclasses.dataclass(frozen=True)
class Case:
    work: str  # train, infer or predict
    model: str
    batch: int
    targets: dict[str, float] = dataclasses.field(default_factory=dict)  # ratios, by precision
    frames: int = 64
    skeleton: str = "ntu25"
    pairs: float = NTU_PAIRS
    first_call: float = 0  # its target in seconds, if it has one
    onnxruntime: bool = False  # whether that is among the peers
    checked: bool = False  # whether we are also timed with the repair and checks of our input

    @property
    def name(self) -> str:
        shape = f"{self.batch}×{self.frames}×{len(load_skeleton(self.skeleton))}"
        return f"{self.work} {self.model} {shape}" + " two bodies" * (self.pairs == 1)

    @property
    def bodies(self) -> np.ndarray:
        return 1 + (np.arange(self.batch) < round(self.pairs * self.batch))

    def precisions(self, wanted: Sequence[str]) -> list[str]:
        """One clip is raced in float32 alone, which is what onnxruntime has on a CPU."""
        return [each for each in wanted if each == "float32" or self.work != "predict"]

    def joints(self) -> np.ndarray:
        """[B, 2, T, V, 3], with zeros for absent bodies."""
        shape = (self.batch, 2, self.frames, len(load_skeleton(self.skeleton)), 3)
        joints = np.random.default_rng(0).standard_normal(shape, np.float32)
        joints[self.bodies == 1, 1] = 0
        return joints


@dataclasses.dataclass(frozen=True)
class Variant:
    """A way to run PyTorch. All keep their activations channels-last."""

    precision: str
    gpu: bool = False
    compiled: bool = False
    groups: int = 1  # in which a training batch is normalised

    @property
    def name(self) -> str:
        mode = "compiled" if self.compiled else "eager"
        return mode if self.groups == 1 else f"{mode} in {self.groups} groups"


def model_cases(gpu: bool) -> list[Case]:
    """Those with a target, the default backbone's first, and then other shapes."""
    batch, b0, stgcn = 128 if gpu else 16, "efficientgcn_b0", "stgcn_connectivity"
    targets = {"bfloat16": 2} if gpu else {"float32": 2, "bfloat16": 1.5}
    others = ("stgcnpp", "ctrgcn", "efficientgcn_b4")
    return [
        Case("train", b0, batch, targets, first_call=0 if gpu else 7),
        Case("infer", b0, batch, targets, checked=True),
        Case("predict", b0, 1, {"float32": 1.2}, onnxruntime=not gpu, checked=True),
        *(Case("infer", model, batch, targets) for model in ("stgcn", *others)),
        *(Case("train", model, batch, targets) for model in (stgcn, *others)),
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
        Case("predict", "stgcn", 1, onnxruntime=not gpu),
    ]


def descriptors() -> np.ndarray:
    """400 clips × 16 steps × 25 joints × 128 channels, in eight overlapping clusters."""
    rng = np.random.default_rng(0)
    centres = 0.5 * rng.standard_normal((8, 128), np.float32)
    shape = (400, 16, 25)
    return centres[rng.integers(8, size=shape)] + rng.standard_normal((*shape, 128), np.float32)
