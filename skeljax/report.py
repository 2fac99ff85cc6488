"""Writes a work directory's figures into one page, report.html, and as files into figures/.

python -m skeljax.report --workdir=runs/tefv_demo
"""

from pathlib import Path

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("report", __doc__)
    options.add_argument("--workdir", type=Path, required=True)
    cli.add_source(options)
    options.add_argument(
        "--against",
        metavar="RUN",
        help="the baseline of the gains by class: a run's name or a path; default: the first run",
    )
    arguments = options.parse_args(argv)

    from skeljax.figures.sections import write_report
    from skeljax.runtime import caches

    caches.cache_compilations()
    print(write_report(arguments.workdir, arguments.source, arguments.against))


if __name__ == "__main__":
    cli.run(main)
