"""Scores a work directory's runs from their checkpoints: top-1, top-5 and each class.

python -m skeljax.evaluate --workdir=runs/tefv_demo
"""

from pathlib import Path

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("evaluate", __doc__)
    options.add_argument("--workdir", type=Path, required=True)
    cli.add_source(options)
    options.add_argument("--output", type=Path, metavar="DIR", help="for the scores of other data")
    cli.add_cluster(options)
    arguments = options.parse_args(argv)
    cli.start(arguments)

    from skeljax.runtime import hosts
    from skeljax.training import evaluation, results

    summary = evaluation.evaluate(arguments.workdir, arguments.source, arguments.output)
    if hosts.is_leader():
        print(f"\n{results.describe(summary, per_class=True)}")


if __name__ == "__main__":
    cli.run(main)
