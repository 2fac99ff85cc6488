"""Scores a model of either kind on labelled recordings, by what `predict --segments` finds."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from skeljax.core.events import Event, Timeline, merged
from skeljax.data import video
from skeljax.data.labels import name_key
from skeljax.data.new_clips import some
from skeljax.data.opening import CORPORA, find_corpus
from skeljax.data.untrimmed import own
from skeljax.data.untrimmed.sources import Corpus, Pass, Source
from skeljax.errors import UserError, as_options, errors_at
from skeljax.inference.frame_model import load_model
from skeljax.inference.model import Model
from skeljax.runtime import hosts
from skeljax.runtime.progress import progress_bar
from skeljax.settings import Segmentation
from skeljax.settings.spec import Spec, digest
from skeljax.storage.workdir import WorkDirectory
from skeljax.training import results
from skeljax.training.evaluation import check_output, provenance
from skeljax.training.segment_results import Timelines

_OF_READING = ("columns", *video.SETTINGS)


def evaluate_recordings(
    path: Path, source: Path | None, output: Path | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Writes the timelines and the results into `output`, and gives the results.

    Args:
        path: The model's work directory.
        source: The recordings, of which the test side is scored if there is one. Without it, those
            of the model's built-in dataset.
        output: A folder for the results.
        options: Those of `model.segments`, `columns`, and the settings for videos.
    """
    if output is None:
        raise UserError("Give --output=DIR, so that the model's results on clips are kept.")
    workdir, target, model = WorkDirectory(path), WorkDirectory(output), load_model(path)
    record, origin, spec = workdir.record(), provenance(workdir, source), model.conformer.spec
    hosts.by_leader(check_output, target, origin, record)
    given, options = options, {k: v for k, v in options.items() if k not in _OF_READING}
    model.stream(**options)  # A mistake in the options is reported before anything is read.
    background = (spec.segmentation or Segmentation()).background
    classes = [name for name in model.classes if name_key(name) not in map(name_key, background)]
    numbers = {name_key(name): number for number, name in enumerate(classes)}
    with as_options():
        corpus = corpus_for(workdir, spec, source, given)
        sources, notes = _scored_side(corpus.list_sources())
        names = {label.name for each in sources for label in each.actions(background)}
        if unknown := sorted(name for name in names if name_key(name) not in numbers):
            raise UserError(
                f"{source}: the model has no class {some([*map(repr, unknown)], 3)}. Its classes "
                f"are {some([*map(repr, classes)], 30)}. Use those, or leave the others out."
            )
        timelines: list[Timeline] = []
        repeated, trained = [], workdir.training_digests() or set()
        with progress_bar("evaluation", len(sources)) as bar:
            for each in sources:
                with errors_at(each.origin):
                    timelines += _timelines(
                        model, each, pieces := Pass(each), numbers, options, notes
                    )
                repeated += [each.id] * (pieces.digest in trained)
                bar.update()
    if repeated:
        notes.append(f"The model was trained on {len(repeated):,} of these: {some(repeated)}.")
    if not spec.segmentation:
        sliding = model.stream(**options).sliding
        notes.append(
            f"A model of clips was slid over them, with a window of {sliding.window} frames. "
            "Whether it was trained on clips of these recordings was not checked."
        )
    found = Timelines(digest(next(iter(model.runs.values())).weights), classes, timelines)
    notes = [*corpus.notes, *dict.fromkeys(notes)]
    summary = results.summarise_timelines(record.recipe, found, corpus.name, notes)
    about = {"new_clips": corpus.name == "custom", "options": dict(given)}
    summary |= {"split": "test", "trained_on": repeated, "evaluated": origin | about}
    hosts.by_leader(results.store_timelines, target, summary, found)
    return summary


def corpus_for(
    workdir: WorkDirectory, spec: Spec, source: Path | None, options: Mapping[str, Any]
) -> Corpus:
    """The recordings at `source`, read as the model reads, or else those of its dataset."""
    record = workdir.record()
    name = record.recipe.dataset if record.recipe.dataset in CORPORA else "custom"
    given = {key: options.get(key, blank) for key, blank in (("skeleton", ""), ("fps", 0.0))}
    given |= {key: value for key, value in options.items() if key in _OF_READING}
    reading = video.overridden(spec.reading, dimensions=spec.shape.dimensions, **given)
    if source is None:
        if name == "custom":
            raise UserError("Give the labelled recordings as --source.")
        return find_corpus(name, record.source, reading)
    try:
        return own.corpus(source, reading, None if reading.skeleton else spec.shape.skeleton)
    except UserError as error:
        try:
            return find_corpus("precog", source, reading)
        except UserError:
            raise error from None


def _scored_side(sources: Sequence[Source]) -> tuple[list[Source], list[str]]:
    sides = {source.side for source in sources}
    side = next((side for side in ("test", "validation") if side in sides), None)
    kept = [source for source in sources if side in (None, source.side)]
    note = f"The {side} side was scored, and not the {len(sources) - len(kept):,} other recordings."
    return kept, [note] * (len(kept) < len(sources))


def _timelines(
    model: Model,
    source: Source,
    pieces: Pass,
    classes: Mapping[str, int],
    options: Mapping[str, Any],
    notes: list[str],
) -> Iterator[Timeline]:
    people = {"per_person": True, "people": len(source.people)} if source.people else {}
    segments = list(model.segments(iter(pieces), **{**options, **people}))
    if misfits := [segment for segment in segments if segment.misfit]:
        if (
            4 * sum(each.end - each.start for each in misfits)
            > segments[-1].end - segments[0].start
        ):
            raise UserError(misfits[0].misfit)
        notes.append(f"Parts of {source.id} do not fit the model, and count as no action.")
    first = pieces.first

    def place(frame: int) -> int:
        return round((frame - first.start) / first.step)

    for person in source.labelled_slots:
        found = merged(
            Event(place(each.start), place(each.end), classes[name_key(each.label)])
            for each in segments
            if each.probability is not None and name_key(each.label) in classes
            if person in (None, each.person)
        )
        truth = source.events(person, pieces, classes)
        where = source.id, first.start, first.step, options.get("fps") or first.fps
        yield Timeline(source.track_id(person), pieces.frames, truth, found, *where)
