"""Trains a recipe, and prints and stores its results. The same command again resumes.

python -m skeljax.train --config=configs/tefv.py
python -m skeljax.train --config=configs/tefv.py:ntu60_xsub --source=nturgbd_skeletons.zip
"""

from pathlib import Path

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("train", __doc__)
    options.add_argument("--workdir", type=Path, help="default: runs/CONFIG_DATASET")
    options.add_argument("--runs", metavar="NAME,...", help="train only these runs of the recipe")
    cli.add_cluster(options)
    arguments, overrides = cli.parse_with_config(options, argv)

    from skeljax.recipes.config import default_workdir, load_config, resolve

    config = load_config(arguments.config, overrides)
    recipe = resolve(config)
    workdir = arguments.workdir or default_workdir(config, overrides)
    cli.start(arguments)

    from skeljax.runtime import hosts
    from skeljax.training import results
    from skeljax.training.trainer import Trainer

    trainer = Trainer.from_source(recipe, arguments.source, workdir)
    summary = trainer.train(arguments.runs.split(",") if arguments.runs else ())
    if hosts.is_leader():
        print(f"\n{results.describe(summary)}\nThe results are in {trainer.workdir.results}.")


if __name__ == "__main__":
    cli.run(main)
