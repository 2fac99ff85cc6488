"""A training step, over the whole batch or in groups that are normalised apart."""

import copy
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn


def sgd(model: nn.Module, rate: float) -> torch.optim.Optimizer:
    return torch.optim.SGD(
        model.parameters(), rate, momentum=0.9, nesterov=True, weight_decay=4e-4, fused=True
    )


def training_step(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    precision: str,
    groups: int = 1,
    prepare: Callable[[nn.Module], Callable] = lambda model: model,
) -> Callable[[Tensor, Tensor], float]:
    """A function that takes joints and labels, updates the model, and gives the loss.

    Args:
        model: It ends with the first group's running statistics, as under `nn.DataParallel`.
        optimiser: Of the model's parameters.
        precision: float32, or bfloat16 for autocast.
        groups: Equal parts of a batch, which share a CPU's cores and meet for the gradients.
        prepare: Is applied to each group's copy of the model, to compile it.
    """
    parameters = list(model.parameters())
    copies = (copy.deepcopy(model, {id(p): p for p in parameters}) for _ in range(groups - 1))
    replicas = [prepare(each) for each in (model, *copies)]
    cores = len(os.sched_getaffinity(0))
    workers = min(groups, cores)
    threads = ThreadPoolExecutor(
        workers, initializer=functools.partial(torch.set_num_threads, cores // workers)
    )

    def gradient(replica: Callable, joints: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(joints.device.type, torch.bfloat16, precision == "bfloat16"):
            loss = nn.functional.cross_entropy(replica(joints), labels) / groups
        return loss.detach(), *torch.autograd.grad(loss, parameters)

    def step(joints: Tensor, labels: Tensor) -> float:
        each = threads.map if groups > 1 else map
        parts = each(gradient, replicas, joints.chunk(groups), labels.chunk(groups))
        loss, *gradients = (functools.reduce(torch.add, same) for same in zip(*parts, strict=True))
        for parameter, value in zip(parameters, gradients, strict=True):
            # The fused optimiser needs each gradient laid out like its parameter.
            alike = value.stride() == parameter.stride()
            parameter.grad = value if alike else torch.empty_like(parameter).copy_(value)
        optimiser.step()
        return loss.item()

    return step
