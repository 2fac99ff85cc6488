"""One step of gradient descent, for any model and task: its state and the jitted update."""

import copy
import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from skeljax.core.flat import Flat
from skeljax.models.recogniser import Recogniser, matmul_precision
from skeljax.models.weights import reseed, weights_of, with_weights
from skeljax.runtime import cores
from skeljax.runtime.hardware import SPLIT, WHOLE
from skeljax.settings.spec import Weights
from skeljax.tasks import Task
from skeljax.training.optimiser import learning_rate, optimiser, parameter_key

Metrics = dict[str, Any]


class TrainState(NamedTuple):
    step: Any
    parameters: Flat
    statistics: Flat  # running statistics and constants
    optimiser: Any
    average: Flat  # of both; empty without weight averaging

    @property
    def weights(self) -> Weights:
        return self.average.named() or self.parameters.named() | self.statistics.named()

    def named(self, starts: Any = None) -> tuple[Weights, Weights]:
        """The parameters and the statistics. `starts` is as in `Flat.named`."""
        return self.parameters.named(starts), self.statistics.named(starts)


class Gradient(NamedTuple):
    """What some groups of clips contribute to a step, as means over those groups."""

    parameters: Flat
    statistics: Flat  # the change that the forward pass made to them
    metrics: Metrics


