"""PyTorch's side, and the least work that a model needs."""

from collections.abc import Callable
from typing import Any

import peers
import torch
from torch.utils.flop_counter import FlopCounterMode

from bench.cases import CLASSES, Case
from skeljax.skeleton import load_skeleton


def build(case: Case, variant: str, gpu: bool) -> Callable[[], Any]:
    """`variant` holds `eager` or `compiled`, and perhaps `bf16`. All are channels-last."""
    device = "cuda" if gpu else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if gpu else "highest")
    model = peers.build(case.model, load_skeleton(case.skeleton), CLASSES)
    model.to(device, memory_format=torch.channels_last).train(case.work == "train")
    forward = model
    if "compiled" in variant:
        torch._inductor.config.freezing = case.work != "train"  # folds norms into the weights
        forward = torch.compile(model, mode="reduce-overhead" if gpu else None)
    autocast = torch.autocast(device, torch.bfloat16, enabled="bf16" in variant)
    joints = torch.from_numpy(case.joints())

    def infer() -> torch.Tensor:
        with torch.inference_mode(), autocast:
            return forward(joints.to(device)).float().softmax(1).cpu()

    if case.work != "train":
        return infer
    joints, labels = joints.to(device), torch.zeros(case.batch, dtype=torch.long, device=device)
    optimiser = torch.optim.SGD(
        model.parameters(), 1e-3, momentum=0.9, nesterov=True, weight_decay=4e-4, fused=True
    )

    def step() -> float:
        optimiser.zero_grad()
        with autocast:
            loss = torch.nn.functional.cross_entropy(forward(joints), labels)
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def least_work(case: Case) -> tuple[float, float]:
    """For the bodies that are present: the operations of all products, computed directly, and the
    numbers moved if each norm's input is written and read once. Training triples both."""
    model = peers.build(case.model, load_skeleton(case.skeleton), CLASSES)
    model.eval().requires_grad_(False)
    sizes = []
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel()))
    with FlopCounterMode(display=False) as counter:
        model(torch.from_numpy(case.joints()[:1]))
    scale = case.bodies.sum() / 2 * (3 if case.work == "train" else 1)
    return scale * counter.get_total_flops(), scale * 2 * sum(sizes)


def device_peak() -> int:
    return torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else 0
