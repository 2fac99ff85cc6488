"""Skeleton-based action recognition. `skeljax COMMAND --help` describes each command."""

import argparse
import importlib
import sys

from skeljax import cli

COMMANDS = (
    "train",
    "prepare",
    "evaluate",
    "predict",
    "fuse",
    "study",
    "report",
    "stress",
    "show",
    "convert",
    "export",
)


def main() -> None:
    options = argparse.ArgumentParser("skeljax", description=__doc__)
    options.add_argument("command", choices=COMMANDS)
    command = options.parse_args(sys.argv[1:2]).command
    cli.run(importlib.import_module(f"skeljax.{command}").main, sys.argv[2:])


if __name__ == "__main__":
    main()
