"""PyTorch's side, onnxruntime's, and the least work that a model needs."""

import functools
import io
import os
import warnings
from collections.abc import Callable
from typing import Any

import peers
import torch
from peers.step import sgd, training_step
from torch.utils.flop_counter import FlopCounterMode

from bench.cases import CLASSES, Case, Variant
from skeljax.skeleton import load_skeleton


def _joints(case: Case) -> torch.Tensor:
    """Without a slot that no clip fills."""
    return torch.from_numpy(case.joints()[:, : case.bodies.max()].copy())


def build(case: Case, variant: Variant) -> Callable[[], Any]:
    device, training = "cuda" if variant.gpu else "cpu", case.work == "train"
    torch.backends.cudnn.benchmark = True
    # As we do, a GPU trains float32 models with TF32 products, and infers with exact ones.
    torch.backends.cudnn.allow_tf32 = training
    torch.set_float32_matmul_precision("high" if variant.gpu and training else "highest")
    model = peers.build(case.model, load_skeleton(case.skeleton), CLASSES)
    model.to(device, memory_format=torch.channels_last).train(training)

    def prepare(model: torch.nn.Module) -> Callable:
        if not variant.compiled:
            return model
        torch._inductor.config.freezing = not training  # folds norms into the weights
        return torch.compile(model, mode="reduce-overhead" if variant.gpu else None)

    joints = _joints(case)
    if training:
        step = training_step(model, sgd(model, 1e-3), variant.precision, variant.groups, prepare)
        labels = torch.zeros(case.batch, dtype=torch.long, device=device)
        return functools.partial(step, joints.to(device), labels)
    forward = prepare(model)
    autocast = torch.autocast(device, torch.bfloat16, variant.precision == "bfloat16")

    def infer() -> torch.Tensor:
        with torch.inference_mode(), autocast:
            return forward(joints.to(device)).float().softmax(1).cpu()

    return infer


def exported(case: Case) -> Callable[[], Any]:
    """onnxruntime, on the model as PyTorch exports it."""
    import onnxruntime

    model = peers.build(case.model, load_skeleton(case.skeleton), CLASSES)
    whole, joints, file = (
        torch.nn.Sequential(model, torch.nn.Softmax(1)),
        _joints(case),
        io.BytesIO(),
    )
    with warnings.catch_warnings(action="ignore"):  # that shapes become constants
        torch.onnx.export(whole.eval(), (joints,), file, input_names=["joints"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    inputs = {"joints": joints.numpy()}
    return lambda: session.run(None, inputs)[0]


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
