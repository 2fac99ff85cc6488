"""From a schedule's settings to an optax optimiser and its learning rate."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import optax

from skeljax.core import extensions
from skeljax.core.flat import Key, by_type
from skeljax.settings import Schedule
from skeljax.training.muon import matrix_key, muon

_TAKE_VECTORS = ("sgd", "adam", "adamw", "muon")  # These can update many parameters as one.
_LARGE = 2**18  # values, from which an array repays kernels of its own


@functools.cache
def _built_in() -> dict[str, Callable[..., Any]]:
    """Those of optax that need only a learning rate, and only gradients at each step."""
    found = {}
    for name, function in (vars(optax.contrib) | vars(optax)).items():
        if inspect.isfunction(function) and not name.startswith(("scale_", "schedule_free")):
            parameters = inspect.signature(function).parameters
            needed = {key for key, each in parameters.items() if each.default is each.empty}
            if list(parameters)[:1] == ["learning_rate"] and needed <= {"learning_rate"}:
                found[name] = function
    for name in ("lbfgs", "momo", "momo_adam", "sophia"):  # They want the loss function too.
        found.pop(name, None)
    return found | {"sgd": functools.partial(optax.sgd, momentum=0.9, nesterov=True), "muon": muon}


def learning_rate(schedule: Schedule, updates: int) -> optax.Schedule:
    """A linear warm-up, then a cosine or tenfold drops."""
    per_epoch, peak = updates / schedule.epochs, schedule.learning_rate
    warmup = int(per_epoch * min(schedule.warmup_epochs, schedule.epochs / 2))
    if not schedule.milestones:
        return optax.warmup_cosine_decay_schedule(0.0, peak, warmup, updates)
    drops = {int(per_epoch * epoch): 0.1 for epoch in schedule.milestones}
    dropping = optax.piecewise_constant_schedule(1.0, drops)
    rising = optax.warmup_constant_schedule(0.0, peak, warmup) if warmup else lambda _: peak
    return lambda update: rising(update) * dropping(update)


def optimiser(schedule: Schedule, rate: optax.Schedule) -> Any:
    """The named optimiser, with the schedule's weight decay, clipping and accumulation."""
    rule = extensions.find("optimiser", schedule.optimiser, _built_in())
    if "weight_decay" in inspect.signature(rule).parameters:
        update = rule(rate, weight_decay=schedule.weight_decay)
    else:
        update = optax.chain(optax.add_decayed_weights(schedule.weight_decay), rule(rate))
    if schedule.optimiser not in _TAKE_VECTORS:
        update = _on_named_arrays(update)
    if schedule.clip_gradients:
        update = optax.chain(optax.clip_by_global_norm(schedule.clip_gradients), update)
    parts = schedule.micro_batches
    return optax.MultiSteps(update, parts) if parts > 1 else update


def parameter_key(schedule: Schedule) -> Key:
    """Says which parameters the optimiser takes as one vector."""

    def key(name: str, array: Any) -> str:
        alike = matrix_key(name, array) if schedule.optimiser == "muon" else ""
        return alike or (name if array.size >= _LARGE else by_type(name, array))

    return key


def _on_named_arrays(rule: Any) -> Any:
    """For an optimiser that has to see each parameter by itself."""

    def update(gradients: Any, state: Any, parameters: Any = None) -> tuple[Any, Any]:
        updates, state = rule.update(gradients.named(), state, parameters.named())
        return gradients.holding(updates), state

    def init(params: Any) -> Any:
        return rule.init(params.named())

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]
