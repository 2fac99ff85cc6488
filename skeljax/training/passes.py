"""Passes of a trained encoder over a dataset: scoring, fitting GMMs and encoding."""

import contextlib
import functools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import jax
import numpy as np

from skeljax.core.clip import Batch
from skeljax.core.scores import Scores
from skeljax.data.dataset import Dataset
from skeljax.data.order import in_turn
from skeljax.errors import UserError
from skeljax.fisher import fit_gmms
from skeljax.models import scoring
from skeljax.models.heads import FisherHead
from skeljax.models.recogniser import Maps, Recogniser
from skeljax.models.weights import with_weights
from skeljax.runtime import hosts, sharding
from skeljax.runtime.cores import by_core
from skeljax.settings.spec import Trained, Weights
from skeljax.training.loop import Fetch, prefetched
from skeljax.training.progress import progress_bar


def _batches(dataset: Dataset, positions: np.ndarray, task: str) -> Iterator[tuple[Batch, int]]:
    """This host's part of each batch, and how many clips of the whole batch are not padding."""
    size = scoring.batch_size()
    fetched = dataset.fetch(map(hosts.own_part, in_turn(positions, size)))
    with progress_bar(task, len(positions)) as bar:
        for index, batch in enumerate(prefetched(fetched)):
            count = min(size, len(positions) - index * size)
            if count < size:  # Padding has no bodies, so it costs nothing and enters no statistic.
                real = hosts.own_part(np.arange(size) < count)
                batch = batch._replace(joints=batch.joints * real[:, None, None, None, None])
            yield batch, count
            bar.update(count)


def score(runs: Mapping[str, Trained], dataset: Dataset) -> dict[str, Scores]:
    """Each run's probabilities for every test clip."""
    scorer, test = scoring.Scorer(runs), dataset.test
    parts = [scorer(batch) for batch, _ in _batches(dataset, test, "evaluation")]
    scores = {}
    for name, (spec, _) in runs.items():
        labels = np.array([spec.classes.index(label) for label in dataset.classes])
        probabilities = np.concatenate([part[name] for part in parts])[: len(test)]
        scores[name] = Scores(
            dataset.ids[test], labels[dataset.labels[test]], probabilities, spec.classes
        )
    return scores


def _training_maps(trained: Trained, dataset: Dataset, task: str) -> Iterator[tuple[Maps, int]]:
    mapper = scoring.Mapper(scoring.Frozen.of(trained))
    first_view = functools.partial(mapper, view=mapper.views[0])
    for batch, count in _batches(dataset, dataset.train, task):
        yield jax.block_until_ready(by_core(first_view, batch)), count


def fit_mixtures(trained: Trained, dataset: Dataset, seed: int) -> Weights:
    """The Fisher head's GMMs, fitted to the training clips."""
    model = Recogniser(trained.spec)
    head = model.head
    assert isinstance(head, FisherHead)
    descriptors = jax.jit(lambda maps: head.descriptors(*model.bodies(maps)))
    batches = (descriptors(maps) for maps, _ in _training_maps(trained, dataset, "GMMs"))
    gmm = fit_gmms(batches, head.fisher.components, seed)
    return {f"head/{name}": np.asarray(value) for name, value in gmm._asdict().items()}


@contextlib.contextmanager
def encoded(trained: Trained, dataset: Dataset, folder: Path) -> Iterator[Fetch]:
    """Encodes the training clips once, and gives a way to fetch their vectors by position.

    They go to a nameless file, so memory stays steady and no old vector is ever found again.
    """
    model = Recogniser(trained.spec)
    head = sharding.replicate(scoring.part(trained.weights, "head"))
    encode = jax.jit(lambda head, maps: with_weights(model, head).vectors(maps))
    folder = folder if folder.is_dir() else Path(tempfile.gettempdir())  # a host without it
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        for maps, count in _training_maps(trained, dataset, "encoding"):
            vectors = hosts.collect(encode(head, maps))[:count]
            try:
                vectors.tofile(file)
            except OSError as error:
                size = len(dataset.train) * vectors[0].nbytes / 1e6
                raise UserError(
                    f"{folder}: no room on the disk for {size:,.1f} MB of Fisher vectors. Make "
                    "room, and the same command continues."
                ) from error
        row = np.zeros(len(dataset.ids), int)
        row[dataset.train] = np.arange(len(dataset.train))
        yield lambda batches: (_read(file, row[batch], vectors[0]) for batch in batches)


def _read(file: IO[bytes], rows: Iterable[int], like: np.ndarray) -> np.ndarray:
    def vector(row: int) -> np.ndarray:
        file.seek(row * like.nbytes)
        return np.frombuffer(file.read(like.nbytes), like.dtype)

    return np.stack([vector(row) for row in rows])
