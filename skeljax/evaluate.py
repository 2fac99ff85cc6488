"""Scores a trained model again on its test clips, or on new labelled clips.

python -m skeljax.evaluate --workdir=runs/tefv_demo
python -m skeljax.evaluate --workdir=runs/mine --source=new_clips --output=runs/mine_on_new

With --output, the source is anything that the dataset `custom` reads. All of its clips are scored,
or its test side if it has one. Without --output, it is the model's own data in another place.
"""

from pathlib import Path

from skeljax import cli, predict


def main(argv: cli.Arguments = None) -> None:
    options = cli.parser("evaluate", __doc__)
    options.add_argument("--workdir", type=Path, required=True, help="the model's work directory")
    cli.add_source(options)
    options.add_argument("--output", type=Path, metavar="DIR", help="for the results on new clips")
    predict.add_conventions(options)
    options.add_argument("--split", help="which split of a pyskl pickle to score, such as xsub")
    options.add_argument(
        "--fps", type=predict.frame_rate, help="the frame rate, for an index that gives seconds"
    )
    cli.add_cluster(options)
    arguments = options.parse_args(argv)
    cli.start(arguments)

    from skeljax.runtime import hosts
    from skeljax.training import evaluation, results

    about_files = predict.given(arguments, *predict.CONVENTIONS, "split", "fps")
    summary = evaluation.evaluate(
        arguments.workdir, arguments.source, arguments.output, about_files
    )
    if hosts.is_leader():
        file = (arguments.output or arguments.workdir) / "results.json"
        print(f"\n{results.describe(summary, per_class=True)}\nThe results are in {file}.")


if __name__ == "__main__":
    cli.run(main)
