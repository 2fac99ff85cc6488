"""Fast inference, which evaluation, Fisher encoding and prediction all go through.

Bodies are independent in inference, so only those that are present are encoded, and every empty
slot gets a feature map that is computed once. A backbone that is not packable takes whole clips.
A CPU takes one body at a time, which stays in its cache, and an accelerator a batch at once.
"""

import dataclasses
import functools
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from skeljax.core.clip import Batch
from skeljax.models.preprocessing import View, fixed_views
from skeljax.models.recogniser import Maps, Recogniser, context_for, matmul_precision
from skeljax.models.weights import part, with_weights
from skeljax.runtime import hosts
from skeljax.runtime.cores import by_core, takes_single_clips
from skeljax.runtime.hardware import SPLIT, WHOLE, Hardware
from skeljax.settings.spec import Spec, Trained, Weights, digest

_blank = functools.lru_cache(16)(Recogniser)  # for its structure; its weights are never used


def batch_size(hardware: Hardware, clips: int = sys.maxsize) -> int:
    """The size of the batches in which to score so many clips.

    Each size is compiled, so there are only a few.
    """
    sizes = [hardware.mesh.size * size for size in ((1, 16) if hardware.on_cpu else (1, 16, 128))]
    return next((size for size in sizes if size >= clips), sizes[-1])


