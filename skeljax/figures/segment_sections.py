"""The report's sections on untrimmed recordings."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skeljax.core import events
from skeljax.core.events import NO_ACTION, Event, Timeline
from skeljax.figures import animation, timeline
from skeljax.figures.page import Page
from skeljax.figures.report_data import NoClipsError, ReportData
from skeljax.figures.timeline import Bars
from skeljax.training import segment_results
from skeljax.training.segment_results import Timelines

LINES, LINE_FRAMES = 12, 1500  # the most that the timelines show
ERRORS, MARGIN, ERROR_FRAMES = 6, 20, 150  # an animation has a margin of frames around its error


class Error(NamedTuple):
    """Consecutive frames with the same wrong answer."""

    timeline: Timeline
    start: int
    end: int
    truth: str
    found: str


def sections(found: Timelines) -> dict[str, Callable[[Page, ReportData], None]]:
    named = {"Scores": _scores, "Timelines": _timelines, "Longest errors": _longest_errors}
    return {heading: functools.partial(each, found) for heading, each in named.items()}


def errors(line: Timeline, classes: Sequence[str]) -> Iterator[Error]:
    edges, *both = events.stretches(line, len(classes))
    for (start, end), *masks in zip(itertools.pairwise(edges.tolist()), *both, strict=True):
        truth, found = (" and ".join(itertools.compress(classes, m)) or NO_ACTION for m in masks)
        if truth != found:
            yield Error(line, start, end, truth, found)


def _scores(found: Timelines, page: Page, report: ReportData) -> None:
    scores = events.metrics(found.timelines, found.classes)
    page.say(
        "All scores are in per cent. Frame accuracy is the share of frames, idle ones too, that "
        "have exactly their true labels. The edit score compares only the order of the actions. "
        "For F1, a found action is right if its overlap with a true one of its class is at least "
        "that share of their union."
    )
    headings, values = segment_results.score_cells(scores)
    page.table(["", *headings], [["all recordings", *values]])
    rows = [
        [each.id, *segment_results.score_cells(events.metrics([each], found.classes))[1]]
        for each in found.timelines
    ]
    if len(rows) > 1:
        page.table(["recording", *headings], rows, f"Show each of the {len(rows):,} recordings")
    page.say("Precision and recall count actions, at an overlap of 0.5, and then frames.")
    headings, *rows = segment_results.class_cells(scores)
    page.table(headings, rows)


def _timelines(found: Timelines, page: Page, report: ReportData) -> None:
    lines = []  # how many frames are wrong, the timeline, and which of its frames
    for each in found.timelines:
        cuts = np.linspace(0, each.frames, -(-each.frames // LINE_FRAMES) + 1).astype(int)
        wrong = [Event(error.start, error.end, 0) for error in errors(each, found.classes)]
        for start, end in itertools.pairwise(cuts.tolist()):
            count = sum(e.end - e.start for e in events.within(wrong, start, end))
            lines.append((count, each, start, end))
    worst = sorted(lines, key=lambda line: -line[0])[:LINES]
    left_out = f" Of {len(lines):,} lines, these have the most." * (len(lines) > LINES)
    page.say(f"Grey is no action. The line with the most wrong frames comes first.{left_out}")
    named = {
        f"{each.id}, {_frames(each, start, end)}: {count / (end - start):.0%} wrong": (
            _bars(each, found.classes, start, end)
        )
        for count, each, start, end in worst
    }
    page.figure("timelines", timeline.timelines(named))


def _longest_errors(found: Timelines, page: Page, report: ReportData) -> None:
    every = (error for each in found.timelines for error in errors(each, found.classes))
    worst = sorted(every, key=lambda error: error.start - error.end)[:ERRORS]
    captions = [
        [f"{each.id}, {_frames(each, start, end)}", f"true: {truth}", f"found: {answer}"]
        for each, start, end, truth, answer in worst
    ]
    for rank, ((each, start, end, *_), caption) in enumerate(zip(worst, captions, strict=True), 1):
        start, end = max(start - MARGIN, 0), min(end + MARGIN, start + ERROR_FRAMES, each.frames)
        try:
            clip = report.stretch(each, start, end)
        except NoClipsError:
            page.items(["; ".join(caption) for caption in captions[rank - 1 :]])
            raise
        bars = _bars(each, found.classes, start, end)
        picture = animation.gif(clip, fps=(each.fps or 30) / each.step, pixels=320, bars=bars)
        page.animation(f"mistake-{rank}", picture, caption)


def _frames(line: Timeline, start: int, end: int) -> str:
    return f"frames {line.number(start):,} to {line.number(end):,}"


def _bars(line: Timeline, classes: Sequence[str], start: int, end: int) -> Bars:
    rows = {
        name: [
            Event(line.number(e.start), line.number(e.end), e.label)
            for e in side
            if e.start < end and e.end > start
        ]
        for name, side in (("true", line.truth), ("found", line.found))
    }
    return Bars(rows, classes, line.number(start), line.number(end))
