"""Averages the class probabilities of runs, work directories or score files, clip by clip.

python -m skeljax.fuse runs/a/joint runs/a/bone runs/b --weights=2,2,1
"""

from pathlib import Path

from skeljax import cli
from skeljax.errors import UserError


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("fuse", __doc__)
    options.add_argument("inputs", nargs="+", type=Path, metavar="RUN")
    options.add_argument("--weights", type=numbers, metavar="W,...", help="default: all equal")
    options.add_argument("--output", type=Path, metavar="FILE.npz", help="store the fused scores")
    arguments = options.parse_args(argv)
    if len({path.resolve() for path in arguments.inputs}) < len(arguments.inputs):
        raise UserError("A run is named twice. Use --weights to make it count for more.")
    if arguments.output and arguments.output.exists():
        raise UserError(f"{arguments.output} exists already. Choose another --output.")

    from skeljax.core import tables
    from skeljax.core.scores import fuse
    from skeljax.storage.workdir import load_scores

    scores = {str(path): load_scores(path) for path in arguments.inputs}
    fused = fuse(scores, arguments.weights)
    rows = {name: each.metrics() for name, each in [*scores.items(), ("fused", fused)]}
    print(tables.accuracies(rows))
    if arguments.output:
        fused.save(arguments.output)


if __name__ == "__main__":
    cli.run(main)
