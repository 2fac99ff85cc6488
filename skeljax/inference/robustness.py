"""How a model answers when its test clips have flaws or follow other conventions."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import conventions
from skeljax.data.arrays import clips_from_batch
from skeljax.data.conforming import Conventions
from skeljax.data.dataset import Dataset
from skeljax.data.misfits import MisfitError
from skeljax.errors import UserError
from skeljax.inference.damage import cases
from skeljax.inference.model import Model

# Clips from a dataset have already been through the settings of training.
_AS_THEY_ARE = Conventions(up="", scale=1.0)


class Outcome(NamedTuple):
    """Shares of the clips, from 0 to 1."""

    input: str
    unprotected: float  # right, without repair and checks
    right: float
    refused: float
    wrong: float
    cured: float  # right, once the option that each refusal names is given


def labelled_clips(model: Model, dataset: Dataset, most: int) -> tuple[list[Clip], list[str]]:
    """Test clips that show somebody, on the model's axes, and their classes."""
    shown = dataset.test[dataset.bodies[dataset.test] > 0]
    positions = np.sort(np.random.default_rng(0).permutation(shown)[:most])
    labels = [dataset.classes[label] for label in dataset.labels[positions]]
    if unknown := sorted(set(labels) - set(model.classes)):
        raise UserError(f"The model has no class {unknown[0]!r}, which the source has.")
    if not labels:
        raise UserError("Nobody is seen in any test clip.")
    stated, clips = dataclasses.replace(_AS_THEY_ARE, repair=False, check=False), []
    for batch in dataset.fetch(np.array_split(positions, -(-len(positions) // 64))):
        for clip in clips_from_batch(batch, dataset.shape.skeleton):
            found = model.conformer(dataclasses.replace(clip, up=dataset.up), stated).clip
            # Bare arrays, which state nothing, are the hardest input.
            clips.append(dataclasses.replace(found.within(len(found.joints), len(found)), up=""))
    return clips, labels


def outcomes(model: Model, clips: Sequence[Clip], labels: Sequence[str]) -> Iterator[Outcome]:
    """A row for the clean clips, and one for each flaw and convention."""
    dimensions = model.shape.dimensions
    up = model.conformer.appearance.up or conventions.USUAL_UP[dimensions]
    answers: dict[str, str] = {}  # by digest, since repair often gives a clip that has been scored

    def share_right(some: Sequence[Clip | None]) -> float:
        digests = ["" if clip is None else clip.digest for clip in some]
        new = {key: c for key, c in zip(digests, some, strict=True) if c and key not in answers}
        for key, row in zip(new, model.probabilities(list(new.values())), strict=True):
            answers[key] = model.classes[row.argmax()]
        return np.mean([answers.get(k) == c for k, c in zip(digests, labels, strict=True)]).item()

    for name, damage in cases(dimensions, up):
        rng = np.random.default_rng(0)
        damaged = [damage(clip, rng) for clip in clips]
        bare = [_conformed(model, clip, repair=False, check=False)[0] for clip in damaged]
        found, cures = zip(*(_conformed(model, clip) for clip in damaged), strict=True)
        cured = [
            _conformed(model, clip, **cure)[0] if cure else first
            for clip, first, cure in zip(damaged, found, cures, strict=True)
        ]
        correct, refused = share_right(found), sum(clip is None for clip in found) / len(found)
        wrong = max(1 - correct - refused, 0)
        yield Outcome(name, share_right(bare), correct, refused, wrong, share_right(cured))


def _conformed(model: Model, clip: Clip, **options: Any) -> tuple[Clip | None, dict[str, Any]]:
    """The clip as the model would score it, or None and the option that its refusal names."""
    try:
        return model.conformer.somebody(clip, dataclasses.replace(_AS_THEY_ARE, **options)).clip, {}
    except MisfitError as error:
        return None, {} if "skeleton" in error.cure else error.cure  # only a user can write that
    except UserError:
        return None, {}
