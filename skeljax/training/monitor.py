"""What a run shows and logs while it trains."""

import collections
import time
from collections.abc import Callable

import jax
import numpy as np

from skeljax.data.order import Order
from skeljax.runtime import hosts
from skeljax.runtime.progress import progress_bar
from skeljax.storage.metrics import MetricsLog
from skeljax.storage.run import RunDirectory
from skeljax.training.checkpoints import diverged
from skeljax.training.step import Metrics

Logger = Callable[[str, int, dict[str, float]], object]  # takes a run's name, a step and metrics
LOG_STEPS = 100  # between records, where an epoch is longer
IN_FLIGHT = 2  # steps that the host may run ahead of the device


class Monitor:
    """Reads each step's metrics a little late, so that the device never waits for the host."""

    def __init__(
        self, directory: RunDirectory, order: Order, first: int, steps: int, logger: Logger | None
    ):
        self.directory, self.order, self.steps, self.logger = directory, order, steps, logger
        self.pending: collections.deque[tuple[int, Metrics, Metrics]] = collections.deque()
        self.window: list[Metrics] = []
        self.log = MetricsLog(directory.metrics)
        hosts.by_leader(self.log.forget_after, first)
        size = order.batch_size
        self.bar = progress_bar(f"{directory.path.name} (compiling)", steps * size, first * size)
        self.validated, self.since = "", 0.0

    def add(self, step: int, metrics: Metrics, validation: Metrics) -> None:
        if not self.since:  # The first step has been compiled, and the time left excludes that.
            self.bar.unpause()
            self.bar.set_description_str(self.directory.path.name, refresh=False)
            self.since = time.monotonic()
        self.pending.append((step, metrics, validation))
        self.drain(leave=IN_FLIGHT)

    def drain(self, leave: int = 0) -> None:
        while len(self.pending) > leave:
            step, metrics, validation = self.pending.popleft()
            self.window.append(jax.device_get(metrics))
            if not np.isfinite(self.window[-1]["loss"]):
                raise diverged(self.directory, "loss is", step)
            per_epoch = self.order.steps_per_epoch
            if "accuracy" in validation:
                self.validated = f", validation {100 * validation['accuracy']:.1f} %"
            epochs = f"epoch {-(-step // per_epoch)} of {-(-self.steps // per_epoch)}"
            loss = np.mean([each["loss"] for each in self.window])
            self.bar.set_postfix_str(f"{epochs}, loss {loss:.3f}{self.validated}", refresh=False)
            self.bar.update(self.order.batch_size)
            if validation or step % min(per_epoch, LOG_STEPS) == 0 or step == self.steps:
                self._record(step, validation)

    def _record(self, step: int, validation: Metrics) -> None:
        window, now = self.window, time.monotonic()
        values = {
            "epoch": step / self.order.steps_per_epoch,
            **{name: float(np.mean([each[name] for each in window])) for name in window[0]},
            "learning_rate": float(window[-1]["learning_rate"]),
            "clips_per_second": len(window) * self.order.batch_size / (now - self.since),
            **{f"validation_{name}": value for name, value in validation.items()},
        }
        hosts.by_leader(self.log.write, step, values)
        if self.logger and hosts.is_leader():
            self.logger(self.directory.path.name, step, values)
        self.window, self.since = [], now
