"""Names the action in each clip, or finds what happens when in a long recording.

python -m skeljax.predict --model=runs/tefv_demo clip.skeleton
python -m skeljax.predict --model=runs/tefv_demo --segments --fps=30 recording.csv
python -m skeljax.predict --model=runs/mine --camera=0
"""

import argparse
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import skeljax
from skeljax import cli
from skeljax.errors import UserError
from skeljax.inference.output import Printer, Row, printable, remark
from skeljax.settings.reading import UP_CHOICES

if TYPE_CHECKING:
    from skeljax.inference.model import Model, Prediction
    from skeljax.inference.segments import Segment

SLIDING = ("window", "stride", "smoothing", "threshold", "per_person", "people", "fps")
CONVENTIONS = ("skeleton", "up", "axes", "scale", "repair", "check")
VIDEO = ("estimator", "pose_model", "pose_people")


def frame_rate(text: str) -> float:
    if not 0.001 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def add_conventions(options: argparse.ArgumentParser) -> None:
    add = options.add_argument_group("what the files do not say").add_argument
    add("--skeleton", help="a layout's name or JSON file, for unnamed joints")
    add("--columns", help="what a table's columns are, such as time,25*xyzc or Bild=frame")
    add("--up", choices=UP_CHOICES[1:], help="the axis that points up, as in --up=-y")
    add("--axes", help="which values are x, y and z: y,x for MoveNet, or x,z,-y, for instance")
    add("--scale", type=float, help="a factor for the coordinates: 0.001 for millimetres")
    add(
        "--repair",
        action=argparse.BooleanOptionalAction,
        help="remove padding, placeholders, stray joints and false people; default: as in training",
    )
    add(
        "--no-check",
        dest="check",
        action="store_false",
        default=None,
        help="accept input whose axes, units or order of joints do not seem to fit the model",
    )


def add_sliding(options: argparse.ArgumentParser, purpose: str) -> None:
    add = options.add_argument_group("long recordings (lengths are in frames)").add_argument
    add("--segments", action="store_true", help=purpose)
    add("--window", type=int, help="default: the length of a typical training clip")
    add("--stride", type=int, help="default: an eighth of the window")
    add("--smoothing", type=int, help="average over this stretch; default: the window")
    add("--threshold", type=float, help='a less likely class is "no action"; default: 0.3')
    add("--per-person", action="store_true", default=None, help="label each person separately")
    add("--people", type=int, help="the most to follow at once with --per-person; default: 8")
    add("--fps", type=frame_rate, help="the frame rate, for times in seconds; default: the file's")


def add_video_options(options: argparse.ArgumentParser) -> None:
    add = options.add_argument_group("videos (by default, as a model was trained)").add_argument
    add("--estimator", help="what finds the poses: mediapipe, or an extension's")
    add("--pose-model", metavar="FILE", help="its weights, in place of the download")
    add(
        "--pose-people",
        type=int,
        choices=range(1, 101),
        metavar="N",
        help="the most people that are looked for in a frame",
    )


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that the user gave."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def load_model(path: Path, **reading: Any) -> "Model":
    """A command, unlike the library, keeps its compiled programs for the next start."""
    from skeljax.runtime import caches

    caches.cache_compilations()
    return skeljax.load(path, **reading)


def remark_on(file: object, repairs: dict[str, int], notes: Sequence[str]) -> None:
    from skeljax.data.cleaning import listed

    for note in [f"Repair removed {listed(repairs)}."] * bool(repairs) + list(notes):
        remark(file, note)


def announced(found: "Prediction") -> str:
    """Prints a prediction, and gives it as a picture's title."""
    from skeljax.figures.style import short

    doubt = "unfamiliar" if found.familiar is False else ""
    print(f"{printable(found.label)}\t{found.probability:.1%}\t{doubt}".rstrip())
    share = f"{found.probability:.0%}, {doubt}".rstrip(", ")
    return f"{short(found.label, 32 - len(doubt))} ({share})"


