"""Draws a clip as an animation, with a model's prediction if one is given.

python -m skeljax.show clip.skeleton --output=clip.gif --model=runs/tefv_demo
python -m skeljax.show "demo:shake hands" --output=clip.gif
"""

import argparse
from pathlib import Path

import skeljax
from skeljax import cli
from skeljax.core import files
from skeljax.core.clip import Clip
from skeljax.errors import UserError, require_choice
from skeljax.inference.output import printable
from skeljax.predict import add_skeleton, frame_rate
from skeljax.settings import Reading

DEMO = "demo:"
PEOPLE = 8  # the most that are drawn where no model decides it


def _parse(argv: cli.Arguments) -> argparse.Namespace:
    options = cli.parser("show", __doc__)
    options.add_argument("file", metavar="FILE", help=f"a pose file, or {DEMO}ACTION")
    options.add_argument("--output", type=Path, required=True, metavar="FILE.gif")
    options.add_argument("--model", type=Path, help="a work directory, or one run")
    add_skeleton(options)
    options.add_argument(
        "--dimensions", type=int, choices=(2, 3), help="whether a third value is confidence or z"
    )
    options.add_argument("--fps", type=frame_rate, default=30, help="its frame rate; default: 30")
    arguments = options.parse_args(argv)
    if arguments.output.suffix.lower() != ".gif":
        raise UserError(f"--output={arguments.output}: the animation is a GIF. End it in .gif.")
    if arguments.dimensions and arguments.model:
        raise UserError("The model decides between 2-D and 3-D. Leave out --dimensions.")
    return arguments


def _demo_clip(action: str) -> Clip:
    from skeljax.data import demo

    action = action.lower().replace("_", " ")
    require_choice("demo action", action, demo.CLASSES)
    return demo.perform(demo.CLASSES.index(action), demo.TEST_SUBJECTS[0], take=0)


def main(argv: cli.Arguments = None) -> None:
    arguments = _parse(argv)

    from skeljax.figures.animation import gif
    from skeljax.figures.style import short
    from skeljax.inference.inputs import Reader

    model = skeljax.load(arguments.model) if arguments.model else None
    if arguments.file.startswith(DEMO):
        clip, title = _demo_clip(arguments.file.removeprefix(DEMO)), arguments.file
    else:
        reader = Reader(Reading(slots=PEOPLE, dimensions=arguments.dimensions or 0))
        if model:
            reader = Reader(model.reading, model.shape.skeleton)
        clip, title = (
            reader.told(arguments.skeleton).clip(arguments.file),
            Path(arguments.file).name,
        )
    if not clip.joints.any():
        raise UserError(f"{arguments.file}: nobody is seen in any frame.")
    if model:
        found = model.predict(model.conform(clip, arguments.file))
        title = f"{short(found.label, 32)} ({found.probability:.0%})"
        print(f"{printable(found.label)}\t{found.probability:.1%}")
    files.write_bytes(arguments.output, gif(clip, title, arguments.fps))
    print(arguments.output)


if __name__ == "__main__":
    cli.run(main)
