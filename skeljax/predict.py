"""Names the action in each clip, or finds what happens when in a long recording.

python -m skeljax.predict --model=runs/tefv_demo clip.skeleton
python -m skeljax.predict --model=runs/tefv_demo --segments --fps=30 recording.csv
"""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import skeljax
from skeljax import cli
from skeljax.errors import UserError
from skeljax.inference.output import Printer, Row, printable
from skeljax.skeleton import load_skeleton

if TYPE_CHECKING:
    from skeljax.inference.model import Model

_SLIDING = ("window", "stride", "smoothing", "threshold", "per_person", "people")


def frame_rate(text: str) -> float:
    if not 0.001 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def add_skeleton(options: argparse.ArgumentParser) -> None:
    options.add_argument("--skeleton", help="a layout's name or JSON file, for unnamed joints")


def _parse(argv: cli.Arguments) -> argparse.Namespace:
    options = cli.parser("predict", __doc__)
    options.add_argument("files", nargs="+", type=Path, metavar="FILE")
    options.add_argument("--model", type=Path, required=True, help="a work directory, or one run")
    add_skeleton(options)
    styles = options.add_mutually_exclusive_group()
    styles.add_argument("--json", action="store_true", help="print lines of JSON")
    styles.add_argument("--csv", action="store_true", help="print CSV, with a heading")
    add = options.add_argument_group("long recordings (lengths are in frames)").add_argument
    add("--segments", action="store_true", help="slide a window, and print timed segments")
    add("--window", type=int, help="default: the length of a typical training clip")
    add("--stride", type=int, help="default: an eighth of the window")
    add("--smoothing", type=int, help="average over this stretch; default: the window")
    add("--threshold", type=float, help='a less likely class is "no action"; default: 0.3')
    add("--per-person", action="store_true", default=None, help="label each person separately")
    add("--people", type=int, help="the most to follow at once with --per-person; default: 8")
    add("--fps", type=frame_rate, help="the frame rate, to give times in seconds as well")
    arguments = options.parse_intermixed_args(argv)
    for name in (*_SLIDING, "fps"):
        if getattr(arguments, name) is not None and not arguments.segments:
            raise UserError(f"--{name.replace('_', '-')} needs --segments.")
    if arguments.people is not None and not arguments.per_person:
        raise UserError("--people needs --per-person.")
    return arguments


def _clip_rows(model: "Model", file: Path, arguments: argparse.Namespace) -> Iterator[Row]:
    found = model.predict(file, skeleton=arguments.skeleton)
    yield {"label": found.label, "probability": found.probability, "top5": found.top(5)}


def _segment_rows(model: "Model", file: Path, arguments: argparse.Namespace) -> Iterator[Row]:
    for segment in model.segments(file, arguments.skeleton, **_sliding(arguments)):
        row: dict[str, Any] = {"person": segment.person} if arguments.per_person else {}
        row |= {"start": segment.start, "end": segment.end}
        if arguments.fps:
            row |= {
                f"{key}_seconds": round(row[key] / arguments.fps, 3) for key in ("start", "end")
            }
        yield row | {"label": segment.label, "probability": segment.probability}


def _sliding(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _SLIDING if (value := getattr(arguments, name)) is not None}


def main(argv: cli.Arguments = None) -> None:
    arguments = _parse(argv)
    # A mistake in the options is reported once, and not for each file.
    if arguments.skeleton:
        load_skeleton(arguments.skeleton)
    model = skeljax.load(arguments.model)
    model.stream(**_sliding(arguments))

    style = "json" if arguments.json else "csv" if arguments.csv else "table"
    printer = Printer(style, heading=arguments.segments)
    rows = _segment_rows if arguments.segments else _clip_rows
    failed = False
    for file in arguments.files:
        try:
            for row in rows(model, file, arguments):
                printer.print({"file": str(file), **row})
        except UserError as error:
            place = "" if str(error).startswith(str(file)) else f"{file}: "
            print(printable(f"error: {place}{error}"), file=sys.stderr)
            failed = True
    if failed:
        sys.exit(1)


if __name__ == "__main__":
    cli.run(main)
