"""Scores a model on its test clips with ordinary flaws added, and in other conventions.

python -m skeljax.stress --model=runs/tefv_demo
"""

from pathlib import Path
from typing import TYPE_CHECKING

from skeljax import cli
from skeljax.errors import UserError
from skeljax.inference.output import Printer
from skeljax.predict import load_model

if TYPE_CHECKING:
    from skeljax.data.dataset import Dataset
    from skeljax.inference.model import Model

_LEGEND = """\
Percent of {clips:,} test clips. unprotected: right without repair and checks. right, refused and
wrong: with the defaults. cured: right once the option that a refusal names is given.
"""


def _dataset(model: "Model", path: Path, source: Path | None) -> "Dataset":
    """The one that the model was tested on, or else the labelled clips of another source."""
    from skeljax.data.store import open_for_scoring
    from skeljax.storage.workdir import WorkDirectory
    from skeljax.training.evaluation import stored_dataset

    for workdir in map(WorkDirectory, (path, path.absolute().parent)):
        if workdir.recipe.is_file():
            record = workdir.record()
            same = source and record.source and source.resolve() == Path(record.source).resolve()
            if record.recipe.dataset != "custom" or same or (record.source and not source):
                return stored_dataset(workdir, source)
    if source is None:
        raise UserError(f"{path} keeps no test clips. Give labelled ones with --source=PATH.")
    return open_for_scoring(source, model.conformer.spec.reading, model.shape.skeleton)


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("stress", __doc__)
    options.add_argument("--model", type=Path, required=True, help="a work directory, or one run")
    cli.add_source(options)
    options.add_argument("--clips", type=int, default=2000, help="the most to use; default: 2000")
    options.add_argument("--json", action="store_true", help="print lines of JSON, from 0 to 1")
    arguments = options.parse_args(argv)
    if arguments.clips < 1:
        raise UserError(f"--clips must be at least 1, not {arguments.clips}.")

    from skeljax.inference.robustness import Outcome, labelled_clips, outcomes

    model = load_model(arguments.model)
    if model.conformer.spec.segmentation:
        raise UserError(f"{arguments.model} labels frames, and `stress` is for a model of clips.")
    dataset = _dataset(model, arguments.model, arguments.source)
    clips, labels = labelled_clips(model, dataset, arguments.clips)
    if arguments.json:
        printer = Printer("json", heading=False)
        for outcome in outcomes(model, clips, labels):
            printer.print(outcome._asdict())
        return
    print(_LEGEND.format(clips=len(clips)))
    print(" " * 48 + "".join(f"{name:>13}" for name in Outcome._fields[1:]))
    for name, *shares in outcomes(model, clips, labels):
        print(f"{name:48}" + "".join(f"{100 * share:13.1f}" for share in shares), flush=True)


if __name__ == "__main__":
    cli.run(main)
