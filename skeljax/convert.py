"""Turns a PyTorch checkpoint of a built-in backbone, as its authors save it, into a work directory.

python -m skeljax.convert 2001_EfficientGCN-B0_ntu-xsub.pth.tar --workdir=runs/b0
"""

from pathlib import Path

from skeljax import cli
from skeljax.interchange.changes import SETTINGS


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("convert", __doc__)
    options.add_argument("checkpoint", type=Path)
    options.add_argument("--workdir", type=Path, required=True)
    options.add_argument(
        "--dataset", help="an NTU protocol, kinetics or custom; default: as the file's name says"
    )
    options.add_argument("--backbone", help="default: as the names and shapes of the arrays say")
    options.add_argument("--stream", help="joint (the default), bone or kbone, perhaps + _motion")
    options.add_argument("--skeleton", help="for custom: a built-in layout or a JSON file")
    options.add_argument("--classes", type=Path, metavar="FILE", help="for custom: a name a line")
    group = options.add_argument_group("changes to the publication's preprocessing")
    for key in SETTINGS:
        group.add_argument(f"--config.{key}", dest=key, metavar="VALUE")
    given = {key: v for key, v in vars(options.parse_args(argv)).items() if v is not None}
    settings = {key: given.pop(key) for key in SETTINGS if key in given}

    from skeljax.interchange.conversion import convert

    recipe, spec = convert(**given, settings=settings)
    origin = "" if "dataset" in given else " (as the file's name says)"
    inputs = ", ".join(f"{key}={value}" for key, value in vars(spec.inputs).items())
    print(
        f"Wrote {given['workdir']}: {spec.network.backbone}, {spec.network.stream} stream, "
        f"{len(spec.classes)} classes, for {recipe.dataset}{origin}.\n"
        f"Reading: {spec.shape.dimensions}-D {spec.shape.skeleton.name}, "
        f"bodies={spec.reading.bodies}, slots={spec.shape.slots}\nInputs: {inputs}"
    )


if __name__ == "__main__":
    cli.run(main)
