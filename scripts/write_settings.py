"""Writes docs/settings.md from the declarations of the settings.

python scripts/write_settings.py
"""

import inspect
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skeljax.cli.reference import as_typed
from skeljax.models.backbone import settings_class
from skeljax.models.backbones import BACKBONES
from skeljax.presets import PRESETS, all_settings
from skeljax.recipes.config import load_config
from skeljax.settings import GROUPS, Job
from skeljax.settings.fields import Setting, settings_of

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

Give a setting as `--config.KEY=VALUE`, or in Python as `settings={"KEY": VALUE}`. Lists are written
with commas. [Training](training.md) shows how they work together.

The defaults below are those of a small custom dataset. [Other datasets](#defaults-by-dataset), the
config file and `paper` change some of them, and `recipe.json` records what a job used.

`python scripts/write_settings.py` generates this page.
"""
ABOUT = {
    "reading": "How files become clips. Prediction reads with the settings of training.",
    "inputs": "How a clip becomes a network's input. These are stored with the weights.",
    "augmentation": "Random changes to training clips.",
    "network": "What goes before any backbone. Each [backbone](#backbones) adds its own settings.",
    "fisher": "The Fisher-vector head that `tefv` adds.",
    "schedule": "How backbones are trained. The groups `head`, for Fisher heads, and `tuning`, "
    "for training a backbone through its Fisher head, have the same settings.",
}


def code(value: Any) -> str:
    return f"`{text}`" if (text := as_typed(value)) else "none"


def meaning(setting: Setting) -> str:
    low, high = setting.within
    if setting.choices:
        return f"{setting.meaning} One of {', '.join(code(c) for c in setting.choices if c != '')}."
    if high < math.inf:
        return f"{setting.meaning} From {low:,.10g} to {high:,.10g}."
    return f"{setting.meaning} At least {low:g}." if low > 0 else setting.meaning


def table(settings: dict[str, Setting], columns: dict[str, dict[str, Any]]) -> str:
    """`columns` holds the values under each heading. Those that it lacks are the declared ones."""
    lines = [["Setting", *columns, "Meaning"], ["---"] * (len(columns) + 2)]
    for key, setting in settings.items():
        values = (code(column.get(key, setting.default)) for column in columns.values())
        lines.append([f"`{key}`", *values, meaning(setting)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def defaults(choice: str) -> dict[str, Any]:
    return load_config(f"configs/stgcn.py:{choice}").preset


def backbones() -> Iterator[str]:
    families: dict[type, list[str]] = {}
    for name, backbone in BACKBONES.items():
        families.setdefault(settings_class(backbone), []).append(f"`{name}`")
    for kind, names in families.items():
        small = {f"network.{name}": value for name, value in getattr(kind, "small", {}).items()}
        columns = {"Small datasets": small, "Large datasets": {}} if small else {"Default": {}}
        yield f"### {', '.join(names)}\n"
        settings = settings_of(kind, "network.")
        yield table(settings, columns) if settings else "These have no settings of their own.\n"


def by_dataset(usual: dict[str, Any]) -> str:
    families: dict[str, list[str]] = {}
    for choice in (*PRESETS, "custom,large"):
        values = defaults(choice)
        changed = [key for key in all_settings() if values[key] != usual[key]]
        if changes := ", ".join(f"`{key}={as_typed(values[key])}`" for key in changed):
            families.setdefault(changes, []).append(f"`{choice}`")
    rows = (f"| {', '.join(names)} | {changes} |\n" for changes, names in families.items())
    return "| Dataset | Differs in |\n|---|---|\n" + "".join(rows)


def sections() -> Iterator[str]:
    usual = defaults("custom")
    yield from (INTRODUCTION, "## The job\n", f"{inspect.getdoc(Job)}\n")
    yield table(settings_of(Job), {"Default": usual})
    for group, kind in GROUPS.items():
        if group not in ("head", "tuning"):
            settings, columns = settings_of(kind, f"{group}."), {"Default": usual}
            if group == "schedule":
                for other in ("head", "tuning"):
                    columns[f"`{other}`"] = {k: usual[k.replace(group, other, 1)] for k in settings}
            yield from (f"## `{group}`\n", f"{ABOUT.get(group) or inspect.getdoc(kind)}\n")
            yield table(settings, columns)
    yield from ("## Backbones\n", *backbones(), "## Defaults by dataset\n", by_dataset(usual))


def page() -> str:
    return "\n".join(sections())


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
