"""Fast inference, which evaluation, Fisher encoding and prediction all go through.

Bodies are independent in inference. Each device loops over those that are present in its own
clips, a few at a time, and every empty slot gets a feature map that is computed once. A backbone
that is not packable takes whole clips instead.
"""

import dataclasses
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from skeljax.core.clip import Batch
from skeljax.models.preprocessing import View, fixed_views
from skeljax.models.recogniser import Maps, Recogniser, context_for
from skeljax.models.weights import part, with_weights
from skeljax.runtime import hosts
from skeljax.runtime.cores import by_core
from skeljax.runtime.hardware import SPLIT, WHOLE, Hardware
from skeljax.settings.spec import Spec, Trained, Weights, digest


def batch_size(hardware: Hardware) -> int:
    """Clips in a batch of inference. Padding is free, since empty slots are skipped."""
    return hardware.mesh.size * (16 if hardware.on_cpu else 128)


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


@functools.lru_cache(16)
def maps_program(encoder: TrainedEncoder, precision: Any, hardware: Hardware) -> Callable:
    """`Maps` from the maps of an empty clip, whether to encode empty slots, a view and a batch.

    The weights are constants of the program, which XLA folds and lays out ahead of time.
    """
    blank, context = Recogniser(encoder.spec), context_for(hardware, precision)
    together = 1 if blank.encoder.packable else encoder.spec.shape.slots

    def device_maps(empty: Array, force: Array, view: View, batch: Batch) -> Maps:
        weights = jax.tree.map(jnp.asarray, encoder.weights)
        poses = blank.poses(batch, view)
        units = poses.values.reshape(-1, together, *poses.values.shape[2:])
        wanted = (poses.present | force).reshape(-1, together).any(1)
        # On a CPU, one body's activations stay in the cache.
        chunk = 1 if hardware.cpu_forms else min(len(units), 32)
        # The index past the last slot fills the last chunk, and what is written there is dropped.
        (order,) = jnp.nonzero(wanted, size=len(units) + chunk, fill_value=len(units))

        def encode(step: Array, maps: Array) -> Array:
            index = jax.lax.dynamic_slice_in_dim(order, step * chunk, chunk)
            source = (index[:, None] * together + np.arange(together)).ravel()
            told = dataclasses.replace(context, source=source)
            values, _ = with_weights(blank, weights).encode(units[index], told)
            return maps.at[index].set(values.astype(maps.dtype), mode="drop")

        maps = jnp.tile(
            empty.reshape(-1, together, *empty.shape[1:]), (len(batch.length), 1, 1, 1, 1)
        )
        maps = jax.lax.fori_loop(0, -(-wanted.sum() // chunk), encode, maps)
        return poses._replace(values=maps.reshape(-1, *empty.shape))

    exact = jax.default_matmul_precision("highest")(device_maps)  # float32, on a GPU too
    specs = (WHOLE, WHOLE, WHOLE, SPLIT)
    return jax.jit(
        jax.shard_map(exact, mesh=hardware.mesh, in_specs=specs, out_specs=SPLIT, check_vma=False),
        compiler_options=hardware.compiler_options(one_core=True),
    )


@functools.lru_cache(32)
def head_program(spec: Spec, output: str) -> Callable:
    """The `vectors` or the `probabilities` of a batch, from the head's weights and the `Maps`."""
    blank = Recogniser(spec)

    @jax.jit
    @jax.default_matmul_precision("highest")
    def run(head: Weights, maps: Maps) -> Float[Array, "B F"]:
        model = with_weights(blank, head)
        vectors = model.vectors(maps)
        return vectors if output == "vectors" else jax.nn.softmax(model.head(vectors))

    return run


class Mapper:
    """Gives the feature maps of a trained encoder."""

    def __init__(self, encoder: TrainedEncoder, hardware: Hardware, precision: Any = "float32"):
        self.spec, self._hardware = encoder.spec, hardware
        self._run = maps_program(encoder, precision, hardware)
        self.views = hardware.replicate(fixed_views(self.spec.inputs))
        self._skip, self._force = hardware.replicate((np.False_, np.True_))
        self._empty: Array | None = None
        self._first_call = threading.Lock()

    def __call__(self, own: Batch, view: View) -> Maps:
        """Takes this host's part of a batch."""
        with self._first_call:
            if self._empty is None:
                self._empty = self._empty_maps(own, view)
        return self._run(self._empty, self._skip, view, self._hardware.split(own))

    def _empty_maps(self, like: Batch, view: View) -> Float[Array, "M V T C"]:
        """From a blank batch of the same shape, so that nothing else has to be compiled."""
        shape = (self.spec.shape.slots, *Recogniser(self.spec).map_shape)
        unknown = self._hardware.replicate(np.zeros(shape, np.float32))
        blank = self._hardware.split(jax.tree.map(np.zeros_like, like))
        maps = self._run(unknown, self._force, view, blank)
        return self._hardware.replicate(np.asarray(maps.values.addressable_data(0))[0])


class Scorer:
    """Class probabilities of several runs. Runs with the same encoder share its work."""

    def __init__(self, runs: Mapping[str, Trained], hardware: Hardware, precision: Any = "float32"):
        groups: dict[TrainedEncoder, dict[str, Callable[[Maps], Array]]] = {}
        for name, trained in runs.items():
            head = hardware.replicate(part(trained.weights, "head"))
            heads = groups.setdefault(TrainedEncoder.of(trained), {})
            heads[name] = functools.partial(head_program(trained.spec, "probabilities"), head)
        self._groups = [
            (Mapper(each, hardware, precision), heads) for each, heads in groups.items()
        ]
        self.hardware = hardware

    def __call__(self, own: Batch) -> dict[str, Float[np.ndarray, "B classes"]]:
        """Takes this host's part of a batch, and gives all of it, averaged over the test views."""
        return by_core(self._probabilities, own, self.hardware)

    def _probabilities(self, own: Batch) -> dict[str, Float[np.ndarray, "B classes"]]:
        views: dict[str, list[Array]] = {}
        for mapper, heads in self._groups:
            for view in mapper.views:
                maps = mapper(own, view)
                for name, head in heads.items():
                    views.setdefault(name, []).append(head(maps))
        return {name: np.mean([*map(hosts.collect, p)], 0) for name, p in views.items()}