def _parse(argv: cli.Arguments) -> argparse.Namespace:
    options = cli.parser("predict", __doc__)
    options.add_argument("files", nargs="*", type=Path, metavar="FILE", help="poses, or a video")
    options.add_argument(
        "--camera", help="label live: a camera's number or device, or a video in its place"
    )
    options.add_argument("--model", type=Path, required=True, help="a work directory, or one run")
    add_conventions(options)
    add_video_options(options)
    styles = options.add_mutually_exclusive_group()
    styles.add_argument("--json", action="store_true", help="print lines of JSON")
    styles.add_argument("--csv", action="store_true", help="print CSV, with a heading")
    add_sliding(options, "print what happens when")
    options.add_argument("--summary", action="store_true", help="print how often and how long")
    arguments = options.parse_intermixed_args(argv)
    arguments.segments |= arguments.summary
    if bool(arguments.files) == bool(arguments.camera):
        options.error("give either FILE or --camera")
    return arguments


def _clip_rows(file: Path, found: "Prediction | UserError") -> Iterator[Row]:
    if isinstance(found, UserError):
        raise found
    remark_on(file, found.repairs, found.notes)
    row = {"label": found.label, "probability": found.probability, "top5": found.top(5)}
    yield row | {"familiar": found.familiar, "repairs": found.repairs, "notes": list(found.notes)}


def remarked(file: object, segments: Iterable["Segment"]) -> Iterator["Segment"]:
    """The same segments, with each of their notes said once."""
    said: set[str] = set()
    explained = False
    for segment in segments:
        remark_on(file, {}, [note for note in segment.notes if note not in said])
        said.update(segment.notes)
        if segment.misfit and not explained:
            remark(file, f"From frame {segment.start}, {segment.misfit}")
            explained = True
        yield segment


def _segment_rows(model: "Model", file: str | Path, arguments: argparse.Namespace) -> Iterator[Row]:
    from skeljax.inference.summary import summary

    segments = remarked(file, model.segments(file, **given(arguments, *CONVENTIONS, *SLIDING)))
    yield from (
        each.row() for each in (summary(segments, model.classes) if arguments.summary else segments)
    )


def _window_rows(model: "Model", camera: str, arguments: argparse.Namespace) -> Iterator[Row]:
    """A segment is known only once it has ended, so a camera's windows are printed as they come."""
    from skeljax.inference.segments import Segment

    windows = model.windows(camera, **given(arguments, *CONVENTIONS, *SLIDING))
    segments = (
        Segment(w.start, w.end, w.person, w.label, w.probability, w.fps, w.misfit, w.notes)
        for w in windows
    )
    yield from (each.row() for each in remarked(camera, segments))


def main(argv: cli.Arguments = None) -> None:
    arguments = _parse(argv)

    from skeljax.data.video import is_video
    from skeljax.data.video.camera import Camera

    model = load_model(arguments.model, **given(arguments, "columns", *VIDEO))
    if given(arguments, *VIDEO) and not (arguments.camera or any(map(is_video, arguments.files))):
        remark(arguments.files[0], "No file is a video, so the options for videos do nothing.")
    arguments.segments |= bool(model.conformer.spec.segmentation and not arguments.camera)
    for name in ["smoothing"] if arguments.camera else SLIDING:
        if getattr(arguments, name) is not None and not arguments.segments:
            raise UserError(f"--{name.replace('_', '-')} needs --segments.")
    # A mistake in the options is reported once, and not for each file.
    sliding = model.stream(**given(arguments, *CONVENTIONS, *SLIDING)).sliding
    if arguments.people is not None and not sliding.per_person:
        raise UserError("--people needs --per-person.")
    if arguments.pose_people and sliding.per_person:
        raise UserError("Each person is labelled, so give --people in place of --pose-people.")

    style = "json" if arguments.json else "csv" if arguments.csv else "table"
    printer = Printer(style, heading=arguments.segments or bool(arguments.camera))
    files = arguments.files or [Camera(arguments.camera)]
    failed: dict[str, object] = {}  # the first file with each fault
    if arguments.segments:
        results = (_segment_rows(model, file, arguments) for file in files)
    elif arguments.camera:
        results = (_window_rows(model, camera, arguments) for camera in files)
    else:
        attempts = model.attempts(files, **given(arguments, *CONVENTIONS))
        results = (_clip_rows(*both) for both in zip(files, attempts, strict=True))
    for file, rows in zip(files, results, strict=True):
        try:
            for row in rows:
                printer.print({"file": str(file), **row})
        except UserError as error:
            cause = str(error).removeprefix(f"{file}: ")
            if (first := failed.setdefault(cause, file)) is not file:
                cause = f"has the same fault as {first}."
            print(printable(f"error: {file}: {cause}"), file=sys.stderr)
    if failed:
        sys.exit(1)


if __name__ == "__main__":
    cli.run(main)
