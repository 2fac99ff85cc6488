"""Passes of trained models over a dataset."""

from collections.abc import Iterator, Mapping

import numpy as np

from skeljax.core.clip import Batch
from skeljax.core.scores import Scores
from skeljax.data.dataset import Dataset
from skeljax.data.order import in_turn
from skeljax.models import scoring
from skeljax.runtime import hosts
from skeljax.runtime.cores import prefetched
from skeljax.runtime.hardware import Hardware
from skeljax.runtime.progress import progress_bar
from skeljax.settings.spec import Trained


def batches(
    dataset: Dataset, positions: np.ndarray, purpose: str, hardware: Hardware
) -> Iterator[tuple[Batch, int]]:
    """This host's part of each batch, and how many clips of the whole batch are not padding."""
    size = scoring.batch_size(hardware)
    fetched = dataset.fetch(map(hosts.own_part, in_turn(positions, size)))
    with progress_bar(purpose, len(positions)) as bar:
        for index, batch in enumerate(prefetched(fetched)):
            count = min(size, len(positions) - index * size)
            if count < size:  # Padding has no bodies, so it costs nothing and enters no statistic.
                real = hosts.own_part(np.arange(size) < count)
                batch = batch._replace(joints=batch.joints * real[:, None, None, None, None])
            yield batch, count
            bar.update(count)


def score(runs: Mapping[str, Trained], dataset: Dataset) -> dict[str, Scores]:
    """Each run's probabilities for every test clip. A clip that shows nobody gets no answer."""
    scorer, test = scoring.Scorer(runs, Hardware.here()), dataset.test
    parts = [scorer(batch) for batch, _ in batches(dataset, test, "evaluation", scorer.hardware)]
    scores = {}
    for name, (spec, _) in runs.items():
        labels = np.array([spec.classes.index(label) for label in dataset.classes])
        probabilities = np.concatenate([part[name] for part in parts])[: len(test)]
        probabilities[dataset.bodies[test] == 0] = 0
        scores[name] = Scores(
            dataset.ids[test], labels[dataset.labels[test]], probabilities, spec.classes
        )
    return scores
