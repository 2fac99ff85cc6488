"""The one training loop: it feeds a step, validates, saves, resumes and stops safely."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from skeljax.data.order import Order
from skeljax.runtime import hosts, memory
from skeljax.runtime.cores import prefetched
from skeljax.runtime.hosts import say
from skeljax.settings.spec import Weights
from skeljax.tasks.resident import Fetch
from skeljax.training.checkpoints import Checkpoints
from skeljax.training.monitor import Logger, Monitor
from skeljax.training.step import TrainState, TrainStep
from skeljax.training.validation import Validation

HOST_STEPS = 10  # between the steps at which several hosts agree whether to save or stop
TERMINATED = 128 + signal.SIGTERM  # the status that a shell gives to a job which SIGTERM ends


def train(
    program: TrainStep,
    state: TrainState,
    order: Order,
    fetch: Fetch,
    targets: Any,
    checkpoints: Checkpoints,
    validation: Validation | None = None,
    logger: Logger | None = None,
) -> Weights:
    """Runs the remaining steps, and gives the last weights, or the best on validation."""
    first, steps, hardware = int(state.step), program.steps, program.task.hardware
    name = checkpoints.directory.path.name
    if first:
        say(f"{name}: resuming at step {first} of {steps}.")
    state, key = hardware.replicate((state, np.asarray(jax.random.PRNGKey(order.seed))))
    examples = fetch(map(hosts.own_part, order.batches(first, steps)))
    positions = map(hosts.own_part, order.batches(first, steps))
    wanted = (jax.tree.map(itemgetter(batch), targets) for batch in positions)
    batches = prefetched(map(hardware.split, zip(examples, wanted, strict=True)))
    interval = float(os.environ.get("SKELJAX_CHECKPOINT_SECONDS", "60"))
    due = time.monotonic() + interval
    with contextlib.ExitStack() as stack:
        monitor = Monitor(checkpoints.directory, order, first, steps, logger)
        stack.enter_context(monitor.bar)
        stack.enter_context(contextlib.closing(batches))
        for step, batch in enumerate(batches, first + 1):
            compiles = step == first + 1 and hardware.on_cpu
            with memory.compiling_in_pieces() if compiles else contextlib.nullcontext():
                state, metrics = program.update(state, key, *batch)
            if step == first + 1:  # While compiling there is nothing to save, and no way to react.
                signals = stack.enter_context(_caught(signal.SIGTERM, signal.SIGINT))
                stack.enter_context(memory.freed_memory_kept())
            scores, epoch = {}, step / order.steps_per_epoch
            if validation and (epoch % validation.every == 0 or step == steps):
                scores = validation(state)
                if validation.keep_best:
                    checkpoints.keep_if_best(state, scores, epoch)
            monitor.add(step, metrics, scores)
            ask = jax.process_count() == 1 or step % HOST_STEPS == 0
            if step == steps or (ask and hosts.any_host(bool(signals) or time.monotonic() > due)):
                monitor.drain()
                checkpoints.save(state)
                due = time.monotonic() + interval
                if hosts.any_host(bool(signals)):
                    say(f"Stopped and saved at step {step}. The same command continues.")
                    raise KeyboardInterrupt if signal.SIGINT in signals else SystemExit(TERMINATED)
    if best := dict(checkpoints.best):
        say(f"{name}: keeping epoch {best.pop('standing')[-1]:.0f}, the best on validation.")
    return best or jax.device_get(state).weights


@contextlib.contextmanager
def _caught(*numbers: int) -> Iterator[list[int]]:
    """Lists the signals that arrive, instead of letting them end the process."""
    arrived: list[int] = []
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                previous = signal.signal(number, lambda number, _: arrived.append(number))
                stack.callback(signal.signal, number, previous)
        yield arrived
    if arrived:  # too late for the loop to see it
        signal.raise_signal(arrived[0])
