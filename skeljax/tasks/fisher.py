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
from skeljax.settings.spec import Spec, Trained, Weights
from skeljax.tasks import passes
from skeljax.tasks.classification import Classification
from skeljax.tasks.resident import Fetch, resident

MapBatches = Iterable[tuple[Maps, int]]


class FisherClassification(Classification):
    """Fits the GMMs, and then trains the head's dense layers alone."""

    def trained(self, weights: Weights) -> Weights:
        return part(weights, "head")

    def prepare(self, start: Trained, dataset: Dataset, seed: int) -> Weights:
        batches = self.maps(start, dataset, dataset.train, "GMMs")
        return self.fitted_gmms(Recogniser(start.spec), batches, seed)

    @contextlib.contextmanager
    def examples(
        self, model: Trained, dataset: Dataset, positions: np.ndarray, folder: Path
    ) -> Iterator[Fetch]:
        """The vectors stay on the device if they fit, and otherwise in a nameless file."""
        batches = self.encoded(*model, self.maps(model, dataset, positions, "encoding"))
        vector_bytes = 2 * model.weights["head/means"].nbytes
        if self.hardware.can_keep(len(positions) * vector_bytes):
            yield resident(batches, positions, self.hardware)
            return
        row = np.zeros(len(dataset.ids), int)
        row[positions] = np.arange(len(positions))
        folder = folder if folder.is_dir() else Path(tempfile.gettempdir())  # a host without it
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            for vectors in batches:
                try:
                    vectors.tofile(file)
                except OSError as error:
                    raise UserError(
                        f"{folder}: no room on the disk for "
                        f"{len(positions) * vector_bytes / 1e6:,.1f} MB of Fisher vectors. "
                        "Make room, and the same command continues."
                    ) from error
            yield lambda wanted: (_read(file, row[batch], vectors[0]) for batch in wanted)

    def forward(self, model: Recogniser, examples: Any, bodies: int, key: Array | None) -> Outputs:
        return Outputs(model.head(examples), examples, {})

    def maps(
        self, model: Trained, dataset: Dataset, positions: np.ndarray, purpose: str
    ) -> Iterator[tuple[Maps, int]]:
        """Each batch's feature maps, and how many of its clips are not padding."""
        mapper = scoring.Mapper(scoring.TrainedEncoder.of(model), self.hardware)
        for batch, count in passes.batches(dataset, positions, purpose, self.hardware):
            yield jax.block_until_ready(mapper(batch, mapper.views[0])), count

    def fitted_gmms(self, model: Recogniser, batches: MapBatches, seed: int) -> Weights:
        descriptors = jax.jit(lambda maps: model.head.descriptors(*model.bodies(maps)))
        gmm = fit_gmms((descriptors(m) for m, _ in batches), model.head.fisher.components, seed)
        return {f"head/{name}": np.asarray(value) for name, value in gmm._asdict().items()}

    def encoded(self, spec: Spec, weights: Weights, batches: MapBatches) -> Iterator[np.ndarray]:
        """Each batch's Fisher vectors, without those of padding."""
        head = self.hardware.replicate(part(weights, "head"))
        encode = scoring.head_program(spec, "vectors")
        return (hosts.collect(encode(head, maps))[:count] for maps, count in batches)


def _read(file: IO[bytes], rows: Iterable[int], like: np.ndarray) -> np.ndarray:
    def vector(row: int) -> np.ndarray:
        file.seek(row * like.nbytes)
        return np.frombuffer(file.read(like.nbytes), like.dtype)

    return np.stack([vector(row) for row in rows])
