"""Users' own backbones, heads, tasks, losses, optimisers, loggers and pose estimators.

An extension is a module with one or more of the dictionaries in `KINDS`. It is imported because its
package declares an entry point or because the user asks for it, and never because a file names it.
"""

import functools
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from skeljax.errors import UserError

ENTRY_POINTS = "skeljax.extensions"
KINDS = {
    "backbone": "BACKBONES",
    "head": "HEADS",
    "task": "TASKS",
    "loss": "LOSSES",
    "optimiser": "OPTIMISERS",
    "logger": "LOGGERS",
    "estimator": "ESTIMATORS",
}
Extension = str | os.PathLike[str] | ModuleType
_added: dict[str, ModuleType] = {}


def add(*extensions: Extension) -> None:
    """Makes extensions known to this process. Each is a .py file, a module's name or a module."""
    for extension in extensions:
        module = extension if isinstance(extension, ModuleType) else _imported(os.fspath(extension))
        if not any(hasattr(module, table) for table in KINDS.values()):
            raise UserError(f"{extension}: it defines none of {', '.join(KINDS.values())}.")
        _added[module.__name__] = module


def _imported(name: str) -> ModuleType:
    if not name.endswith(".py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise UserError(f"The extension {name} could not be imported ({error}).") from error
    if not Path(name).is_file():
        raise UserError(f"{name}: there is no such file to load as an extension.")
    spec = importlib.util.spec_from_file_location(f"skeljax_extension_{Path(name).stem}", name)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def _installed() -> dict[str, ModuleType]:
    modules = (point.load() for point in importlib.metadata.entry_points(group=ENTRY_POINTS))
    return {module.__name__: module for module in modules}


def known(kind: str, built_in: Mapping[str, Any]) -> dict[str, Any]:
    """The built-in backbones, say, and those of every extension."""
    found = dict(built_in)
    for module in (_installed() | _added).values():
        for name, value in getattr(module, KINDS[kind], {}).items():
            if found.setdefault(name, value) is not value:
                raise UserError(
                    f"{module.__file__}: there is already a {kind} {name!r}. Choose another name."
                )
    return found


def find(kind: str, name: str, built_in: Mapping[str, Any]) -> Any:
    """The backbone, say, of that name."""
    choices = known(kind, built_in)
    if name not in choices:
        raise UserError(
            f"There is no {kind} {name!r}. Choose from {', '.join(choices) or 'none'}. If it is "
            "your own, give its file with --extension=FILE.py, or extensions=[...] in Python."
        )
    return choices[name]
