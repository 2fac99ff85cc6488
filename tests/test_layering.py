"""A module imports only from its own layer and those before it."""

import ast
import subprocess
import sys

import pytest

from skeljax.__main__ import COMMANDS
from tests.conftest import ROOT

LAYERS = [
    {"errors", "skeleton", "core"},
    {"settings", "presets"},
    {"runtime"},
    {"ops", "fisher"},
    {"data"},
    {"models"},
    {"storage"},
    {"tasks"},
    {"recipes", "training", "inference", "interchange"},
    {"figures"},
    {"__init__", "__main__", "cli", *COMMANDS},
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}
MODULES = sorted((ROOT / "skeljax").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_to_earlier_layers():
    for path in MODULES:
        own = LEVEL[path.relative_to(ROOT).parts[1].removesuffix(".py")]
        used = {name.split(".")[1] for name in imports(path) if name.startswith("skeljax.")}
        assert [name for name in used if LEVEL.get(name, len(LAYERS) - 1) > own] == [], path


@pytest.mark.parametrize(
    ("library", "allowed"),
    [
        ("orbax", {"checkpoint.py"}),
        ("tensorflow", {"builder.py", "pipeline.py"}),
        ("torch", set()),
    ],
)
def test_libraries_are_confined(library, allowed):
    users = {path.name for path in MODULES if any(n.startswith(library) for n in imports(path))}
    assert users == allowed


def test_help_loads_nothing_heavy():
    code = f"""
import contextlib, importlib, sys
for command in {COMMANDS}:
    with contextlib.suppress(SystemExit):
        importlib.import_module("skeljax." + command).main(["--help"])
assert not {{"jax", "tensorflow", "matplotlib"}} & set(sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.count("usage: skeljax") == len(COMMANDS)
