"""The one training loop: it feeds a step, reports, saves, resumes and stops safely."""

import collections
import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from skeljax import sharding
from skeljax.data.order import Order
from skeljax.errors import UserError
from skeljax.spec import Weights
from skeljax.training.progress import MetricsLog, progress_bar, say
from skeljax.training.run_directory import RunDirectory
from skeljax.training.step import Descent, State

Fetch = Callable[[Iterable[np.ndarray]], Iterator[Any]]
LOG_STEPS = 100  # between records, where an epoch is longer
IN_FLIGHT = 2  # steps that the host may run ahead of the device
HOST_STEPS = 10  # between the steps at which several hosts agree whether to save or stop


def train(
    descent: Descent,
    state: State,
    order: Order,
    fetch: Fetch,
    labels: np.ndarray,
    directory: RunDirectory,
) -> Weights:
    """Runs the remaining steps, and gives the final weights."""
    first, steps = int(state.step), descent.steps
    if first:
        say(f"{directory.path.name}: resuming at step {first} of {steps}.")
    state, key = sharding.replicate((state, np.asarray(jax.random.PRNGKey(order.seed))))
    own = (sharding.own_part(batch) for batch in order.batches(first, steps))
    own_labels = (labels[sharding.own_part(batch)] for batch in order.batches(first, steps))
    batches = prefetched(map(sharding.split, zip(fetch(own), own_labels, strict=True)))
    interval = float(os.environ.get("SKELJAX_CHECKPOINT_SECONDS", "60"))
    due = time.monotonic() + interval
    with contextlib.ExitStack() as stack:
        monitor = stack.enter_context(contextlib.closing(_Monitor(directory, order, first, steps)))
        stack.enter_context(contextlib.closing(batches))
        for step, (batch, targets) in enumerate(batches, first + 1):
            state, metrics = descent.step(state, key, batch, targets)
            if step == first + 1:  # While compiling there is nothing to save, and no way to react.
                signals = stack.enter_context(_caught(signal.SIGTERM, signal.SIGINT))
            monitor.add(step, metrics)
            ask = jax.process_count() == 1 or step % HOST_STEPS == 0
            if step == steps or (
                ask and sharding.any_host(bool(signals) or time.monotonic() > due)
            ):
                monitor.drain()
                _save(state, descent, directory)
                due = time.monotonic() + interval
                if sharding.any_host(bool(signals)):
                    say(f"Stopped and saved at step {step}. The same command continues.")
                    raise SystemExit(128 + (signals or [signal.SIGTERM])[0])
    return jax.device_get(state.weights)


def restore(initial: State, directory: RunDirectory) -> State | None:
    """The newest saved state, in the structure of the initial one."""
    saved = directory.restore_state()
    if saved is None:
        return None
    return jax.tree.map_with_path(lambda path, _: saved[_name(path)], initial)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _save(state: State, descent: Descent, directory: RunDirectory) -> None:
    state = jax.device_get(state)
    arrays = {_name(path): value for path, value in jax.tree.leaves_with_path(state)}
    if not all(np.isfinite(value).all() for value in arrays.values()):
        raise _diverged(directory, "weights are", int(state.step))
    directory.save_state(int(state.step), arrays, descent.model.spec)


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
        self.log = MetricsLog(directory.metrics, first)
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
        self.log.write(
            step,
            epoch=epoch,
            loss=loss,
            accuracy=accuracy,
            learning_rate=float(self.window[-1][2]),
            clips_per_second=len(self.window) * self.order.batch_size / (now - self.since),
        )
        self.bar.set_postfix_str(f"epoch {epoch:.0f}, loss {loss:.3f}", refresh=False)
        self.window, self.since = [], now

    def close(self) -> None:
        self.bar.close()
        self.log.close()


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


def prefetched(items: Iterator[Any]) -> Any:
    """The same items, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
