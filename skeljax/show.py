"""Draws a clip as an animation, with a model's prediction if one is given.

python -m skeljax.show clip.skeleton --output=clip.gif --model=runs/tefv_demo
python -m skeljax.show "demo:shake hands" --output=clip.gif
python -m skeljax.show video.mp4 --output=drawn.mp4 --model=runs/mine --segments
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from skeljax import cli
from skeljax.core import files
from skeljax.core.clip import Clip
from skeljax.errors import UserError, errors_at, require_choice
from skeljax.predict import (
    CONVENTIONS,
    VIDEO,
    add_conventions,
    add_video_options,
    announced,
    frame_rate,
    given,
    load_model,
    remark_on,
    remarked,
)
from skeljax.settings import Reading

DEMO = "demo:"
PEOPLE = 8  # the most that are drawn where no model decides it


def _parse(argv: cli.Arguments) -> argparse.Namespace:
    options = cli.parser("show", __doc__)
    options.add_argument("file", metavar="FILE", help=f"poses, a video, or {DEMO}ACTION")
    options.add_argument("--output", type=Path, required=True, help="a .gif, or .mp4 for a video")
    options.add_argument("--model", type=Path, help="a work directory, or one run")
    options.add_argument(
        "--segments", action="store_true", help="draw what happens when, as a timeline"
    )
    options.add_argument(
        "--why", action="store_true", help="mark the parts and moments that drive the answer"
    )
    add_conventions(options)
    add_video_options(options)
    options.add_argument(
        "--dimensions", type=int, choices=(2, 3), help="whether a third value is confidence or z"
    )
    options.add_argument(
        "--fps", type=frame_rate, help="its frame rate; default: the file's, or 30"
    )
    return options.parse_args(argv)


def _check(arguments: argparse.Namespace) -> None:
    if given(arguments, *VIDEO):
        raise UserError(f"{arguments.file}: is not a video. Leave out the options for videos.")
    if arguments.output.suffix.lower() != ".gif":
        raise UserError(f"--output={arguments.output}: the animation is a GIF. End it in .gif.")
    if arguments.dimensions and arguments.model:
        raise UserError("The model decides between 2-D and 3-D. Leave out --dimensions.")
    if not arguments.model and (arguments.segments or arguments.why):
        raise UserError(f"{'--why' if arguments.why else '--segments'} needs --model.")
    if not arguments.model and (needless := given(arguments, "scale", "check")):
        raise UserError(f"{'--scale' if 'scale' in needless else '--no-check'} needs --model.")


def _demo_clip(action: str) -> Clip:
    from skeljax.data import demo

    action = action.lower().replace("_", " ")
    require_choice("demo action", action, (*demo.CLASSES, "recording"))
    if action == "recording":
        return demo.record(demo.TEST_SUBJECTS[0], take=0)[0]
    return demo.perform(demo.CLASSES.index(action), demo.TEST_SUBJECTS[0], take=0)


def _cleaned(clip: Clip, reading: Reading, arguments: argparse.Namespace) -> Clip:
    """The clip as training would keep it."""
    from skeljax.data import cleaning

    reading = dataclasses.replace(reading, **given(arguments, "up", "axes", "repair"))
    with errors_at(arguments.file):
        clip, phrases = cleaning.clean(clip, reading)
        if not clip.joints.any():
            raise UserError("nobody is seen in any frame.")
    remark_on(arguments.file, *cleaning.counted(phrases))
    return clip


def _show_poses(arguments: argparse.Namespace) -> None:
    from skeljax.data.conforming import Conventions
    from skeljax.data.readers.formats import whole
    from skeljax.figures.animation import gif
    from skeljax.figures.timeline import Bars
    from skeljax.inference import explanation
    from skeljax.inference.inputs import Reader

    columns = given(arguments, "columns")
    model = load_model(arguments.model, **columns) if arguments.model else None
    reader = Reader(Reading(slots=PEOPLE, dimensions=arguments.dimensions or 0, **columns))
    if model:
        reader = Reader(model.reading, model.shape.skeleton)
        arguments.segments |= bool(model.conformer.spec.segmentation)
    if arguments.why and arguments.segments:
        raise UserError("--why explains the answer for one clip, and not segments.")
    title: Any
    if arguments.file.startswith(DEMO):
        clip, title = _demo_clip(arguments.file.removeprefix(DEMO)), arguments.file
    elif arguments.segments:
        clip = whole(reader.with_skeleton(arguments.skeleton).chunks(arguments.file))
    else:
        clip, title = (
            reader.with_skeleton(arguments.skeleton).clip(arguments.file),
            Path(arguments.file).name,
        )
    bars = marks = None
    if model and arguments.segments:
        with errors_at(arguments.file):
            options = given(arguments, *CONVENTIONS[1:], "fps")
            segments = [*remarked(arguments.file, model.segments(iter([clip]), **options))]
        clip, bars = _cleaned(clip, reader.reading, arguments), Bars.of(segments, model.classes)
        title = bars.at
    elif model:
        stated = Conventions(**given(arguments, *CONVENTIONS[1:]))
        with errors_at(arguments.file):
            conformed = model.conformer.somebody(clip, stated)
        (found,), clip = model.predictions([conformed]), conformed.clip
        remark_on(arguments.file, found.repairs, found.notes)
        title = announced(found)
        if arguments.why:
            reasons = explanation.reasons(clip, model.probabilities)
            marks = explanation.emphasis(clip, reasons)
            print(explanation.describe(clip, reasons))
    else:
        clip = _cleaned(clip, reader.reading, arguments)
    fps = (arguments.fps or clip.fps or 30) / clip.step
    files.write_bytes(arguments.output, gif(clip, title, fps, bars=bars, marks=marks))
    print(arguments.output)


def main(argv: cli.Arguments = None) -> None:
    arguments = _parse(argv)

    from skeljax.data.video import is_video

    if is_video(arguments.file):
        from skeljax.cli.show_video import show_video

        show_video(arguments)
    else:
        _check(arguments)
        _show_poses(arguments)


if __name__ == "__main__":
    cli.run(main)
