"""The one training loop: it feeds a step, reports, saves, resumes and stops safely."""

import collections
import contextlib
import dataclasses
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from skeljax.data.order import Order
from skeljax.errors import UserError
from skeljax.runtime import hosts, sharding
from skeljax.runtime.hosts import say
from skeljax.settings.recipe import differences
from skeljax.settings.spec import Spec, Weights
from skeljax.storage.run import RunDirectory
from skeljax.training.progress import MetricsLog, progress_bar
from skeljax.training.step import Descent, State

Fetch = Callable[[Iterable[np.ndarray]], Iterator[Any]]
LOG_STEPS = 100  # between records, where an epoch is longer
IN_FLIGHT = 2  # steps that the host may run ahead of the device
HOST_STEPS = 10  # between the steps at which several hosts agree whether to save or stop
TERMINATED = 128 + signal.SIGTERM  # the status that a shell gives to a job which SIGTERM ends


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Saves and restores a run's state, for every host."""

    directory: RunDirectory
    spec: Spec
    parent: str = ""  # the checksum of the weights that the run starts from

    def save(self, state: State) -> None:
        state = jax.device_get(state)
        step = int(state.step)
        arrays = {_name(path): value for path, value in jax.tree.leaves_with_path(state)}
        if not all(np.isfinite(value).all() for value in arrays.values()):
            raise _diverged(self.directory, "weights are", step)
        hosts.by_leader(self.directory.save_state, step, arrays, self.spec, self.parent)

    def restore(self, like: State) -> State | None:
        """The newest saved state, in the structure of another."""
        saved = hosts.by_leader(self.directory.restore_state, self.parent)
        if saved is None:
            return None
        shapes = {_name(path): value.shape for path, value in jax.tree.leaves_with_path(like)}
        if lines := differences({name: value.shape for name, value in saved.items()}, shapes):
            raise UserError(
                f"{self.directory.path}: its checkpoints hold other arrays ({lines[0]}). Finish "
                "it with the version of skeljax that began it, or choose another --workdir."
            )
        return jax.tree.map_with_path(lambda path, _: saved[_name(path)], like)


def train(
    descent: Descent,
    state: State,
    order: Order,
    fetch: Fetch,
    labels: np.ndarray,
    checkpoints: Checkpoints,
) -> Weights:
    """Runs the remaining steps, and gives the final weights."""
    first, steps, directory = int(state.step), descent.steps, checkpoints.directory
    if first:
        say(f"{directory.path.name}: resuming at step {first} of {steps}.")
    state, key = sharding.replicate((state, np.asarray(jax.random.PRNGKey(order.seed))))
    own = (hosts.own_part(batch) for batch in order.batches(first, steps))
    own_labels = (labels[hosts.own_part(batch)] for batch in order.batches(first, steps))
    batches = prefetched(map(sharding.split, zip(fetch(own), own_labels, strict=True)))
    interval = float(os.environ.get("SKELJAX_CHECKPOINT_SECONDS", "60"))
    due = time.monotonic() + interval
    with contextlib.ExitStack() as stack:
        monitor = _Monitor(directory, order, first, steps)
        stack.enter_context(monitor.bar)
        stack.enter_context(contextlib.closing(batches))
        for step, (batch, targets) in enumerate(batches, first + 1):
            state, metrics = descent.step(state, key, batch, targets)
            if step == first + 1:  # While compiling there is nothing to save, and no way to react.
                signals = stack.enter_context(_caught(signal.SIGTERM, signal.SIGINT))
            monitor.add(step, metrics)
            ask = jax.process_count() == 1 or step % HOST_STEPS == 0
            if step == steps or (ask and hosts.any_host(bool(signals) or time.monotonic() > due)):
                monitor.drain()
                checkpoints.save(state)
                due = time.monotonic() + interval
                if hosts.any_host(bool(signals)):
                    say(f"Stopped and saved at step {step}. The same command continues.")
                    raise KeyboardInterrupt if signal.SIGINT in signals else SystemExit(TERMINATED)
    return jax.device_get(state.weights)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _diverged(directory: RunDirectory, what: str, step: int) -> UserError:
    return UserError(
        f"{directory.path}: the {what} not finite at step {step}. Its checkpoints hold the last "
        "good state. Try a lower learning rate, in another work directory."
    )


class _Monitor:
    """Reads each step's metrics a little late, so that the device never waits for the host."""

    def __init__(self, directory: RunDirectory, order: Order, first: int, steps: int):
        self.directory, self.order, self.steps = directory, order, steps
        self.pending: collections.deque[tuple[int, jax.Array]] = collections.deque()
        self.window: list[np.ndarray] = []
        self.log = MetricsLog(directory.metrics)
        hosts.by_leader(self.log.forget_after, first)
        size = order.batch_size
        self.bar = progress_bar(directory.path.name, steps * size, first * size)
        self.since = time.monotonic()

    def add(self, step: int, metrics: jax.Array) -> None:
        self.pending.append((step, metrics))
        self.drain(leave=IN_FLIGHT)

    def drain(self, leave: int = 0) -> None:
        while len(self.pending) > leave:
            step, metrics = self.pending.popleft()
            self.window.append(np.asarray(metrics))
            if not np.isfinite(self.window[-1][0]):
                raise _diverged(self.directory, "loss is", step)
            self.bar.update(self.order.batch_size)
            if step % min(self.order.steps_per_epoch, LOG_STEPS) == 0 or step == self.steps:
                self._record(step)

    def _record(self, step: int) -> None:
        loss, accuracy, _ = np.mean(self.window, 0).tolist()
        epoch, now = step / self.order.steps_per_epoch, time.monotonic()
        values = {
            "epoch": epoch,
            "loss": loss,
            "accuracy": accuracy,
            "learning_rate": float(self.window[-1][2]),
            "clips_per_second": len(self.window) * self.order.batch_size / (now - self.since),
        }
        hosts.by_leader(self.log.write, step, values)
        self.bar.set_postfix_str(f"epoch {epoch:.0f}, loss {loss:.3f}", refresh=False)
        self.window, self.since = [], now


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


def prefetched(items: Iterator[Any]) -> Any:
    """The same items, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
