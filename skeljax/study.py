"""Repeats a recipe or a paper's study over seeds and folds, and gives the mean and spread.

repeat    the recipe as it is
ablation  the connectivity paper's: baseline, each module, both, spherical, two and four streams
tefv      the TEFV paper's: K from 1 to 9, the normalisations, classic FV, one and two streams

  python -m skeljax.study repeat --config=configs/tefv.py:custom --source=DIR --config.folds=5
  python -m skeljax.study repeat --config=configs/tefv.py:sbu --source=DIR
  python -m skeljax.study ablation --config=configs/connectivity.py --seeds=0,1,2
  python -m skeljax.study tefv --config=configs/tefv.py --config.reuse=runs/tefv_demo
"""

from pathlib import Path

from skeljax import cli


def integers(text: str) -> list[int]:
    return list(dict.fromkeys(int(word) for word in text.split(",")))


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("study", __doc__)
    add = options.add_argument
    add("study", choices=("repeat", "ablation", "tefv"))
    add("--seeds", type=integers, default=(), metavar="N,...", help="default: the config's")
    add(
        "--folds",
        type=integers,
        default=(),
        metavar="N,...",
        help="which folds to run; default: all that sbu or --config.folds has",
    )
    add("--workdir", type=Path, help="it gets a work directory for each repeat")
    cli.add_cluster(options)
    arguments, overrides = cli.parse_with_config(options, argv)

    from skeljax.recipes.config import load_config

    config = load_config(arguments.config, overrides)
    if arguments.study == "tefv" and config.values["tefv"]:
        config = config.with_overrides({"fisher.kind": "paper"} | config.overrides)
    cli.start(arguments)

    from skeljax.recipes import ablations, repeats
    from skeljax.recipes.resolution import default_workdir
    from skeljax.runtime import hosts

    default, study = default_workdir(config, repeated=True), ablations.STUDIES[arguments.study]
    root = arguments.workdir or default.with_name(f"{default.name}_{arguments.study}")
    summary = repeats.repeat(
        config, root, arguments.source, study, arguments.seeds, arguments.folds
    )
    if hosts.is_leader():
        print(f"\n{repeats.describe(summary)}\nThe results are in {root / 'study.json'}.")


if __name__ == "__main__":
    cli.run(main)
