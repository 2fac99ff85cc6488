"""One step of gradient descent, for any model and task: its state and the jitted update."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import reseed, weights_of, with_weights
from skeljax.runtime.hardware import WHOLE
from skeljax.settings.spec import Weights
from skeljax.tasks import Task
from skeljax.training.optimiser import learning_rate, optimiser

Metrics = dict[str, Any]


class TrainState(NamedTuple):
    step: Any
    parameters: Weights
    statistics: Weights  # running statistics and constants
    optimiser: Any
    average: Weights  # of both; empty without weight averaging

    @property
    def weights(self) -> Weights:
        return self.average or self.parameters | self.statistics


class TrainStep:
    """`update` takes one micro-batch. Building this touches no device.

    Args:
        model: Gives the structure. Its own weights are not used.
        task: Gives the forward pass, the loss, the schedule and the hardware.
        steps: Micro-batches in the whole run.
        bodies: The most that any micro-batch holds.
    """

    def __init__(self, model: Recogniser, task: Task, steps: int, bodies: int):
        self.model, self.task, self.steps, self.bodies = model, task, steps, bodies
        self.schedule, hardware = task.run.schedule, task.hardware
        self.rate = learning_rate(self.schedule, steps // self.schedule.micro_batches)
        self.optimiser = optimiser(self.schedule, self.rate)
        self.update = jax.jit(
            self._update,
            # On a CPU the state is small beside the activations, and updating in place is slower.
            donate_argnums=() if hardware.on_cpu else (0,),
            out_shardings=hardware.sharding(WHOLE),
            compiler_options=hardware.compiler_options(),
        )

    def initial(self, weights: Weights) -> TrainState:
        """The state at step 0, on the host."""
        trainable = weights_of(self.model, nnx.Param)
        parameters = {name: value for name, value in weights.items() if name in trainable}
        statistics = {name: value for name, value in weights.items() if name not in trainable}
        # It runs once, so it is not worth optimising.
        init = jax.jit(self.optimiser.init, compiler_options={"xla_backend_optimization_level": 0})
        average = weights if self.schedule.averaging else {}
        state = TrainState(np.int32(0), parameters, statistics, init(parameters), average)
        return jax.tree.map(np.array, state)

    def _update(
        self, state: TrainState, key: Array, examples: Any, targets: Any
    ) -> tuple[TrainState, Metrics]:
        """The next state, and the batch's mean loss and metrics."""
        key = jax.random.fold_in(jax.random.wrap_key_data(key), state.step)
        for_examples, for_layers = jax.random.split(key)

        def objective(parameters: Weights) -> tuple[Array, tuple[Metrics, Weights]]:
            model = with_weights(self.model, parameters | state.statistics)
            model.train()
            reseed(model, for_layers)
            outputs = self.task.forward(model, examples, self.bodies, for_examples)
            loss, metrics = self.task.loss(model, outputs, targets)
            updated = weights_of(model)
            statistics = {name: updated[name] for name in state.statistics}
            return loss.mean(), (jax.tree.map(jnp.mean, metrics), statistics)

        gradient = jax.value_and_grad(objective, has_aux=True)
        (loss, (metrics, statistics)), gradients = gradient(state.parameters)
        updates, optimiser = self.optimiser.update(gradients, state.optimiser, state.parameters)
        parameters: Any = optax.apply_updates(state.parameters, updates)
        average = self._averaged(state, parameters | statistics) if state.average else {}
        rate = self.rate(state.step // self.schedule.micro_batches)
        metrics |= {"loss": loss, "learning_rate": rate}
        return TrainState(state.step + 1, parameters, statistics, optimiser, average), metrics

    def _averaged(self, state: TrainState, latest: Weights) -> Weights:
        # The horizon grows at first, so that the initial weights are soon forgotten.
        horizon = jnp.clip(state.step / 4, 1, max(1, self.schedule.averaging * self.steps))

        def moved(average: Array, now: Array) -> Array:
            exact = not jnp.issubdtype(now.dtype, jnp.floating)
            return now if exact else average + (now - average) / horizon

        return jax.tree.map(moved, state.average, latest)
