"""Tests whether two runs differ on the same clips by more than chance.

python -m skeljax.compare runs/a/gcn runs/b
"""

import json
from pathlib import Path

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("compare", __doc__)
    options.add_argument("first", type=Path, help="a run, work directory or score file")
    options.add_argument("second", type=Path, help="another, with the same clips and classes")
    options.add_argument("--json", action="store_true", help="print JSON, with shares from 0 to 1")
    arguments = options.parse_args(argv)

    from skeljax.core import tables
    from skeljax.core.scores import compare
    from skeljax.storage.workdir import load_scores

    names = str(arguments.first), str(arguments.second)
    first, second = load_scores(arguments.first), load_scores(arguments.second)
    comparison = compare(first, second, names)
    if arguments.json:
        print(json.dumps(comparison._asdict()))
    else:
        table = tables.accuracies({names[0]: first.metrics(), names[1]: second.metrics()})
        print(table, *comparison.describe(*names), sep="\n")


if __name__ == "__main__":
    cli.run(main)