class TrainStep:
    """`update` takes one micro-batch. Building this touches no device.

    The batch's groups are normalised and packed apart, so each core or device runs its own groups
    alone, and they meet once, for the gradients. The result does not depend on who runs which.

    Args:
        model: Gives the structure. Its own weights are not used.
        task: Gives the forward pass, the loss, the schedule and the hardware.
        steps: Micro-batches in the whole run.
        bodies: The most that any group holds.
    """

    def __init__(self, model: Recogniser, task: Task, steps: int, bodies: int):
        self.model, self.task, self.steps, self.bodies = model, task, steps, bodies
        self.schedule, hardware = task.run.schedule, task.hardware
        self.groups = self.schedule.groups
        self.rate = learning_rate(self.schedule, steps // self.schedule.micro_batches)
        self.optimiser = optimiser(self.schedule, self.rate)
        self._initial_optimiser = jax.jit(self.optimiser.init)
        jit = partial(
            jax.jit,
            out_shardings=hardware.sharding(WHOLE),
            compiler_options=hardware.step_options(),
        )
        # On a CPU the state is small beside the activations, and updating it in place is slower.
        self.update: Any = jit(self._update, donate_argnums=() if hardware.on_cpu else (0,))
        if hardware.on_cpu and hardware.mesh.size == 1 and self.groups > 1:
            options = hardware.step_options(one_core=cores.keeps_cores_busy(self.groups))
            one_group = jit(self._one_group, compiler_options=options)
            self.update = _ByCore(one_group, jit(self._descend), self.groups)

    def initial(self, weights: Weights) -> TrainState:
        """The state at step 0, on the host."""
        trainable = weights_of(self.model, nnx.Param)
        weights = jax.tree.map(np.asarray, weights)
        learned = {name: x for name, x in weights.items() if name in trainable}
        parameters = Flat.of(learned, parameter_key(self.schedule))
        statistics = Flat.of({name: x for name, x in weights.items() if name not in learned})
        optimiser = jax.device_get(self._initial_optimiser(parameters))
        average = Flat.of(weights if self.schedule.averaging else {})
        return TrainState(np.int32(0), parameters, statistics, optimiser, average)

    def _update(self, state: TrainState, key: Array, *batch: Any) -> tuple[TrainState, Metrics]:
        """The next state, and the mean loss and metrics of a batch of examples and targets."""
        task, mesh, groups = self.task, self.task.hardware.mesh, self._grouped(state, key, batch)
        if self.groups % mesh.size or mesh.size == 1:  # The devices share every group.
            return self._descend(state, [self._gradient(task, state, groups)])
        alone = copy.copy(task)
        alone.hardware = dataclasses.replace(task.hardware, together=False)

        def on_each_device(state: TrainState, groups: Any) -> Gradient:
            return jax.lax.pmean(self._gradient(alone, state, groups), mesh.axis_names)

        specs: dict[str, Any] = {"in_specs": (WHOLE, SPLIT), "out_specs": WHOLE}
        gradient = jax.shard_map(on_each_device, mesh=mesh, check_vma=False, **specs)
        return self._descend(state, [gradient(state, groups)])

    def _one_group(self, index: Array, named: Any, state: TrainState, *rest: Any) -> Gradient:
        group = jax.tree.map(lambda x: x[index][None], self._grouped(state, rest[0], rest[1:]))
        return self._gradient(self.task, state, group, named)

    def _grouped(self, state: TrainState, key: Array, batch: Any) -> Any:
        """Each group's key, examples and targets, along a first axis."""
        keys = jax.random.split(jax.random.fold_in(key, state.step), self.groups)
        return keys, *jax.tree.map(lambda x: x.reshape(self.groups, -1, *x.shape[1:]), batch)

    def _gradient(self, task: Task, state: TrainState, groups: Any, named: Any = None) -> Gradient:
        parameters, statistics = named or state.named()

        def of_group(parameters: Weights, key: Array, examples: Any, targets: Any) -> Any:
            model = with_weights(self.model, parameters | statistics)
            model.train()
            for_examples, for_layers = jax.random.split(jax.random.wrap_key_data(key))
            reseed(model, for_layers)
            outputs = task.forward(model, examples, self.bodies, for_examples)
            loss, metrics = task.loss(model, outputs, targets)
            now = weights_of(model)
            after = state.statistics.holding(
                {name: now[name].astype(x.dtype) for name, x in statistics.items()}
            )
            change = jax.tree.map(lambda new, old: 1.0 * new - old, after, state.statistics)
            return change, jax.tree.map(jnp.mean, metrics | {"loss": loss})

        def objective(parameters: Weights) -> tuple[Array, Any]:
            if len(groups[0]) == 1:
                means = of_group(parameters, *jax.tree.map(lambda x: x[0], groups))
            else:
                each = jax.vmap(partial(of_group, parameters))(*groups)
                means = jax.tree.map(lambda x: x.mean(0), each)
            return means[1]["loss"], means

        with matmul_precision(task.run.precision):
            gradients, means = jax.grad(objective, has_aux=True)(parameters)
        return Gradient(state.parameters.holding(gradients), *means)

    def _descend(self, state: TrainState, parts: list[Gradient]) -> tuple[TrainState, Metrics]:
        gradients, change, metrics = jax.tree.map(lambda *each: sum(each) / len(each), *parts)
        updates, optimiser = self.optimiser.update(gradients, state.optimiser, state.parameters)
        parameters: Any = optax.apply_updates(state.parameters, updates)
        statistics = jax.tree.map(lambda x, d: (x + d).astype(x.dtype), state.statistics, change)
        average = state.average
        if self.schedule.averaging:
            latest = average.holding(parameters.named() | statistics.named())
            average = self._averaged(state, latest)
        metrics["learning_rate"] = self.rate(state.step // self.schedule.micro_batches)
        return TrainState(state.step + 1, parameters, statistics, optimiser, average), metrics

    def _averaged(self, state: TrainState, latest: Flat) -> Flat:
        # The horizon grows at first, so that the initial weights are soon forgotten.
        horizon = jnp.clip(state.step / 4, 1, max(1, self.schedule.averaging * self.steps))

        def moved(average: Array, now: Array) -> Array:
            exact = not jnp.issubdtype(now.dtype, jnp.floating)
            return now if exact else average + (now - average) / horizon

        return jax.tree.map(moved, state.average, latest)


class _ByCore:
    """The update on one CPU device, whose cores would otherwise meet after every operation.

    XLA compiles alike kernels once, but not if each has its own place in a `Flat` built in. So a
    small program takes the state apart first, which halves the time to compile.
    """

    def __init__(self, one_group: Any, descend: Any, groups: int):
        self.one_group, self.descend, self.groups = one_group, descend, groups
        self._named, self._starts = jax.jit(TrainState.named), None

    def __call__(self, state: TrainState, *rest: Any) -> tuple[TrainState, Metrics]:
        if self._starts is None:
            self._starts = jax.device_put(state.parameters.starts() | state.statistics.starts())
            gradient = self.one_group.trace(0, self._named(state, self._starts), state, *rest)
            like = gradient.out_info
            cores.side_by_side(
                lambda: gradient.lower().compile(),
                lambda: self.descend.lower(state, [like] * self.groups).compile(),
            )
        named = self._named(state, self._starts)
        groups = (partial(self.one_group, i, named, state, *rest) for i in range(self.groups))
        return self.descend(state, cores.side_by_side(*groups))
