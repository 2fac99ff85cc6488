"""A config file and the user's overrides, as one flat table of values.

ml_collections' `config_flags` is not used. It reports a mistake with a traceback and no remedy,
cannot fall back on a packaged config, and cannot set a name that only a backbone or a run knows.
"""

import dataclasses
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skeljax.errors import UserError
from skeljax.presets import Group, base_config

_HERE = Path(__file__).parents[1]
# A wheel holds the configs inside the package, and a checkout beside it.
PACKAGED = _HERE / "configs" if (_HERE / "configs").is_dir() else _HERE.parent / "configs"
CHOSEN_WITH_THE_CONFIG = ("dataset", "paper", "size")


@dataclasses.dataclass(frozen=True)
class Config:
    """What the user asked for, before it is checked. Keys are full names, such as inputs.frames."""

    path: Path
    choice: str  # DATASET[,paper]
    preset: dict[str, Any]  # the dataset's defaults
    file: dict[str, Any]  # what the config file sets
    overrides: dict[str, Any]  # values, or text as on a command line

    @property
    def values(self) -> dict[str, Any]:
        return self.preset | self.file | self.overrides

    @property
    def is_packaged(self) -> bool:
        packaged = PACKAGED / self.path.name
        return packaged.is_file() and packaged.read_bytes() == self.path.read_bytes()

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Config":
        return dataclasses.replace(self, overrides=self.overrides | dict(overrides))


def load_config(argument: str, overrides: Mapping[str, Any] | None = None) -> Config:
    """Runs a config file.

    Args:
        argument: FILE[:DATASET[,paper]]. Where configs/NAME.py does not exist, it is our own.
        overrides: Settings by their full names, such as {"schedule.epochs": 10}.
    """
    head, _, choice = argument.partition(".py:")
    path = Path(head.removesuffix(".py") + ".py")
    if not path.is_file() and path.parent.as_posix() in ("configs", "."):
        path = PACKAGED / path.name
    if not path.is_file():
        packaged = ", ".join(f"configs/{file.name}" for file in sorted(PACKAGED.glob("*.py")))
        raise UserError(f"{head}: no such config. The packaged ones are {packaged}.")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise UserError(f"{path}: a config defines get_config(choice).")
    for key in set(overrides or ()) & set(CHOSEN_WITH_THE_CONFIG):
        raise UserError(
            f"Choose {key} with the config, as in {path.name}:utd_mhad,paper or :custom,large."
        )
    config = get_config(choice)
    values = dict(_flatten(config.to_dict()))
    groups = {name: each for name, each in config.items() if isinstance(each, Group)}
    assigned = {f"{name}.{key}" for name, group in groups.items() for key in group.assigned}
    words = [values["dataset"], *["paper"] * values["paper"]]
    if words == ["custom"]:
        words.append(values["size"])
    preset = dict(_flatten(base_config(values["name"], ",".join(words)).to_dict()))
    changed = {key: v for key, v in values.items() if key in assigned or preset.get(key) != v}
    return Config(path, choice, preset, changed, dict(overrides or {}))


def _flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
