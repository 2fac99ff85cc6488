"""The report of a work directory or of an evaluation, section by section."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from skeljax.core import files, tables
from skeljax.core.scores import NOBODY, Scores, compare
from skeljax.figures import (
    adjacency,
    animation,
    charts,
    confusion,
    overview,
    probes,
    segment_sections,
)
from skeljax.figures.page import Page
from skeljax.figures.report_data import NoClipsError, ReportData
from skeljax.figures.style import styled
from skeljax.storage.metrics import read_metrics
from skeljax.training import results

MISTAKES = 6
_OWN_FILES = re.compile(
    r"(accuracy|learning|confusion|confusion-detail|pairs|gains|adjacency|fisher|timelines)\.svg"
    r"|mistake-\d\.gif"
)


def write_report(
    path: Path, source: Path | None = None, against: str | None = None, frames: bool = False
) -> Path:
    """Writes report.html, and each of its pictures into figures/. Gives the page's path.

    Args:
        path: A work directory, or the output of `evaluate`.
        source: Where the clips are, if they have moved.
        against: The baseline: a run's name, or the path of other scores. By default, the first run.
        frames: Whether mistakes are drawn on their videos.
    """
    report = ReportData(path, source, frames)
    baseline = report.baseline(against)
    if source:
        report.recordings() if report.timelines else report.dataset()
    data = results.data_name(report.results) if report.results else report.recipe.dataset
    page = Page(f"{report.recipe.name} on {Path(data).name}")
    sections: dict[str, Callable[[Page, ReportData], None]] = {
        "Data": overview.data,
        "Model and runs": overview.runs,
    }
    sections |= (
        segment_sections.sections(report.timelines) if report.timelines else {"Accuracy": _accuracy}
    )
    if baseline:
        sections["Comparison"] = functools.partial(_comparison, baseline=baseline)
    sections["Learning curves"] = _learning
    if report.main:
        sections |= {
            "Precision, recall and F1": _classes,
            "Confusion matrix": _confusion,
            "Most confused pairs": _pairs,
            "Least certain answers" if report.scores[report.main].right.all() else "Mistakes": (
                _mistakes
            ),
        }
    if not report.timelines:
        sections |= {"Implicit adjacency": _adjacency, "Fisher values": _fisher}
    no_clips = ""
    with styled():
        for heading, section in sections.items():
            page.heading(heading)
            try:
                section(page, report)
            except NoClipsError as reason:
                no_clips = str(reason)
    if no_clips:
        page.heading("What is not shown")
        page.say(f"The figures that need the clips themselves are left out. {no_clips}")
    folder = path / "figures"
    for name, picture in page.pictures.items():
        files.write_bytes(folder / name, picture)
    for old in folder.glob("*"):
        if _OWN_FILES.fullmatch(old.name) and old.name not in page.pictures:
            old.unlink()
    files.write_bytes(path / "report.html", page.html().encode())
    return path / "report.html"


def _accuracy(page: Page, report: ReportData) -> None:
    if not report.scores:
        page.say("No run has been scored yet. Run `train` or `evaluate` first.")
        return
    # Only the subsets are taken from the results, since format 1 stored no intervals and no F1.
    rows = {name: scores.metrics() for name, scores in report.scores.items()}
    stored = results.rows(report.results) if report.results else {}
    if set(rows) <= set(stored):
        rows = {name: row | {"subsets": stored[name]["subsets"]} for name, row in rows.items()}
    page.say(
        "All figures are in per cent. Top-1 is the share of clips that are named rightly, and its "
        "interval is Wilson's. Top-5 counts a clip if its class is among the five likeliest. Mean "
        "class is the mean of the classes' recall, and mean F1 that of their F1."
    )
    if unfinished := [run.name for run in report.recipe.runs if run.name not in rows]:
        page.say(f"Not finished yet: {', '.join(unfinished)}.")
    headings, *lines = tables.cells(rows)
    page.table(headings, lines)
    page.figure("accuracy", charts.accuracies(rows))


def _comparison(page: Page, report: ReportData, baseline: tuple[str, Scores]) -> None:
    (name, before), after = baseline, report.scores[report.main]
    names = report.called(name) if name in report.scores else name, report.called(report.main)
    page.say(" ".join(compare(before, after, names).describe(*names)))
    changes = charts.class_gains(before, after)
    rose = sum(change > 0 for change in changes.values())
    if changes:
        page.say(
            f"Top-1 rises in {rose} of the {len(before.classes)} classes and falls in "
            f"{len(changes) - rose}."
        )
        page.figure("gains", charts.gains(changes))
    if max(rose, len(changes) - rose) > charts.MOST_CHANGES:
        lines = [[label, f"{change:+.1f}"] for label, change in changes.items()]
        page.table(["class", "points"], lines, "The chart has the largest changes. Show them all")


def _learning(page: Page, report: ReportData) -> None:
    paths = {run.name: report.workdir.run(run.name).metrics for run in report.recipe.runs}
    if logs := {name: log for name, path in paths.items() if (log := read_metrics(path))}:
        page.figure("learning", charts.learning_curves(logs))


def _classes(page: Page, report: ReportData) -> None:
    scores = report.scores[report.main]
    page.say(
        f"These are for {report.called(report.main)}, in per cent. Precision is how often it is "
        "right when it names the class, and recall is how many of the class's clips it names "
        "rightly. F1 is their harmonic mean. A dash means that there is no such clip."
    )
    lines: list[list] = [
        [name, number, clips, *("–" if np.isnan(s) else f"{100 * s:.1f}" for s in shares)]
        for number, (name, clips, *shares) in enumerate(
            zip(scores.classes, *scores.by_class().values(), strict=True), 1
        )
    ]
    fold = f"Show all {len(lines)} classes" if len(lines) > confusion.MOST_COUNTED else ""
    lines.insert(0, ["class", "number", "clips", "precision", "recall", "F1"])
    if len(scores.classes) <= confusion.MOST_NAMED:  # Only a larger matrix goes by the numbers.
        lines = [[name, *rest] for name, _, *rest in lines]
    page.table(lines[0], lines[1:], fold)


def _confusion(page: Page, report: ReportData) -> None:
    scores = report.scores[report.main]
    counts, classes = confusion.count(scores), scores.classes
    page.say(
        "Each row holds the clips of one true class. The columns are the classes that "
        f"{report.called(report.main)} predicted for them."
    )
    page.figure("confusion", confusion.matrix(counts, classes))
    if len(classes) > confusion.MOST_NAMED and (worst := confusion.most_confused(counts)):
        page.say(f"These are the {len(worst)} most confused of the {len(classes)} classes.")
        page.figure("confusion-detail", confusion.matrix(counts, classes, worst))


def _pairs(page: Page, report: ReportData) -> None:
    scores = report.scores[report.main]
    counts = confusion.count(scores)
    if confusion.confused_pairs(counts):
        page.figure("pairs", confusion.pairs(counts, scores.classes))


def _mistakes(page: Page, report: ReportData) -> None:
    scores = report.scores[report.main]
    certainty, nobody = scores.probabilities.max(1), scores.answers == NOBODY
    wrong = np.flatnonzero(~scores.right & ~nobody)
    if scores.right.all():
        page.say("Every clip was named rightly. These answers were the least certain.")
        worst = scores.take(np.argsort(certainty, kind="stable")[: MISTAKES // 2])
    else:
        page.say(f"Wrong answers: {(~scores.right).sum():,} of {len(certainty):,} clips.")
        worst = scores.take(wrong[np.argsort(-certainty[wrong], kind="stable")[:MISTAKES]])
        if nobody.any():
            names = ", ".join(scores.ids[nobody][:MISTAKES])
            page.say(f"In {nobody.sum():,} of those nobody was found, such as {names}.")
        if not wrong.size:
            return
        page.say("These are the mistakes of which the model was most certain.")
    captions = [
        [
            f"clip {name}",
            f"true: {worst.classes[label]} ({row[label]:.0%})",
            f"predicted: {worst.classes[row.argmax()]} ({row.max():.0%})",
        ]
        for name, label, row in zip(worst.ids, worst.labels, worst.probabilities, strict=True)
    ]
    try:
        clips = report.clips(list(worst.ids))
    except NoClipsError:
        page.items(["; ".join(caption) for caption in captions])
        raise
    filmed = report.on_frames(list(worst.ids))
    for rank, (name, clip, caption) in enumerate(zip(worst.ids, clips, captions, strict=True), 1):
        picture = filmed.get(name) or animation.gif(clip, pixels=320)
        page.animation(f"mistake-{rank}", picture, caption)


def _adjacency(page: Page, report: ReportData) -> None:
    models = report.models(lambda run: run.network.connectivity)
    if models and not report.recipe.transfer:  # whose network has other joints than the clips
        clips = report.sample
        learned = {name: probes.implicit_adjacency(model, clips) for name, model in models.items()}
        page.say(
            "The connectivity module learns how much each joint (a row) draws on each other joint "
            f"(a column). This is the mean over the frames of {len(clips)} test clips, and the "
            "arrows are its strongest links."
        )
        page.figure("adjacency", adjacency.on_body(learned, adjacency.plain_pose(clips)))


def _fisher(page: Page, report: ReportData) -> None:
    if models := report.models(lambda run: run.fisher):
        clips = report.sample
        values = {name: probes.fisher_values(model, clips) for name, model in models.items()}
        page.say(
            f"These are the entries of the Fisher vectors of {len(clips)} test clips, each vector "
            "of unit length. Power normalisation spreads out the many entries that are near zero."
        )
        page.figure("fisher", charts.fisher_histograms(values))
