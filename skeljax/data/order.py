"""The order of the training data: a pure function from seed and step to a batch's clips."""

import dataclasses
from collections.abc import Iterator

import numpy as np


@dataclasses.dataclass(frozen=True)
class Order:
    """Shuffles each epoch, and deals clips out so that all groups hold about as many bodies.

    One packing size then serves the whole run, with at most a row or two to spare.
    """

    positions: np.ndarray  # of the training clips in their dataset
    bodies: np.ndarray  # in each of those clips
    batch_size: int
    seed: int
    groups: int = 1  # equal stretches of a batch, each of which is packed by itself

    @property
    def steps_per_epoch(self) -> int:
        """The clips that do not fill a last batch, other ones each epoch, are left out."""
        return len(self.positions) // self.batch_size

    @property
    def most_bodies(self) -> int:
        """No group has more bodies than this."""
        fullest = np.sort(self.bodies)[::-1]
        return int(
            fullest[:: self.steps_per_epoch * self.groups][: self.batch_size // self.groups].sum()
        )

    def epoch(self, index: int) -> np.ndarray:
        """Positions of shape [steps, batch size]."""
        rng = np.random.default_rng([self.seed, index])
        chosen = rng.permutation(len(self.positions))[: self.steps_per_epoch * self.batch_size]
        fullest_first = chosen[np.argsort(-self.bodies[chosen], kind="stable")]
        dealt = fullest_first.reshape(self.batch_size // self.groups, -1)
        return self.positions[rng.permutation(dealt.T)].reshape(-1, self.batch_size)

    def batches(self, start: int, stop: int) -> Iterator[np.ndarray]:
        steps = self.steps_per_epoch
        for index in range(start // steps, -(-stop // steps)):
            yield from self.epoch(index)[max(0, start - index * steps) : stop - index * steps]


def in_turn(positions: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Every position once. The last batch is filled up with repeats, for its reader to drop."""
    padded = np.pad(positions, (0, -len(positions) % batch_size), mode="edge")
    return list(padded.reshape(-1, batch_size))
