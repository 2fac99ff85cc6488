"""The configs, datasets and settings, as `--help` lists them. Nothing here imports JAX."""

import ast
import textwrap
from typing import Any

from skeljax.presets import PRESETS, all_settings
from skeljax.recipes.config import PACKAGED
from skeljax.settings.fields import Setting

WIDTH = 100
LIKE_SCHEDULE = ("head.", "tuning.")


def configs() -> dict[str, str]:
    """What each packaged config is, by its path."""
    sources = {path.name: path.read_text("utf-8") for path in sorted(PACKAGED.glob("*.py"))}
    docstrings = {name: ast.get_docstring(ast.parse(code)) or "" for name, code in sources.items()}
    return {f"configs/{name}": text.partition("\n\n")[0] for name, text in docstrings.items()}


def as_typed(value: Any) -> str:
    """A setting's value as it is written on a command line."""
    if isinstance(value, tuple):
        return ",".join(map(as_typed, value))
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def _explained(setting: Setting) -> str:
    choices = ", ".join(as_typed(choice) for choice in setting.choices if choice != "")
    return f"{setting.meaning} One of {choices}." if choices else setting.meaning


def listed(entries: dict[str, str]) -> str:
    """Each name with its text beside it."""
    indent = max(map(len, entries)) + 4
    return "\n".join(
        textwrap.fill(
            text, WIDTH, initial_indent=f"  {name}".ljust(indent), subsequent_indent=" " * indent
        )
        for name, text in entries.items()
    )


def choices_and_settings() -> str:
    settings = {
        key: _explained(setting)
        for key, setting in all_settings().items()
        if not key.startswith(LIKE_SCHEDULE)
    }
    settings |= {
        "head.*, tuning.*": "As schedule.*, for Fisher heads and for tuning through them.",
        "runs.NAME.*": "A setting for one run alone, as in runs.bone.inputs.frames.",
    }
    datasets = textwrap.fill(", ".join(PRESETS), WIDTH, initial_indent="  ", subsequent_indent="  ")
    return (
        f"configs:\n{listed(configs())}\n\n"
        f"datasets (demo is the default, and custom is your own data):\n{datasets}\n\n"
        f"settings, given as --config.KEY=VALUE:\n{listed(settings)}\n\n"
        "docs/settings.md has the defaults, the backbones and their own settings."
    )
