"""The command `show` on a video: it draws the skeleton and the prediction on the frames."""

import argparse
import dataclasses
from pathlib import Path

from skeljax import predict
from skeljax.core import files
from skeljax.errors import UserError
from skeljax.figures import video as drawing
from skeljax.figures.timeline import Bars
from skeljax.inference.inputs import Reader
from skeljax.inference.model import Model
from skeljax.settings import Reading


def show_video(arguments: argparse.Namespace) -> None:
    path, output = Path(arguments.file), arguments.output
    _check(arguments, path, output)
    options = predict.given(arguments, *predict.VIDEO)
    reading, caption = Reading(**options), drawing.no_caption
    if arguments.model:
        model = predict.load_model(arguments.model, **options)
        reading, caption = model.reading, _caption(model, path, arguments)
    in_pixels = dataclasses.replace(reading, dimensions=2, slots=reading.pose_people)
    reader = Reader(in_pixels).with_skeleton(arguments.skeleton)
    if output.suffix.lower() == ".gif":
        files.write_bytes(output, drawing.gif(path, reader.clip(path), caption))
    else:
        drawing.mp4(path, reader.chunks(path), caption, output)
    print(output)


def _check(arguments: argparse.Namespace, path: Path, output: Path) -> None:
    if output.suffix.lower() not in (".mp4", ".gif"):
        raise UserError(f"--output={output}: a video is drawn as MP4 or GIF. End it in either.")
    if output.exists() and path.exists() and output.samefile(path):
        raise UserError(f"--output={output}: that is the video itself. Choose another name.")
    if stated := predict.given(arguments, "dimensions", "fps", "columns"):
        raise UserError(f"A video is drawn flat, at its own rate. Leave out --{min(stated)}.")
    if arguments.why:
        raise UserError("--why draws on a pose file. Save the video's poses with `skeljax pose`.")
    stated = predict.given(arguments, *predict.CONVENTIONS[1:])
    if not arguments.model and (stated or arguments.segments):
        raise UserError(f"With a video, --{min(stated, default='segments')} needs --model.")


def _caption(model: Model, path: Path, arguments: argparse.Namespace) -> drawing.Caption:
    """The prediction for the whole video, or for each frame that of its segment."""
    stated = predict.given(arguments, *predict.CONVENTIONS)
    if arguments.segments or model.conformer.spec.segmentation:
        segments = [*predict.remarked(path, model.segments(path, **stated))]
        return Bars.of(segments, model.classes).at
    found = model.predict(path, **stated)
    predict.remark_on(path, found.repairs, found.notes)
    title = predict.announced(found)
    return lambda _: title
