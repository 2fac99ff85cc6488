"""Scores a trained model again on its test clips, or on new labelled clips.

python -m skeljax.evaluate --workdir=runs/tefv_demo
python -m skeljax.evaluate --workdir=runs/mine --source=new_clips --output=runs/mine_on_new
python -m skeljax.evaluate --workdir=runs/mine --segments --source=index.csv --output=runs/on_long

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
    predict.add_sliding(options, "score what is found in untrimmed recordings")
    predict.add_video_options(options)
    cli.add_cluster(options)
    arguments = options.parse_args(argv)
    cli.start(arguments)

    from skeljax.errors import UserError
    from skeljax.inference.evaluation import evaluate_recordings
    from skeljax.runtime import hosts
    from skeljax.storage.workdir import WorkDirectory
    from skeljax.training import evaluation, results

    places = arguments.workdir, arguments.source, arguments.output
    given = predict.given(
        arguments, *predict.CONVENTIONS, *predict.SLIDING, *predict.VIDEO, "split", "columns"
    )
    by_frame = hosts.by_leader(WorkDirectory(arguments.workdir).record).recipe.runs[0].segmentation
    if arguments.source and arguments.output if by_frame else arguments.segments:
        if arguments.split:
            raise UserError("--split is for a pickle of clips, and not for recordings.")
        summary = evaluate_recordings(*places, given)
    elif not by_frame and (sliding := given.keys() & set(predict.SLIDING) - {"fps"}):
        raise UserError(f"--{min(sliding).replace('_', '-')} needs --segments.")
    else:
        summary = evaluation.evaluate(*places, given)
    if hosts.is_leader():
        file = (arguments.output or arguments.workdir) / "results.json"
        print(f"\n{results.describe(summary, per_class=True)}\nThe results are in {file}.")


if __name__ == "__main__":
    cli.run(main)
