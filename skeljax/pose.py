"""Finds the poses in videos, and saves them as CSV files that every command reads.

python -m skeljax.pose videos --output=poses

A folder's inner folders are kept, so class folders of videos become class folders of poses.
"""

import argparse
import sys
from pathlib import Path

from skeljax import cli
from skeljax.core import files
from skeljax.errors import UserError, as_options, errors_at
from skeljax.inference.output import printable, remark
from skeljax.predict import VIDEO, add_video_options, given
from skeljax.settings import Reading


def _parse(argv: cli.Arguments) -> argparse.Namespace:
    options = cli.parser("pose", __doc__)
    add = options.add_argument
    add("sources", nargs="+", type=Path, metavar="SOURCE", help="a video, or a folder of videos")
    add("--output", type=Path, required=True, help="a folder, or FILE.csv for one video")
    add("--dimensions", type=int, choices=(2, 3), default=2, help="2: pixels (default); 3: metres")
    add("--skeleton", help="a JSON file with the layout of your own estimator's joints")
    add("--overwrite", action="store_true", help="replace files that hold something else")
    add_video_options(options)
    return options.parse_intermixed_args(argv)


def _targets(sources: list[Path], output: Path) -> dict[Path, Path]:
    """The video of each file that is to be written."""
    from skeljax.data import video
    from skeljax.data.archives import unpacked
    from skeljax.data.sources import find_files

    targets: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise UserError(f"{source}: no such file or folder.")
        found = [f for f in find_files(unpacked(source)) if video.is_video(f.name)]
        if zipped := next((file for file in found if file.member), None):
            raise UserError(f"{zipped.path}: is an archive among other files. Give it by itself.")
        if not found:
            raise UserError(f"{source}: holds no video ({', '.join(video.ENDINGS)}).")
        for file in found:
            target = (output / file.name).with_suffix(".csv")
            if (other := targets.setdefault(target, Path(file.path))) != Path(file.path):
                raise UserError(f"{other} and {file} would both be saved as {target}. Rename one.")
    if output.suffix.lower() != ".csv":
        return targets
    if len(targets) > 1:
        raise UserError(f"There are {len(targets):,} videos, so --output must be a folder.")
    return dict.fromkeys([output], *targets.values())


def _save(path: Path, target: Path, reading: Reading, overwrite: bool) -> None:
    from skeljax.data.video.saving import csv_lines

    with errors_at(path):
        lines = list(csv_lines(path, reading))
    if len(lines) == 1:
        remark(path, "Nobody was found, so its file has no rows.")
    table = "".join(lines).encode()
    if target.is_file() and not overwrite and target.read_bytes() != table:
        raise UserError(f"{target}: exists, and holds something else. --overwrite replaces it.")
    files.write_bytes(target, table)


def main(argv: cli.Arguments = None) -> None:
    arguments = _parse(argv)

    from skeljax.data import video

    about = given(arguments, "dimensions", "skeleton", *VIDEO)
    reading = Reading(slots=about.get("pose_people", 1), **about)
    targets = _targets(arguments.sources, files.local_path(arguments.output))
    with as_options():
        video.extract(targets.values(), reading)
    saved = 0
    for target, path in targets.items():
        try:
            with as_options():
                _save(path, target, reading, arguments.overwrite)
            saved += 1
        except UserError as error:
            print(printable(f"error: {error}"), file=sys.stderr)
    print(f"The poses of {saved:,} of {len(targets):,} videos are in {arguments.output}.")
    if saved < len(targets):
        sys.exit(1)


if __name__ == "__main__":
    cli.run(main)
