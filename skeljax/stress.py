"""Scores a model on its test clips with ordinary flaws added, and in other conventions.

python -m skeljax.stress --model=runs/tefv_demo
"""

from pathlib import Path

from skeljax import cli
from skeljax.errors import UserError
from skeljax.inference.output import Printer
from skeljax.predict import load_model

_LEGEND = """\
Percent of {clips:,} test clips. unprotected: right without repair and checks. right, refused and
wrong: with the defaults. cured: right once the option that a refusal names is given.
"""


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
    from skeljax.storage.workdir import WorkDirectory
    from skeljax.training.evaluation import stored_dataset

    model = load_model(arguments.model)
    workdir = WorkDirectory(arguments.model)
    if not workdir.recipe.is_file():
        workdir = WorkDirectory(arguments.model.absolute().parent)
    dataset = stored_dataset(workdir, arguments.source)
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
