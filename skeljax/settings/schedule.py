"""The settings of the groups `schedule`, `head` and `tuning`."""

import dataclasses
import math

from skeljax.settings.fields import setting

LARGE = 5000  # training clips, from which a dataset gets the full networks and larger batches
# What suits each optimiser. Any other takes a rate of 0.001.
SUITED_TO: dict[str, dict[str, float]] = {
    "sgd": {"learning_rate": 0.1, "weight_decay": 4e-4, "warmup_epochs": 5},
    "muon": {"learning_rate": 0.02, "weight_decay": 0.05, "warmup_epochs": 2},
}


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Gradient descent: `schedule` for backbones, `head` for Fisher heads and `tuning` for both."""

    optimiser: str = setting(
        "sgd",
        "muon, sgd (Nesterov, momentum 0.9), any other of optax by its name, such as adamw, or "
        "your own. Choosing one also chooses its rate, decay and warm-up, unless you give those.",
    )
    epochs: int = setting(0, "Passes over the training clips. 0 chooses by their number.")
    batch_size: int = setting(0, "Clips in a batch, over all devices. 0 chooses by their number.")
    micro_batches: int = setting(
        1,
        "Runs a batch in so many parts, each normalised by itself, to save memory.",
        within=(1, math.inf),
    )
    norm_group: int = setting(
        0,
        "Batch statistics are taken over groups of at least so many clips, which cores and devices "
        "then run by themselves. 0 takes them over the whole batch.",
    )
    learning_rate: float = setting(0.1, "The highest rate.")
    warmup_epochs: int = setting(5, "The rate rises for so long, but for at most half of the run.")
    milestones: tuple[int, ...] = setting(
        (), "Epochs at which the rate falls tenfold. Without any, it follows a cosine."
    )
    weight_decay: float = setting(
        4e-4, "Decoupled where the optimiser has it, as adamw does, and otherwise an L2 penalty."
    )
    clip_gradients: float = setting(0.0, "The largest global norm of a gradient, unless it is 0.")
    label_smoothing: float = setting(
        0.0, "The share of each label that is spread over all classes.", within=(0, 0.99)
    )
    balance: bool = setting(False, "Weighs the clips so that every class counts equally.")
    averaging: float = setting(
        0.0, "Ends with a moving average of the weights over this share of the run.", within=(0, 1)
    )

    @property
    def groups(self) -> int:
        """How many groups a micro-batch is normalised in. They are of equal size."""
        clips = self.batch_size // self.micro_batches
        most = clips // self.norm_group if self.norm_group else 1
        return max(count for count in range(1, max(most, 1) + 1) if clips % count == 0)

    def sized_for(self, clips: int) -> "Schedule":
        """With the epochs and batch size filled in. Small sets get small batches, more epochs."""
        batch_size = self.batch_size or (16 if clips < LARGE else 64)
        if batch_size > clips:
            batch_size = 2 ** int(math.log2(clips))
        fewest, usual = (24, 480) if self.optimiser == "muon" else (30, 1250)
        epochs = self.epochs or min(max(round(usual / math.sqrt(clips)), fewest), 120)
        return dataclasses.replace(self, epochs=epochs, batch_size=batch_size)
