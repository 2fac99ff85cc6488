"""Writes a model as one ONNX file, with its preprocessing, test views and fusion inside.

python -m skeljax.export --model=runs/tefv_demo --output=model.onnx
"""

from pathlib import Path

from skeljax import cli
from skeljax.errors import errors_at
from skeljax.predict import load_model


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("export", __doc__)
    options.add_argument("--model", type=Path, required=True, help="a work directory, or one run")
    options.add_argument("--output", type=Path, required=True, metavar="FILE.onnx")
    options.add_argument(
        "--check", nargs="+", type=Path, default=[], metavar="FILE", help="compare on these too"
    )
    arguments = options.parse_args(argv)

    from skeljax.data.conforming import Conventions
    from skeljax.inference.inputs import Reader
    from skeljax.interchange.onnx_file import export

    model = load_model(arguments.model)
    clips = []
    for file in arguments.check:
        clip = Reader(model.reading, model.shape.skeleton).clip(file)
        with errors_at(file):
            clips.append(model.conformer.flattened(clip, Conventions()).on(model.shape.skeleton))
    difference = export(model, arguments.output, clips)
    print(
        f"Wrote {arguments.output} ({', '.join(model.runs)}). "
        f"onnxruntime's probabilities are within {difference:.1e} of the model's."
    )


if __name__ == "__main__":
    cli.run(main)
