"""Random models, and checkpoints in PyTorch's two containers, written without PyTorch."""

import io
import pickle
import zipfile

import numpy as np

from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of


def random_weights(spec, seed=0):
    """Weights in which every layer matters, as many do not in a fresh model."""
    rng, weights = np.random.default_rng(seed), weights_of(Recogniser(spec, seed))
    for name, value in weights.items():
        kind, noise = name.rpartition("/")[2], rng.uniform(-1, 1, value.shape)
        if kind == "kernel":
            inputs = value.size // value.shape[-1]
            noise *= 4 if name == "head/hidden/kernel" else np.sqrt(5 / inputs)
        elif kind in ("scale", "variance", "variances"):
            noise = 1 + 0.3 * noise
        elif kind in ("adjacency", "weights"):
            noise = value * (1 + 0.3 * noise)
        else:
            noise = value + 0.1 * noise
        weights[name] = np.float32(noise)
    return weights


def _pickled(value, storages, legacy):
    """Nested dictionaries of float32 arrays and plain values, as `torch.save` pickles them."""
    if isinstance(value, dict):
        items = (_pickled(each, storages, legacy) for pair in value.items() for each in pair)
        return b"}(" + b"".join(items) + b"u"
    if not isinstance(value, np.ndarray):
        return pickle.dumps(value, 2)[2:-1]
    key, array = str(len(storages)), np.array(value, "<f4", order="C")
    storages[key] = array

    def plain(*values):
        return b"".join(_pickled(each, storages, legacy) for each in values)

    storage = plain("storage") + b"ctorch\nFloatStorage\n" + plain(key, "cpu", array.size)
    view = plain(0, array.shape, tuple(step // 4 for step in array.strides), False, {})
    return b"ctorch._utils\n_rebuild_tensor_v2\n((" + storage + b"N" * legacy + b"tQ" + view + b"tR"


def write_checkpoint(path, content, legacy=False):
    storages, buffer = {}, io.BytesIO()
    body = b"\x80\x02" + _pickled(content, storages, legacy) + b"."
    if legacy:
        for header in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}):
            pickle.dump(header, buffer, 2)
        buffer.write(body + pickle.dumps(list(storages), 2))
        for array in storages.values():
            buffer.write(array.size.to_bytes(8, "little") + array.tobytes())
    else:
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("archive/data.pkl", body)
            for key, array in storages.items():
                archive.writestr(f"archive/data/{key}", array.tobytes())
    path.write_bytes(buffer.getvalue())
    return path
