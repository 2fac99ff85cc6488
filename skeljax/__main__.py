"""Skeleton-based action recognition in JAX."""

import argparse
import importlib
import sys

from skeljax import cli

COMMANDS = (
    "train",
    "check",
    "prepare",
    "pose",
    "evaluate",
    "predict",
    "fuse",
    "compare",
    "study",
    "report",
    "stress",
    "show",
    "convert",
    "export",
)


def _described() -> str:
    """Each command, with the first line of its own help."""
    from skeljax.cli.reference import listed

    modules = {name: importlib.import_module(f"skeljax.{name}") for name in COMMANDS}
    lines = {name: (module.__doc__ or "").partition("\n")[0] for name, module in modules.items()}
    return f"commands:\n{listed(lines)}\n\n`skeljax COMMAND --help` gives a command's options."


def main() -> None:
    words = sys.argv[1:2]
    options = argparse.ArgumentParser(
        "skeljax",
        usage="%(prog)s COMMAND [OPTION ...]",
        description=__doc__,
        epilog=None if set(words) & set(COMMANDS) else _described(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    options.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    if not words:
        sys.exit(options.format_help())
    command = options.parse_args(words).command
    cli.run(importlib.import_module(f"skeljax.{command}").main, sys.argv[2:])


if __name__ == "__main__":
    main()
