"""Runs a study over seeds and folds, and gives each result's mean and spread.

repeat    the recipe as it is
ablation  the connectivity paper's: baseline, each module, both, spherical, two and four streams
tefv      the TEFV paper's: K from 1 to 9, the normalisations, classic FV, one and two streams

  python -m skeljax.study repeat --config=configs/tefv.py:sbu --source=DIR --folds=1,2,3,4,5
  python -m skeljax.study ablation --config=configs/connectivity.py --seeds=0,1,2
  python -m skeljax.study tefv --config=configs/tefv.py --config.reuse=runs/tefv_demo
"""

import itertools
from pathlib import Path

from skeljax import cli


def integers(text: str) -> list[int]:
    return list(dict.fromkeys(int(word) for word in text.split(",")))


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("study", __doc__)
    options.add_argument("study", choices=("repeat", "ablation", "tefv"))
    options.add_argument("--seeds", type=integers, metavar="N,...", help="default: the config's")
    options.add_argument("--folds", type=integers, metavar="N,...", help="default: the config's")
    options.add_argument("--workdir", type=Path, help="it gets a work directory for each repeat")
    cli.add_cluster(options)
    arguments, overrides = cli.parse_with_config(options, argv)

    from skeljax.recipes.config import load_config

    config = load_config(arguments.config, overrides)
    cli.start(arguments)

    from skeljax.core import files
    from skeljax.recipes import ablations
    from skeljax.recipes.planning import plan
    from skeljax.recipes.resolution import default_workdir, resolve
    from skeljax.runtime import hosts

    asked, default = resolve(config), default_workdir(config, repeated=True)
    root = arguments.workdir or default.with_name(f"{default.name}_{arguments.study}")
    choices = itertools.product(arguments.seeds or [asked.seed], arguments.folds or [asked.fold])
    recipes = {
        root / (f"fold{fold}_" * (asked.dataset == "sbu" or fold != 1) + f"seed{seed}"): (
            config.with_overrides({"seed": seed, "fold": fold})
        )
        for seed, fold in choices
    }
    study = ablations.STUDIES[arguments.study]
    repeats = [
        plan(each, workdir, arguments.source, study).train() for workdir, each in recipes.items()
    ]
    if hosts.is_leader():
        rows, first = ablations.spread(repeats), repeats[0]
        about = {key: first[key] for key in ("dataset", "split", "notes")}
        files.write_json(
            root / "study.json", about | {"repeats": [p.name for p in recipes], "rows": rows}
        )
        heading = f"\n{first['dataset']}, {first['split']} split, {len(repeats)} repeats"
        print(heading, ablations.table(rows), *first["notes"], f"See {root}.", sep="\n")


if __name__ == "__main__":
    cli.run(main)
