"""The vectors of a run's training clips, which are kept beside its model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from skeljax.errors import UserError
from skeljax.storage import checkpoint


class Examples(NamedTuple):
    """What nearest clips, `familiar` and added classes need. A model predicts without them."""

    ids: np.ndarray  # str [N]
    labels: np.ndarray  # int [N]
    groups: np.ndarray  # str [N]: each clip's subject, say, or ""
    vectors: Float[np.ndarray, "N F"]
    temperature: float | None  # of their classifier, if its scores count towards unfamiliarity
    limit: float  # the greatest unfamiliarity of a familiar clip

    def save(self, run: Path) -> None:
        """Stores them in a run's folder, with the vectors in half precision."""
        arrays = {"vectors": self.vectors.astype(np.float16), "labels": np.int32(self.labels)}
        names = {"ids": self.ids.tolist(), "groups": self.groups.tolist()}
        numbers = {"temperature": self.temperature, "limit": self.limit}
        checkpoint.save(run / "examples", arrays, names | numbers)

    @classmethod
    def load(cls, run: Path) -> "Examples | None":
        """Those in a run's folder, if it has any."""
        if not (run / "examples").is_dir():
            return None
        try:
            arrays, header = checkpoint.load(run / "examples")
        except checkpoint.DamagedError as error:
            raise UserError(
                f"{error} Delete it to predict without `familiar`. Or delete {run}, and `train` "
                "solves that run again."
            ) from error
        ids, groups = np.array(header["ids"]), np.array(header["groups"])
        vectors = arrays["vectors"].astype(np.float32)
        return cls(ids, arrays["labels"], groups, vectors, header["temperature"], header["limit"])
