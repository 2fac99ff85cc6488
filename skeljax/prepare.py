"""Parses a dataset once and stores it under TFDS_DATA_DIR. `train` does this too on first use.

python -m skeljax.prepare --config=configs/tefv.py:ntu60_xsub --source=nturgbd_skeletons.zip
"""

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    arguments, overrides = cli.parse_with_config(cli.parser("prepare", __doc__), argv)

    from skeljax.data.opening import open_for
    from skeljax.recipes.config import load_config
    from skeljax.recipes.resolution import resolve

    recipe = resolve(load_config(arguments.config, overrides))
    dataset = open_for(recipe, arguments.source)
    print(
        f"{dataset.name}: {len(dataset.train)} training and {len(dataset.test)} test "
        f"{dataset.unit} in {len(dataset.classes)} classes, {dataset.shape.dimensions}-D, on the "
        f"skeleton {dataset.shape.skeleton.name}.",
        *dataset.notes,
        sep="\n",
    )


if __name__ == "__main__":
    cli.run(main)
