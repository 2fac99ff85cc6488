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
    options.add_argument("--logger", metavar="NAME", help="an extension's logger for the metrics")
    cli.add_cluster(options)
    arguments, overrides = cli.parse_with_config(options, argv)

    from skeljax.core import extensions
    from skeljax.recipes.config import load_config

    config = load_config(arguments.config, overrides)
    logger = extensions.find("logger", arguments.logger, {}) if arguments.logger else None
    cli.start(arguments)

    from skeljax.recipes.planning import plan
    from skeljax.recipes.resolution import default_workdir
    from skeljax.runtime import hosts
    from skeljax.training import results

    workdir = arguments.workdir or default_workdir(config)
    trainer = plan(config, workdir, arguments.source, logger=logger)
    summary = trainer.train(arguments.runs.split(",") if arguments.runs else ())
    if hosts.is_leader():
        print(f"\n{results.describe(summary)}\nThe results are in {trainer.workdir.results}.")


if __name__ == "__main__":
    cli.run(main)
