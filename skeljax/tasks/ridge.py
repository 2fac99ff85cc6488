"""Fisher vectors by body part, and a head that is solved in closed form."""

import itertools

import numpy as np

from skeljax.data.dataset import Dataset
from skeljax.errors import UserError
from skeljax.models.heads import solved
from skeljax.models.recogniser import Recogniser
from skeljax.runtime import hosts
from skeljax.settings.spec import Trained, Weights
from skeljax.storage.examples import Examples
from skeljax.tasks.fisher import FisherClassification

# The GMMs are fitted to the first clips of the one pass, whose maps are kept meanwhile.
GMM_CLIPS, GMM_BYTES = 512, 2**28
MOST_VALUES, LARGEST_SYSTEM = 2**29, 12_000


class RidgeClassification(FisherClassification):
    """One pass of a frozen backbone over the training clips, and no epochs."""

    def describe(self, model: Recogniser, clips: int) -> str:
        """What it will do with so many clips. It refuses more than it can solve."""
        size = model.head.size
        if clips * size > MOST_VALUES or min(clips, size) > LARGEST_SYSTEM:
            raise UserError(
                f"{self.run.name}: {clips:,} Fisher vectors of {size:,} values are too much to "
                "solve in closed form. Give fewer fisher.scales or fisher.components, or "
                "--config.fisher.kind=paper."
            )
        return f"Fisher vectors of {size:,} values by body part, solved in closed form"

    def solve(
        self, start: Trained, dataset: Dataset, positions: np.ndarray, seed: int, seen: bool
    ) -> tuple[Weights, Examples]:
        """The head's arrays for those training clips, and their vectors.

        `seen` says that the backbone may have been trained on them.
        """
        model = Recogniser(start.spec)
        positions = np.random.default_rng(seed).permutation(positions)
        batches, first = self.maps(start, dataset, positions, "encoding"), []
        for maps, count in batches:
            first.append((maps, count))
            if len(first) * count >= GMM_CLIPS or len(first) * maps.values.nbytes >= GMM_BYTES:
                break
        weights = self.fitted_gmms(model, first, seed)
        encoded = self.encoded(start.spec, start.weights | weights, itertools.chain(first, batches))
        vectors = np.concatenate(list(encoded))
        about = dataset.ids[positions], dataset.labels[positions], dataset.groups[positions]
        head, temperature, limit = hosts.by_leader(
            solved, vectors, *about[1:], len(dataset.classes), seen
        )
        return weights | head, Examples(*about, vectors, temperature, limit)
