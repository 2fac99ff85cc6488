"""Names the action in each clip.

python -m skeljax.predict --model=runs/tefv_demo clip.skeleton
"""

import json
from pathlib import Path

from skeljax import cli


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("predict", __doc__)
    options.add_argument("--model", type=Path, required=True, help="a work directory, or one run")
    options.add_argument("--json", action="store_true", help="print a line of JSON for each file")
    options.add_argument("files", nargs="+", type=Path, metavar="FILE")
    arguments = options.parse_args(argv)

    import skeljax

    model = skeljax.load(arguments.model)
    for file in arguments.files:
        prediction = model.predict(file)
        if arguments.json:
            line = {"label": prediction.label, "probability": prediction.probability}
            print(json.dumps({"file": str(file), **line, "top5": prediction.top(5)}))
        else:
            print(f"{file}\t{prediction.label}\t{prediction.probability:.1%}")


if __name__ == "__main__":
    cli.run(main)
