"""What a backbone is: a Flax module from poses [B, M, T, V, C] to a map [B, M, T', V', C'].

Its constructor takes `rngs` and whichever of `skeleton`, `channels`, `slots` and `settings` it
names. It may return the map together with a dictionary of side outputs, each [B, M, ...].
docs/extending.md lists what else it may declare. All of that is optional.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from flax import nnx
from jaxtyping import Array, Float

from skeljax.ops.products import Features

Clips = Float[Array, "B M T V C"]
Backbone = Callable[..., nnx.Module]  # a class, or a `functools.partial` of one


@dataclasses.dataclass(frozen=True)
class NoSettings:
    """Those of a backbone that declares none."""


def as_rows(clips: Clips) -> Features:
    """The layout of the built-in layers: a row for each body, and joints before frames."""
    return clips.reshape(-1, *clips.shape[2:]).swapaxes(1, 2)


def as_clips(rows: Features, clips: int) -> Clips:
    return rows.swapaxes(1, 2).reshape(clips, -1, rows.shape[2], rows.shape[1], rows.shape[3])


def class_of(backbone: Backbone) -> Any:
    return backbone.func if isinstance(backbone, functools.partial) else backbone


def settings_class(backbone: Backbone) -> Any:
    """The dataclass whose fields users set as `network.NAME`."""
    return getattr(class_of(backbone), "Settings", NoSettings)


def build(backbone: Backbone, **offered: Any) -> Any:
    """Calls the constructor with those arguments that it names."""
    named = inspect.signature(class_of(backbone).__init__).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values()):
        return backbone(**{key: offered[key] for key in ("skeleton", "channels", "rngs")})
    return backbone(**{key: value for key, value in offered.items() if key in named})


def is_packable(backbone: nnx.Module) -> bool:
    """Whether each body may pass through by itself, with one row for all the empty slots.

    A subclass has to say so again, since it may mix the bodies. Flax's own batch normalisation
    cannot weigh rows, so it rules packing out.
    """
    stock_norm = any(isinstance(node, nnx.BatchNorm) for _, node in nnx.iter_modules(backbone))
    return vars(type(backbone)).get("packable", False) and not stock_norm