def _rows_at_once(rows: int, clips: int, hardware: Hardware) -> int:
    """An accelerator needs a second pass only if over a quarter of its clips have two bodies."""
    return 1 if hardware.cpu_forms else min(rows, max(32, clips + clips // 4))


@dataclasses.dataclass(frozen=True)
class TrainedEncoder:
    """Equal ones give equal feature maps, whatever their heads."""

    spec: Spec
    checksum: str
    weights: Weights = dataclasses.field(compare=False)

    @classmethod
    def of(cls, trained: Trained) -> "TrainedEncoder":
        weights = part(trained.weights, "encoder")
        spec = dataclasses.replace(trained.spec, fisher=None, head="")
        return cls(spec, digest(weights), weights)


def maps_program(encoder: TrainedEncoder, precision: Any, hardware: Hardware) -> Callable:
    """A program that gives the `Maps` of a batch.

    It takes `weight_arguments`, the maps of an empty clip, whether to encode empty slots too, a
    view and the batch.
    """
    shared = TrainedEncoder(encoder.spec, "", {})
    return _maps_program(encoder if hardware.cpu_forms else shared, precision, hardware)


def weight_arguments(encoder: TrainedEncoder, hardware: Hardware) -> Weights:
    """On a CPU there are none: XLA folds and lays out the weights as constants of the program."""
    return {} if hardware.cpu_forms else encoder.weights


@functools.lru_cache(16)
def _maps_program(constant: TrainedEncoder, precision: Any, hardware: Hardware) -> Callable:
    blank, context = _blank(constant.spec), context_for(hardware, precision)
    together = 1 if blank.encoder.packable else constant.spec.shape.slots

    def device_maps(given: Weights, empty: Array, force: Array, view: View, batch: Batch) -> Maps:
        weights = jax.tree.map(jnp.asarray, constant.weights) | given
        poses, clips = blank.poses(batch, view), len(batch.length)
        units = poses.values.reshape(-1, together, *poses.values.shape[2:])
        chunk = _rows_at_once(len(units), clips, hardware)

        def encode(some: Array, index: Any) -> Array:
            source = (index[:, None] * together + np.arange(together)).ravel()
            placed = dataclasses.replace(context, source=source)
            return with_weights(blank, weights).encode(some, placed)[0].astype(empty.dtype)

        if chunk == len(units) and not hardware.cpu_forms:
            maps = encode(units, jnp.arange(chunk))
            return poses._replace(values=maps.reshape(-1, *empty.shape))
        wanted = (poses.present | force).reshape(-1, together).any(1)
        # The index past the last slot fills the last chunk, and what is written there is dropped.
        (order,) = jnp.nonzero(wanted, size=len(units) + chunk, fill_value=len(units))

        def fill(step: Array, maps: Array) -> Array:
            index = jax.lax.dynamic_slice_in_dim(order, step * chunk, chunk)
            return maps.at[index].set(encode(units[index], index), mode="drop")

        maps = jnp.tile(empty.reshape(-1, together, *empty.shape[1:]), (clips, 1, 1, 1, 1))
        maps = jax.lax.fori_loop(0, -(-wanted.sum() // chunk), fill, maps)
        return poses._replace(values=maps.reshape(-1, *empty.shape))

    exact = matmul_precision(precision)(device_maps)
    specs = (WHOLE, WHOLE, WHOLE, WHOLE, SPLIT)
    return jax.jit(
        jax.shard_map(exact, mesh=hardware.mesh, in_specs=specs, out_specs=SPLIT, check_vma=False),
        compiler_options=hardware.compiler_options(one_core=True),
    )


@functools.lru_cache(32)
def head_program(spec: Spec, output: str) -> Callable:
    """The `vectors` or the `probabilities` of a batch, from the head's weights and the `Maps`."""
    blank = _blank(spec)

    @jax.jit
    @jax.default_matmul_precision("highest")
    def run(head: Weights, maps: Maps) -> Float[Array, "B F"]:
        model = with_weights(blank, head)
        vectors = model.vectors(maps)
        return vectors if output == "vectors" else jax.nn.softmax(model.head(vectors))

    return run


def _placed(own: Batch, hardware: Hardware) -> Batch:
    """A program on one CPU device takes NumPy's arrays in less time than placing them would."""
    return own if takes_single_clips(hardware) else hardware.split(own)


def _lengthened(batch: Batch, frames: int) -> Batch:
    def padded(values: np.ndarray) -> np.ndarray:
        if values.ndim < 3 or values.shape[2] >= frames:
            return values
        longer = np.zeros((*values.shape[:2], frames, *values.shape[3:]), values.dtype)
        longer[:, :, : values.shape[2]] = values
        return longer

    return jax.tree.map(padded, batch)


class Mapper:
    """Gives the feature maps of a trained encoder."""

    def __init__(self, encoder: TrainedEncoder, hardware: Hardware, precision: Any = "float32"):
        self.spec, self._hardware = encoder.spec, hardware
        self._weights = hardware.replicate(weight_arguments(encoder, hardware))
        self._program = maps_program(encoder, precision, hardware)
        self.views = hardware.replicate(fixed_views(self.spec.inputs))
        self._skip, self._force = hardware.replicate((np.False_, np.True_))
        self._empty: Array | None = None
        self._first_call = threading.Lock()

    def __call__(self, own: Batch, view: View) -> Maps:
        """Takes this host's part of a batch."""
        return self.of_placed(_placed(own, self._hardware), view, own)

    def of_placed(self, batch: Batch, view: View, own: Batch) -> Maps:
        """The same for a batch that is already on the devices, of which `own` is this host's."""
        with self._first_call:
            if self._empty is None:
                self._empty = self._empty_maps(own)
        run = functools.partial(self._run, self._empty, self._skip, view)
        return by_core(run, batch, self._hardware)

    def _run(self, empty: Array | None, force: Array, view: View, batch: Batch) -> Maps:
        if takes_single_clips(self._hardware):
            # So a dataset of shorter clips needs the same program as prediction does.
            batch = _lengthened(batch, self.spec.shape.max_frames)
        return self._program(self._weights, empty, force, view, batch)

    def _empty_maps(self, like: Batch) -> Float[Array, "M V T C"]:
        """From a blank batch of the same shape, so that nothing else has to be compiled."""
        shape = (self.spec.shape.slots, *_blank(self.spec).map_shape)
        unknown = self._hardware.replicate(np.zeros(shape, np.float32))
        some = np.s_[:1] if takes_single_clips(self._hardware) else np.s_[:]
        blank = _placed(jax.tree.map(lambda x: np.zeros_like(x[some]), like), self._hardware)
        maps = self._run(unknown, self._force, self.views[0], blank)
        return self._hardware.replicate(np.asarray(maps.values.addressable_data(0))[0])


class Scorer:
    """Class probabilities of several runs. Runs with the same encoder share its work.

    The runs named in `embedded` give their vectors too, of the first view, as "NAME/vectors".
    """

    def __init__(
        self,
        runs: Mapping[str, Trained],
        hardware: Hardware,
        precision: Any = "float32",
        embedded: Collection[str] = (),
    ):
        groups: dict[TrainedEncoder, dict[str, Callable[[Maps], Array]]] = {}
        for name, trained in runs.items():
            head = hardware.replicate(part(trained.weights, "head"))
            heads = groups.setdefault(TrainedEncoder.of(trained), {})
            heads[name] = functools.partial(head_program(trained.spec, "probabilities"), head)
            if name in embedded:
                vectors = head_program(trained.spec, "vectors")
                heads[f"{name}/vectors"] = functools.partial(vectors, head)
        self._groups = [
            (Mapper(each, hardware, precision), heads) for each, heads in groups.items()
        ]
        self.hardware = hardware

    def __call__(self, own: Batch) -> dict[str, Float[np.ndarray, "B classes"]]:
        """Takes this host's part of a batch, and gives all of it, averaged over the test views."""
        views: dict[str, list[Array]] = {}
        batch = _placed(own, self.hardware)
        for mapper, heads in self._groups:
            for view in mapper.views:
                maps = mapper.of_placed(batch, view, own)
                for name, head in heads.items():
                    if not (name.endswith("/vectors") and name in views):
                        views.setdefault(name, []).append(head(maps))
        return {
            name: functools.reduce(np.add, map(hosts.collect, p)) / len(p)
            for name, p in views.items()
        }
