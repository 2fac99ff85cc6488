"""TEFV: a head on the Fisher vectors of a frozen backbone, which are encoded once."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np
from jaxtyping import Array

from skeljax.data.dataset import Dataset
from skeljax.errors import UserError
from skeljax.fisher import fit_gmms
from skeljax.models import scoring
from skeljax.models.recogniser import Maps, Outputs, Recogniser
from skeljax.models.weights import part
from skeljax.runtime import hosts
from skeljax.settings.spec import Trained, Weights
from skeljax.tasks import passes
from skeljax.tasks.classification import Classification, Fetch


class FisherClassification(Classification):
    """Fits the GMMs, and then trains the head's dense layers alone."""

    def trained(self, weights: Weights) -> Weights:
        return part(weights, "head")

    def prepare(self, start: Trained, dataset: Dataset, seed: int) -> Weights:
        model = Recogniser(start.spec)
        descriptors = jax.jit(lambda maps: model.head.descriptors(*model.bodies(maps)))
        batches = self._maps(start, dataset, dataset.train, "GMMs")
        gmm = fit_gmms((descriptors(m) for m, _ in batches), model.head.fisher.components, seed)
        return {f"head/{name}": np.asarray(value) for name, value in gmm._asdict().items()}

    @contextlib.contextmanager
    def examples(
        self, model: Trained, dataset: Dataset, positions: np.ndarray, folder: Path
    ) -> Iterator[Fetch]:
        """The vectors stay on the device if they fit, and otherwise in a nameless file."""
        head = self.hardware.replicate(part(model.weights, "head"))
        encode = scoring.head_program(model.spec, "vectors")
        folder = folder if folder.is_dir() else Path(tempfile.gettempdir())  # a host without it
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            for maps, count in self._maps(model, dataset, positions, "encoding"):
                vectors = hosts.collect(encode(head, maps))[:count]
                try:
                    vectors.tofile(file)
                except OSError as error:
                    size = len(positions) * vectors[0].nbytes / 1e6
                    raise UserError(
                        f"{folder}: no room on the disk for {size:,.1f} MB of Fisher vectors. "
                        "Make room, and the same command continues."
                    ) from error
            row = np.zeros(len(dataset.ids), int)
            row[positions] = np.arange(len(positions))
            if self.hardware.can_keep(len(positions) * vectors[0].nbytes):
                kept = self.hardware.replicate(_read(file, range(len(positions)), vectors[0]))
                yield lambda batches: (_take(kept, row[batch]) for batch in batches)
            else:
                yield lambda batches: (_read(file, row[batch], vectors[0]) for batch in batches)

    def forward(self, model: Recogniser, examples: Any, bodies: int, key: Array | None) -> Outputs:
        return Outputs(model.head(examples), examples, {})

    def _maps(
        self, model: Trained, dataset: Dataset, positions: np.ndarray, purpose: str
    ) -> Iterator[tuple[Maps, int]]:
        mapper = scoring.Mapper(scoring.TrainedEncoder.of(model), self.hardware)
        for batch, count in passes.batches(dataset, positions, purpose, self.hardware):
            yield jax.block_until_ready(mapper(batch, mapper.views[0])), count


@jax.jit
def _take(vectors: Array, rows: np.ndarray) -> Array:
    return vectors[rows]


def _read(file: IO[bytes], rows: Iterable[int], like: np.ndarray) -> np.ndarray:
    def vector(row: int) -> np.ndarray:
        file.seek(row * like.nbytes)
        return np.frombuffer(file.read(like.nbytes), like.dtype)

    return np.stack([vector(row) for row in rows])
