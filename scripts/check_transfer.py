"""Measures few-shot transfer, unfamiliar movements and explanations on UTD-MHAD's test split.

    python scripts/check_transfer.py few --source=PATH --start-from=WEIGHTS
    python scripts/check_transfer.py unfamiliar --source=PATH [--start-from=WEIGHTS]
    python scripts/check_transfer.py deletion --source=PATH --model=DIR

Without --start-from, `unfamiliar` trains the default recipe. Finished runs are only reported.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import skeljax
from skeljax.core.clip import Clip
from skeljax.data.arrays import clips_from_batch
from skeljax.data.store import open_dataset
from skeljax.inference.explanation import Reason
from skeljax.inference.model import Model
from skeljax.runtime import caches
from skeljax.settings import Reading
from skeljax.storage.workdir import load_scores

HIDDEN = 4  # of a clip's 20 parts and moments


class Measurements:
    """Each public method gives some lines."""

    def __init__(self, arguments: argparse.Namespace):
        self.arguments, self.data = arguments, open_dataset("utd_mhad", arguments.source, Reading())
        (batch,) = self.data.fetch([np.arange(len(self.data.ids))])
        self.clips = clips_from_batch(batch, self.data.shape.skeleton)

    def _fit(self, name: str, train: np.ndarray, test: np.ndarray) -> tuple[Model, Path]:
        origin, used = self.arguments.start_from, np.concatenate([train, test])
        config = "transfer" if origin else "tefv"
        workdir = self.arguments.runs / f"{config}_{name}"
        model = skeljax.fit(
            [self.clips[position].joints for position in used],
            self.data.labels[used].tolist(),
            self.data.shape.skeleton.name,
            workdir,
            is_test=np.isin(used, test).tolist(),
            groups=self.data.groups[used].tolist(),
            config=f"configs/{config}.py:utd_mhad",
            settings={"start_from": origin} if origin else {},
        )
        return model, workdir

    def few(self) -> Iterator[str]:
        """Trains on a few clips of each class, drawn at random from the training side."""
        labels, train = self.data.labels, self.data.train
        for count in (1, 5):
            top1 = []
            for draw in range(self.arguments.repeats or 5):
                order = np.random.default_rng(draw).permutation(train)
                drawn = np.concatenate([order[labels[order] == c][:count] for c in set(labels)])
                _, workdir = self._fit(f"{count}_clips_{draw}", drawn, self.data.test)
                top1.append(100 * load_scores(workdir).right.mean())
            each = ", ".join(f"{value:.1f}" for value in top1)
            yield f"{count} a class: {np.mean(top1):.1f} ± {np.std(top1, ddof=1):.1f} ({each})"

    def unfamiliar(self) -> Iterator[str]:
        """Leaves every third class out of training, in turn."""
        train, test = self.data.train, self.data.test
        for third in range(self.arguments.repeats or 3):
            known = self.data.labels % 3 != third
            model, _ = self._fit(f"without_{third}", train[known[train]], test[known[test]])
            found = model.predict_many([self.clips[position].joints for position in test])
            doubts = np.array([[each.unfamiliarity, -each.probability] for each in found])
            old, new = doubts[known[test]], doubts[~known[test]]
            ours, probability = mannwhitneyu(new, old).statistic / len(new) / len(old)
            yield (
                f"without classes {third + 1}, {third + 4}, ...: AUROC {ours:.3f}, and "
                f"{probability:.3f} by the top probability. Familiar: "
                f"{np.mean(old[:, 0] <= 1):.1%} of known classes, {np.mean(new[:, 0] <= 1):.1%} "
                "of the others."
            )

    def deletion(self) -> Iterator[str]:
        """Makes joints unseen, which is not how `explain` weighs them, in every fourth clip."""
        model, rng = skeljax.load(self.arguments.model), np.random.default_rng(0)
        rows = []
        for position in self.data.test[::4]:
            clip = model.clip(self.clips[position])
            reasons = model.explain(clip)
            at_random = [reasons[index] for index in rng.permutation(len(reasons))]
            choices = [], reasons, at_random, sorted(reasons, key=lambda r: -_travel(clip, r))
            found = model.probabilities([_hidden(clip, each[:HIDDEN]) for each in choices])
            answer = found[0].argmax()
            rows.append([found[:, answer], found.argmax(1) == answer])
        names = "nothing", "the first reasons", "random ones", "those that move most"
        for name, (probability, same) in zip(names, np.mean(rows, 0).T, strict=True):
            yield f"hiding {name}: probability {probability:.1%}, same answer {same:.1%}"


def _travel(clip: Clip, reason: Reason) -> float:
    steps = np.diff(clip.joints[:, reason.frames][:, :, reason.joints], axis=1)
    return float(np.linalg.norm(steps, axis=-1).mean())


def _hidden(clip: Clip, reasons: list[Reason]) -> Clip:
    joints = clip.joints.copy()
    for reason in reasons:
        joints[:, *np.ix_(reason.frames, reason.joints)] = 0
    return dataclasses.replace(clip, joints=joints)


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("measurement", choices=("few", "unfamiliar", "deletion"))
    options.add_argument("--source", type=Path, required=True)
    options.add_argument("--start-from", type=Path, help="a run, or a PyTorch checkpoint")
    options.add_argument("--model", type=Path, help="for deletion: a model of UTD-MHAD")
    options.add_argument("--repeats", type=int, help="default: five draws, or three thirds")
    options.add_argument("--runs", type=Path, default=Path("runs/check_transfer"))
    arguments = options.parse_args()
    if (arguments.measurement == "deletion") != bool(arguments.model):
        options.error("deletion needs --model, and the others take none")
    caches.cache_compilations()
    print("", *getattr(Measurements(arguments), arguments.measurement)(), sep="\n")


if __name__ == "__main__":
    main()
