"""Says how your data was understood, and draws a contact sheet of it, before anything trains.

python -m skeljax.check --source=clips
python -m skeljax.check take.csv --config.reading.columns='time_ms,25*xyz-'

It takes the settings of `train`, and reads the source as --config=configs/tefv.py:custom does.
"""

from pathlib import Path

from skeljax import cli
from skeljax.core import files
from skeljax.errors import UserError


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("check", __doc__)
    options.add_argument("files", nargs="*", type=Path, metavar="FILE", help="clips, or --source")
    options.add_argument(
        "--output", type=Path, default=Path("runs/check.png"), help="default: %(default)s"
    )
    arguments, overrides = cli.parse_with_config(options, argv, "configs/tefv.py:custom")
    if arguments.files and arguments.source:
        raise UserError("Give either files or --source.")
    if arguments.output.suffix.lower() != ".png":
        raise UserError(f"--output={arguments.output}: the contact sheet is a PNG. End it in .png.")

    from skeljax.data import inspection
    from skeljax.figures.contact_sheet import contact_sheet
    from skeljax.inference.output import printable
    from skeljax.recipes.config import load_config
    from skeljax.recipes.resolution import resolve

    recipe = resolve(load_config(arguments.config, overrides))
    if arguments.files:
        found = inspection.of_files(arguments.files, recipe.reading)
    else:
        found = inspection.of_source(recipe, arguments.source)
    files.write_bytes(arguments.output, contact_sheet(found.examples))
    for topic, lines in (found.facts | {"Contact sheet": [str(arguments.output)]}).items():
        for place, line in enumerate(lines):
            print(f"{'' if place else topic:15}{printable(line)}")


if __name__ == "__main__":
    cli.run(main)
