"""Fast inference, which evaluation, Fisher encoding and prediction all go through.

Bodies are independent in inference. Each device loops over those that are present in its own
clips, a few at a time, and every empty slot gets a feature map that is computed once.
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
from skeljax.models.packing import Rows
from skeljax.models.preprocessing import View, fixed_views, preprocess, presence, real_frames
from skeljax.models.recogniser import Maps, Recogniser
from skeljax.models.weights import with_weights
from skeljax.runtime import hosts, sharding
from skeljax.runtime.cores import by_core, compiler_options
from skeljax.runtime.sharding import SPLIT, WHOLE
from skeljax.settings.spec import Spec, Trained, Weights, digest


def batch_size() -> int:
    """Clips in a batch of inference. Padding is free, since empty slots are skipped."""
    return jax.device_count() * (16 if sharding.on_cpu() else 128)


def part(weights: Weights, name: str) -> Weights:
    """The arrays of the `encoder` or of the `head`."""
    return {key: value for key, value in weights.items() if key.startswith(f"{name}/")}


@dataclasses.dataclass(frozen=True)
class Frozen:
    """A trained encoder. Equal ones give equal feature maps, whatever their heads."""

    spec: Spec
    checksum: str
    weights: Weights = dataclasses.field(compare=False)

    @classmethod
    def of(cls, trained: Trained) -> "Frozen":
        weights = part(trained.weights, "encoder")
        return cls(dataclasses.replace(trained.spec, fisher=None), digest(weights), weights)


def _device_maps(
    frozen: Frozen, dtype: Any, empty: Array, force: Array, view: View, batch: Batch
) -> Maps:
    spec = frozen.spec
    encoder = with_weights(Recogniser(spec), jax.tree.map(jnp.asarray, frozen.weights)).encoder
    present = presence(batch, spec.shape.slots)
    poses = preprocess(batch, view, spec.inputs, spec.shape).by_body()
    poses, wanted = poses.reshape(-1, *poses.shape[2:]), (present | force).ravel()
    # On a CPU, one body's activations stay in the cache.
    chunk = 1 if sharding.on_cpu() else min(wanted.size, 32)
    # The index past the last slot fills the last chunk, and what is written there is dropped.
    (order,) = jnp.nonzero(wanted, size=wanted.size + chunk, fill_value=wanted.size)

    def encode(step: Array, maps: Array) -> Array:
        index = jax.lax.dynamic_slice_in_dim(order, step * chunk, chunk)
        rows = Rows(index % spec.shape.slots, dtype=dtype)
        return maps.at[index].set(encoder(poses[index], rows).astype(maps.dtype), mode="drop")

    maps = jnp.tile(empty, (len(present), 1, 1, 1))
    maps = jax.lax.fori_loop(0, -(-wanted.sum() // chunk), encode, maps)
    return Maps(maps.reshape(-1, *empty.shape), present, real_frames(batch, spec.inputs))


@functools.lru_cache(16)
def _compiled_maps(frozen: Frozen, dtype: Any) -> Callable[..., Maps]:
    """The weights are constants of the program, which XLA folds and lays out ahead of time."""

    def device_maps(*arguments: Any) -> Maps:
        with jax.default_matmul_precision("highest"):  # float32 means float32, on a GPU too
            return _device_maps(frozen, dtype, *arguments)

    specs = (WHOLE, WHOLE, WHOLE, SPLIT)
    return jax.jit(
        jax.shard_map(
            device_maps, mesh=sharding.mesh(), in_specs=specs, out_specs=SPLIT, check_vma=False
        ),
        compiler_options=compiler_options(one_core=True),
    )


class Mapper:
    """Gives the feature maps of a trained encoder."""

    def __init__(self, frozen: Frozen, dtype: Any = jnp.float32):
        self.spec, self._run = frozen.spec, _compiled_maps(frozen, dtype)
        self.views = sharding.replicate(fixed_views(self.spec.inputs))
        self._skip, self._force = sharding.replicate((np.False_, np.True_))
        self._empty: Array | None = None
        self._first_call = threading.Lock()

    def __call__(self, own: Batch, view: View) -> Maps:
        """Takes this host's part of a batch."""
        with self._first_call:
            if self._empty is None:
                self._empty = self._empty_maps(own, view)
        return self._run(self._empty, self._skip, view, sharding.split(own))

    def _empty_maps(self, like: Batch, view: View) -> Float[Array, "M V T C"]:
        """From a blank batch of the same shape, so that nothing else has to be compiled."""
        shape = (self.spec.shape.slots, *Recogniser(self.spec).map_shape)
        unknown = sharding.replicate(np.zeros(shape, np.float32))
        blank = sharding.split(jax.tree.map(np.zeros_like, like))
        maps = self._run(unknown, self._force, view, blank)
        return sharding.replicate(np.asarray(maps.values.addressable_data(0))[0])


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(spec: Spec, head: Weights, maps: Maps) -> Float[Array, "B classes"]:
    model = with_weights(Recogniser(spec), head)
    with jax.default_matmul_precision("highest"):
        return jax.nn.softmax(model.head(model.vectors(maps)))


class Scorer:
    """Class probabilities of several runs. Runs with the same encoder share its work."""

    def __init__(self, runs: Mapping[str, Trained], dtype: Any = jnp.float32):
        groups: dict[Frozen, dict[str, Callable[[Maps], Array]]] = {}
        for name, trained in runs.items():
            head = sharding.replicate(part(trained.weights, "head"))
            heads = groups.setdefault(Frozen.of(trained), {})
            heads[name] = functools.partial(_probabilities, trained.spec, head)
        self._groups = [(Mapper(frozen, dtype), heads) for frozen, heads in groups.items()]

    def __call__(self, own: Batch) -> dict[str, Float[np.ndarray, "B classes"]]:
        """Takes this host's part of a batch, and gives all of it, averaged over the test views."""
        return by_core(self._probabilities, own)

    def _probabilities(self, own: Batch) -> dict[str, Float[np.ndarray, "B classes"]]:
        views: dict[str, list[Array]] = {}
        for mapper, heads in self._groups:
            for view in mapper.views:
                maps = mapper(own, view)
                for name, head in heads.items():
                    views.setdefault(name, []).append(head(maps))
        return {name: np.mean([*map(hosts.collect, p)], 0) for name, p in views.items()}
