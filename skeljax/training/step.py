"""One step of gradient descent, for any model: its optimiser, its state and the jitted update."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import NamedSharding
from jaxtyping import Array

from skeljax.errors import UserError
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of, with_weights
from skeljax.runtime import cores, sharding
from skeljax.settings import Schedule
from skeljax.settings.spec import Weights

# Gives the logits of a batch in training mode, from a model, the batch and a key.
Forward = Callable[[Recogniser, Any, Array], Array]


class State(NamedTuple):
    step: Any
    parameters: Weights
    statistics: Weights  # running statistics and constants
    optimiser: Any
    average: Weights  # of both; empty without weight averaging

    @property
    def weights(self) -> Weights:
        return self.average or self.parameters | self.statistics


def fitted(schedule: Schedule, clips: int) -> Schedule:
    """Fills in what depends on the dataset's size: small sets get small batches, more epochs."""
    parts = schedule.micro_batches * jax.device_count()
    batch_size = schedule.batch_size or (16 if clips < 5000 else 64)
    if batch_size > clips:
        batch_size = 2 ** int(math.log2(clips))
    if batch_size % parts:
        raise UserError(
            f"A batch of {batch_size} clips cannot be split among {jax.device_count()} devices and "
            f"{schedule.micro_batches} micro-batches. Set batch_size to a multiple of {parts}."
        )
    epochs = schedule.epochs or int(np.clip(round(1250 / math.sqrt(clips)), 30, 120))
    return dataclasses.replace(schedule, epochs=epochs, batch_size=batch_size)


def learning_rate(schedule: Schedule, updates: int) -> optax.Schedule:
    """A linear warm-up, then a cosine or tenfold drops."""
    per_epoch, peak = updates / schedule.epochs, schedule.learning_rate
    warmup = int(per_epoch * min(schedule.warmup_epochs, schedule.epochs / 2))
    if not schedule.milestones:
        return optax.warmup_cosine_decay_schedule(0.0, peak, warmup, updates)
    drops = {int(per_epoch * epoch) - warmup: 0.1 for epoch in schedule.milestones}
    phases = [
        optax.linear_schedule(0.0, peak, warmup),
        optax.piecewise_constant_schedule(peak, drops),
    ]
    return optax.join_schedules(phases, [warmup])


class Descent:
    """Trains the named weights of a model. A step takes one micro-batch."""

    def __init__(self, model: Recogniser, forward: Forward, schedule: Schedule, steps: int):
        self.model, self.forward, self.schedule, self.steps = model, forward, schedule, steps
        self.rate = learning_rate(schedule, steps // schedule.micro_batches)
        rule = (
            optax.adam(self.rate)
            if schedule.optimiser == "adam"
            else optax.sgd(self.rate, momentum=0.9, nesterov=True)
        )
        self.optimiser: Any = optax.chain(optax.add_decayed_weights(schedule.weight_decay), rule)
        if schedule.micro_batches > 1:
            self.optimiser = optax.MultiSteps(self.optimiser, schedule.micro_batches)
        whole = NamedSharding(sharding.mesh(), sharding.WHOLE)
        # On a CPU the state is small beside the activations, and updating it in place is slower.
        donated = () if sharding.on_cpu() else (0,)
        self.step = jax.jit(
            self._step,
            donate_argnums=donated,
            out_shardings=whole,
            compiler_options=cores.compiler_options(),
        )

    def initial(self, weights: Weights) -> State:
        """The state at step 0, on the host."""
        trainable = weights_of(self.model, nnx.Param)
        parameters = {name: value for name, value in weights.items() if name in trainable}
        statistics = {name: value for name, value in weights.items() if name not in trainable}
        # These optimisers start from zeros, which need no compiling.
        shapes = jax.eval_shape(self.optimiser.init, parameters)
        optimiser = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        average = weights if self.schedule.averaging else {}
        return jax.tree.map(
            np.array, State(np.int32(0), parameters, statistics, optimiser, average)
        )

    def _step(self, state: State, key: Array, batch: Any, labels: Array) -> tuple[State, Array]:
        """The next state, and the batch's loss, accuracy and learning rate."""

        def objective(parameters: Weights) -> tuple[Array, tuple[Array, Weights]]:
            model = with_weights(self.model, parameters | state.statistics)
            logits = self.forward(model, batch, jax.random.fold_in(key, state.step))
            targets = jax.nn.one_hot(labels, logits.shape[1])
            targets = optax.smooth_labels(targets, self.schedule.label_smoothing)
            updated = weights_of(model)
            statistics = {name: updated[name] for name in state.statistics}
            return optax.softmax_cross_entropy(logits, targets).mean(), (logits, statistics)

        gradient = jax.value_and_grad(objective, has_aux=True)
        (loss, (logits, statistics)), gradients = gradient(state.parameters)
        updates, optimiser = self.optimiser.update(gradients, state.optimiser, state.parameters)
        parameters: Any = optax.apply_updates(state.parameters, updates)
        average: Any = {}
        if self.schedule.averaging:
            # The horizon grows at first, so that the initial weights are soon forgotten.
            horizon = jnp.clip(state.step / 4, 1, max(1, self.schedule.averaging * self.steps))
            latest = parameters | statistics
            average = jax.tree.map(lambda a, w: a + (w - a) / horizon, state.average, latest)
        rate = self.rate(state.step // self.schedule.micro_batches)
        metrics = jnp.array([loss, (logits.argmax(1) == labels).mean(), rate])
        return State(state.step + 1, parameters, statistics, optimiser, average), metrics
