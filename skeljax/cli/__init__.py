"""What the commands share: their options, and how they end on a user's mistake."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from skeljax.core import extensions
from skeljax.errors import UserError

Arguments = Sequence[str] | None


def parser(command: str, description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        f"skeljax {command}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if command not in ("fuse", "compare"):  # They build no model and read no config.
        options.add_argument(
            "--extension",
            action=_AddExtension,
            default=argparse.SUPPRESS,
            metavar="FILE.py",
            help="a file or module with your own backbones, losses and so on; it may be repeated",
        )
    return options


class _AddExtension(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, option: Any = None) -> None:
        extensions.add(value)


def add_source(options: argparse.ArgumentParser) -> None:
    options.add_argument(
        "--source", type=Path, help="your own data, or a dataset as it was downloaded"
    )


def add_cluster(options: argparse.ArgumentParser) -> None:
    group = options.add_argument_group("several hosts (found by themselves under srun and on TPUs)")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    group.add_argument("--processes", type=int, help="how many there are")
    group.add_argument("--process-id", type=int, help="which this one is, from 0")
    group.add_argument("--distributed", action="store_true", help="let JAX find the cluster")


def start(arguments: argparse.Namespace) -> None:
    """Joins the cluster that `add_cluster`'s options describe."""
    from skeljax.runtime import cluster

    if arguments.coordinator is None and (arguments.processes, arguments.process_id) != (
        None,
        None,
    ):
        raise UserError("--processes and --process-id need --coordinator=HOST:PORT.")
    cluster.start(
        arguments.coordinator, arguments.processes, arguments.process_id, arguments.distributed
    )


def parse_with_config(
    options: argparse.ArgumentParser, argv: Arguments, default: str | None = None
) -> tuple[argparse.Namespace, dict[str, str]]:
    """Adds --config and --source, and gives the arguments and the --config.KEY=VALUE overrides."""
    from skeljax.cli import reference

    options.add_argument(
        "--config",
        required=not default,
        default=default,
        metavar="FILE[:DATASET[,paper]]",
        help="a config and a dataset from the lists below; paper selects the publication's recipe",
    )
    add_source(options)
    options.epilog = reference.choices_and_settings()
    words = iter(sys.argv[1:] if argv is None else argv)
    others, overrides = [], {}
    for word in words:
        if word.startswith("--config."):
            key, equals, value = word.removeprefix("--config.").partition("=")
            overrides[key] = value if equals else next(words, "")
        else:
            others.append(word)
    return options.parse_args(others), overrides


def run(main: Callable[[Arguments], None], argv: Arguments = None) -> None:
    """Runs a command. A mistake or a failing disk ends it with a message and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may not have every class's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing and tracing make millions of lasting objects, which take seconds to look through.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        main(argv)
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush again
        sys.exit(141)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
