"""The report of a work directory, section by section."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from skeljax.core import files
from skeljax.core.scores import Scores
from skeljax.figures import adjacency, animation, charts, confusion, probes
from skeljax.figures.evidence import Evidence, NoClipsError
from skeljax.figures.page import Page
from skeljax.figures.style import styled
from skeljax.storage.metrics import read_metrics

MISTAKES = 6
_OWN_FILES = re.compile(
    r"(accuracy|learning|confusion|confusion-detail|pairs|gains|adjacency|fisher)\.svg"
    r"|mistake-\d\.gif"
)


def write_report(path: Path, source: Path | None = None, against: str | None = None) -> Path:
    """Writes report.html, and each of its pictures into figures/. Gives the page's path."""
    evidence = Evidence(path, source)
    baseline = evidence.baseline(against)
    if source:
        evidence.dataset()
    page = Page(f"{evidence.recipe.name} on {evidence.recipe.dataset}")
    sections: dict[str, Callable[[Page, Evidence], None]] = {
        "Runs and fusion": _accuracy,
        "Learning curves": _learning,
    }
    if evidence.subject:
        sections |= {
            "Confusion matrix": _confusion,
            "Most confused pairs": _pairs,
            "Gains by class": functools.partial(_gains, baseline=baseline),
            "Worst mistakes": _mistakes,
        }
    sections |= {"Implicit adjacency": _adjacency, "Fisher values": _fisher}
    with styled():
        for heading, section in sections.items():
            page.heading(heading)
            try:
                section(page, evidence)
            except NoClipsError as reason:
                page.say(f"This figure is left out, because {reason}")
    folder = path / "figures"
    for name, picture in page.pictures.items():
        files.write_bytes(folder / name, picture)
    for old in folder.glob("*"):
        if _OWN_FILES.fullmatch(old.name) and old.name not in page.pictures:
            old.unlink()
    files.write_bytes(path / "report.html", page.html().encode())
    return path / "report.html"


def _accuracy(page: Page, evidence: Evidence) -> None:
    results, rows = evidence.results, evidence.rows
    if not rows:
        page.say("No run has been scored yet. Run `train` or `evaluate` first.")
        return
    page.say(
        f"Accuracy in per cent on {results['clips']:,} {results['split']} clips, with "
        f"{evidence.recipe.description} and seed {results['seed']}."
    )
    for note in results["notes"]:
        page.say(note)
    if results["unfinished"]:
        page.say(f"Not finished yet: {', '.join(results['unfinished'])}.")
    subsets = [f"{name} top-1" for name in next(iter(rows.values()))["subsets"]]
    lines = []
    for name, row in rows.items():
        values = [row["top1"], row["top5"], row["mean_class"], *row["subsets"].values()]
        lines.append([name, *(f"{100 * value:.1f}" for value in values)])
    page.table(["", "top-1", "top-5", "mean class", *subsets], lines)
    page.figure("accuracy", charts.accuracies(rows))


def _learning(page: Page, evidence: Evidence) -> None:
    logs = {name: log for name, run in evidence.runs.items() if (log := read_metrics(run.metrics))}
    if logs:
        page.figure("learning", charts.learning_curves(logs))
    else:
        page.say("No training has been logged in this directory.")


def _confusion(page: Page, evidence: Evidence) -> None:
    scores = evidence.scores[evidence.subject]
    counts, classes = confusion.count(scores), scores.classes
    page.say(f"What {evidence.subject} answers (columns) for the clips of each class (rows).")
    page.figure("confusion", confusion.matrix(counts, classes))
    if len(classes) > confusion.MOST_NAMED and (worst := confusion.most_confused(counts)):
        page.say(f"The {len(worst)} most confused of the {len(classes)} classes, by name.")
        page.figure("confusion-detail", confusion.matrix(counts, classes, worst))
    top1 = {name: f"{100 * value:.1f}" for name, value in scores.metrics()["per_class"].items()}
    lines = [[name, i + 1, counts[i].sum(), top1.get(name, "")] for i, name in enumerate(classes)]
    page.table(["class", "number", "clips", "top-1"], lines, "Every class's number and accuracy")


def _pairs(page: Page, evidence: Evidence) -> None:
    scores = evidence.scores[evidence.subject]
    counts = confusion.count(scores)
    if confusion.confused_pairs(counts):
        page.figure("pairs", confusion.pairs(counts, scores.classes))
    else:
        page.say("No class was taken for another.")


def _gains(page: Page, evidence: Evidence, baseline: tuple[str, Scores] | None) -> None:
    if baseline is None:
        page.say("There is only one run. Give --against=RUN to compare it with another.")
        return
    name, before = baseline
    changes = charts.class_gains(before, evidence.scores[evidence.subject])
    rose = sum(change > 0 for change in changes.values())
    page.say(
        f"From {name} to {evidence.subject}, top-1 rises in {rose} of the {len(before.classes)} "
        f"classes and falls in {len(changes) - rose}."
    )
    if changes:
        page.figure("gains", charts.gains(changes))
    if max(rose, len(changes) - rose) > charts.MOST_CHANGES:
        lines = [[label, f"{change:+.1f}"] for label, change in changes.items()]
        page.table(["class", "points"], lines, "These are the largest changes. Show all of them")


def _mistakes(page: Page, evidence: Evidence) -> None:
    scores = evidence.scores[evidence.subject]
    certainty = scores.probabilities.max(1)
    wrong = np.flatnonzero(scores.probabilities.argmax(1) != scores.labels)
    if wrong.size:
        page.say(f"The most confident wrong answers, of {wrong.size:,} in all.")
        worst = scores.take(wrong[np.argsort(-certainty[wrong], kind="stable")[:MISTAKES]])
    else:
        page.say("Every clip was classified correctly. These are the least confident answers.")
        worst = scores.take(np.argsort(certainty, kind="stable")[: MISTAKES // 2])
    captions = [
        [
            f"clip {name}",
            f"true: {worst.classes[label]} ({row[label]:.0%})",
            f"predicted: {worst.classes[row.argmax()]} ({row.max():.0%})",
        ]
        for name, label, row in zip(worst.ids, worst.labels, worst.probabilities, strict=True)
    ]
    try:
        clips = evidence.clips(list(worst.ids))
    except NoClipsError:
        for caption in captions:
            page.say("; ".join(caption))
        raise
    for rank, (clip, caption) in enumerate(zip(clips, captions, strict=True), 1):
        page.animation(f"mistake-{rank}", animation.gif(clip, pixels=320), caption)


def _adjacency(page: Page, evidence: Evidence) -> None:
    if not (models := evidence.models("connectivity")):
        page.say("No finished run has the connectivity module, which learns this.")
        return
    clips = evidence.sample
    learned = {name: probes.implicit_adjacency(model, clips) for name, model in models.items()}
    page.say(
        f"The mean over the frames of {len(clips)} test clips. Arrows are the strongest links, "
        "from a joint (a row) to the one that it draws on (a column)."
    )
    page.figure("adjacency", adjacency.on_body(learned, adjacency.plain_pose(clips)))


def _fisher(page: Page, evidence: Evidence) -> None:
    if not (models := evidence.models("fisher")):
        page.say("No finished run has a Fisher-vector head.")
        return
    clips = evidence.sample
    values = {name: probes.fisher_values(model, clips) for name, model in models.items()}
    page.say(f"The entries of {len(clips)} test clips' Fisher vectors, each of unit length.")
    page.figure("fisher", charts.fisher_histograms(values))
