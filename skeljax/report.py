"""Draws a model's results as one page, report.html, and as files in figures/.

python -m skeljax.report --workdir=runs/tefv_demo
"""

from pathlib import Path

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("report", __doc__)
    options.add_argument(
        "--workdir", type=Path, required=True, help="a work directory, or the --output of evaluate"
    )
    cli.add_source(options)
    options.add_argument(
        "--against",
        metavar="RUN",
        help="the baseline of the comparison: a run's name or a path; default: the first run",
    )
    options.add_argument(
        "--frames",
        action="store_true",
        help="draw mistakes on their videos, which anyone who gets the report will then see",
    )
    arguments = options.parse_args(argv)

    from skeljax.figures.sections import write_report
    from skeljax.runtime import caches

    caches.cache_compilations()
    print(write_report(arguments.workdir, arguments.source, arguments.against, arguments.frames))


if __name__ == "__main__":
    cli.run(main)
