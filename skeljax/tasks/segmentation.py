"""Labelling every frame of untrimmed recordings."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from skeljax.core.events import Timeline, from_mask, merged
from skeljax.data.dataset import Dataset
from skeljax.data.untrimmed.dataset import Recordings, Stretches
from skeljax.data.untrimmed.store import Track
from skeljax.errors import UserError
from skeljax.models import decoding
from skeljax.models.augmentation import augment, mirrored, spliced
from skeljax.models.frame_head import answers
from skeljax.models.labelling import Labeller, Labels, WindowScorer
from skeljax.models.preprocessing import View
from skeljax.models.recogniser import Outputs, Recogniser, context_for
from skeljax.runtime.hardware import Hardware
from skeljax.runtime.progress import progress_bar
from skeljax.settings import Augmentation
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec, Trained, Weights
from skeljax.tasks.classification import ByClip, Classification
from skeljax.tasks.resident import Fetch

PIECE = 1024  # frames that are read and scored together
VALIDATION_FRAMES = 200_000  # the most on which the decoding is chosen
LARGEST_CHANGE = 4  # of a log-probability from one frame to the next, as far as the loss counts it


class FrameClassification(Classification):
    """Trains on random stretches of whole recordings, and then chooses the decoding."""

    head = "frames"

    def __init__(self, run: Run, hardware: Hardware):
        super().__init__(run, hardware)
        assert run.segmentation is not None
        self.settings = run.segmentation

    def completed(self, spec: Spec, dataset: Dataset) -> Spec:
        data = _recordings(dataset)
        by_person = data.tracks[0].person is not None
        settings = dataclasses.replace(
            self.settings, overlapping=data.overlapping, by_person=by_person, fps=data.fps
        )
        shape = dataclasses.replace(spec.shape, max_frames=spec.inputs.frames)
        return dataclasses.replace(spec, shape=shape, segmentation=settings)

    @contextlib.contextmanager
    def examples(
        self, model: Trained, dataset: Dataset, positions: np.ndarray, folder: Path
    ) -> Iterator[Fetch]:
        """Each is long enough for the greatest speed, and for any start between two places."""
        data = _recordings(dataset)
        frames = math.ceil(self.run.inputs.frames * self.settings.speed) + data.spacing
        yield functools.partial(data.stretches, frames=frames)

    def targets(self, dataset: Dataset) -> Any:
        """The weight of each answer, which is the same for all. The examples bring their labels."""
        data = _recordings(dataset)
        tracks, counts = data.side("train"), np.zeros(len(data.classes))
        for start, end, label in (event for track in tracks for event in track.events):
            counts[label] += end - start
        shares = counts / sum(track.frames for track in tracks)
        if data.overlapping:
            shares = np.stack([1 - shares, shares], 1)
        else:
            shares = np.append(1 - shares.sum(), shares)[None]
        weights = np.maximum(shares, 1e-4) ** (-0.5 * self.run.schedule.balance)
        weights /= (weights * shares).sum(1, keepdims=True)
        return np.broadcast_to(np.float32(weights), (len(data.ids), *weights.shape))

    def forward(
        self, model: Recogniser, examples: Stretches, bodies: int, key: Array | None
    ) -> Outputs:
        """In validation, the middle of each stretch is taken as it is."""
        spec, hardware, (clips, labels) = model.spec, self.hardware, examples
        frames, length = spec.inputs.frames, labels.shape[1]
        keys = jax.random.split(jax.random.key(0) if key is None else key, 3)
        draws = jax.random.uniform(keys[0], (3, len(labels), 1))
        pace, start, side = jnp.full_like(draws, 0.5) if key is None else draws
        span = frames * self.settings.speed ** (2 * pace - 1)
        moments = (length - span) * start + (np.arange(frames) + 0.5) * span / frames

        assert spec.segmentation is not None
        seen = (clips.joints[:, : 1 if spec.segmentation.by_person else None] != 0).any((1, 3, 4))
        marks = jnp.concatenate([labels, seen[..., None]], -1)
        marks = jnp.take_along_axis(marks, moments.astype(jnp.int32)[..., None], 1, mode="clip")
        mirror, marks = mirrored(marks, side < 0.5, spec, self.run.augmentation.flip)
        view = View(span / length, start, jnp.full_like(start, 0.5), mirror)
        changes = Augmentation() if key is None else self.run.augmentation
        poses = augment(clips, keys[1], changes, spec.inputs, spec.shape, view=view)
        located = model.located(poses, clips)
        if key is not None and self.settings.splice:
            values, marks = spliced(located.values, marks, keys[2], self.settings.splice)
            located = located._replace(values=values, present=(values != 0).any((2, 3, 4)))
        context = context_for(hardware, hardware.precision(self.run.precision))
        outputs = model(located, context, 0, hardware)
        return outputs._replace(side={"labels": marks[..., :-1], "counted": marks[..., -1]})

    def loss(
        self, model: Recogniser, outputs: Outputs, targets: Any
    ) -> tuple[ByClip, dict[str, ByClip]]:
        """Every stage's cross-entropy, and MS-TCN's truncated loss on changes."""
        assert model.spec.segmentation is not None
        wanted = answers(outputs.side["labels"], model.spec.segmentation.overlapping)
        seen, weights = outputs.side["counted"], (wanted * targets[:, None]).sum(-1)
        smoothed = optax.smooth_labels(wanted, self.run.schedule.label_smoothing)
        loss = jnp.zeros(len(seen))
        for logits in (stages := model.head.by_stage(outputs.features)):
            logs = jax.nn.log_softmax(logits)
            changes = jnp.square(logs[:, 1:] - jax.lax.stop_gradient(logs[:, :-1]))
            unsteady = jnp.minimum(changes, LARGEST_CHANGE**2).mean(-1).sum(-1) * seen[:, 1:]
            entropy = -(weights * (smoothed * logs).sum(-1)).sum(-1) * seen
            loss += entropy.mean(1) + self.settings.steadiness * unsteady.mean(1)
        right = (stages[-1].argmax(-1) == wanted.argmax(-1)).all(-1)
        accuracy = 1 - (seen & ~right).sum(1) / jnp.maximum(seen.sum(1), 1)
        return loss / len(stages), {"accuracy": accuracy}

    def calibrate(self, model: Trained, dataset: Dataset) -> Weights:
        data, score = _recordings(dataset), WindowScorer(model, self.hardware)
        tracks = data.side("validation")
        share = min(1, VALIDATION_FRAMES / max(sum(track.frames for track in tracks), 1))
        tracks = [data.store.part(t, 0, math.ceil(share * t.frames)) for t in tracks]
        # Lengths are chosen in frames at the usual rate, so other recordings would mislead.
        usual = [t for t in tracks if not t.rate or math.isclose(t.rate, data.fps, rel_tol=0.25)]
        validation = [
            (np.concatenate([each.probabilities[0] for each in _labels(score, data, t)]), t.events)
            for t in usual
        ]
        training = [event for track in data.side("train") for event in track.events]
        chosen = decoding.choose(validation, training, data.classes, data.overlapping)
        return {f"head/decoding/{name}": value for name, value in chosen.arrays().items()}


def timelines(model: Trained, data: Recordings) -> list[Timeline]:
    """The true and the found actions of every test recording."""
    score, tracks, done = WindowScorer(model, Hardware.here()), data.side("test"), []
    with progress_bar("evaluation", len(tracks)) as bar:
        for track in tracks:
            pieces = _labels(score, data, track)
            found = merged(e for each in pieces for e in from_mask(each.active[0], each.start))
            where = track.recording, track.first, track.step, track.fps
            done.append(Timeline(track.id, track.frames, track.events, found, *where))
            bar.update()
    return done


def _labels(score: WindowScorer, data: Recordings, track: Track) -> Iterator[Labels]:
    labeller = Labeller(score, track.rate, [track.person])
    for start in range(0, track.frames, PIECE):
        yield labeller.extend([data.store.read(track, start, min(start + PIECE, track.frames))])
    yield labeller.finish()


def _recordings(dataset: Dataset) -> Recordings:
    if not isinstance(dataset, Recordings):
        raise UserError(
            "Segmentation learns from recordings with timed labels, and these are cut clips. Save "
            "the recordings with an index, and give that to `train` as --source."
        )
    return dataset
