"""Trains, is killed, resumes, predicts and exports, on the devices that JAX sees.

    python scripts/check_job.py [--config.KEY=VALUE ...]

The clips are the demo's generated ones, held in memory, so TensorFlow is not needed. The precision
is the default one. The status is 1 if any check fails.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import skeljax
from skeljax.core.clip import Clip
from skeljax.data import demo

LEAST_ACCURACY = 0.9
TOLERANCE = 1e-4  # in probability


def clips_of(subjects: tuple[int, ...]) -> tuple[list[Clip], list[str]]:
    takes = [
        (action, subject, take)
        for action in range(len(demo.CLASSES))
        for subject in subjects
        for take in range(demo.TAKES)
    ]
    return [demo.perform(*each) for each in takes], [demo.CLASSES[each[0]] for each in takes]


def train(workdir: Path, settings: dict[str, str]) -> None:
    (clips, labels), (test, answers) = map(clips_of, (demo.TRAIN_SUBJECTS, demo.TEST_SUBJECTS))
    skeljax.fit(
        [clip.joints for clip in clips + test],
        labels + answers,
        "ntu25",
        workdir,
        is_test=[False] * len(clips) + [True] * len(test),
        config="configs/tefv.py:demo",
        settings=settings,
    )


def check_training(workdir: Path) -> Iterator[tuple[str, bool]]:
    """Both starts are processes of their own, which free the devices when they end."""
    command = [sys.executable, __file__, f"--train={workdir}", *sys.argv[1:]]
    often = os.environ | {"SKELJAX_CHECKPOINT_SECONDS": "0"}
    with subprocess.Popen(command, env=often, stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and not any(workdir.glob("gcn/checkpoints/[1-9]*")):
            time.sleep(0.02)
        first.kill()
    second = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if second.returncode:
        sys.exit(second.stderr)
    resumed = re.search(r"resuming at step ([1-9][\d,]*)", second.stderr)
    yield f"After a kill, it resumed at step {resumed[1] if resumed else 0}", bool(resumed)
    results = json.loads((workdir / "results.json").read_text())
    accuracy, where = results["fused"]["top1"], f"{results['devices']} in {results['precision']}"
    yield f"Trained on {where}, it scores {accuracy:.1%}", accuracy >= LEAST_ACCURACY


def check_uses(workdir: Path) -> Iterator[tuple[str, bool]]:
    import onnxruntime

    from skeljax.interchange import onnx_file

    model, (clips, labels) = skeljax.load(workdir), clips_of(demo.TEST_SUBJECTS)
    together = model.probabilities(clips)
    accuracy = np.mean(np.array(model.classes)[together.argmax(1)] == labels)
    stored = json.loads((workdir / "results.json").read_text())["fused"]["top1"]
    yield f"Prediction scores {accuracy:.1%}", abs(accuracy - stored) < 1e-6
    gap = abs(model.predict(clips[-1]).probabilities - together[-1]).max()
    yield f"A clip alone differs from itself in a batch by {gap:.1e}", gap <= TOLERANCE
    onnx_file.export(model, workdir / "model.onnx")
    session = onnxruntime.InferenceSession(workdir / "model.onnx")
    gap = abs(session.run(None, onnx_file.feed(model.shape, clips[::8]))[0] - together[::8]).max()
    yield f"The export, run on the CPU, differs by {gap:.1e}", gap <= TOLERANCE


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("--train", type=Path, help=argparse.SUPPRESS)
    arguments, others = options.parse_known_args()
    settings = [re.fullmatch(r"--config\.(.+?)=(.*)", word) for word in others]
    if not all(settings):
        options.error("it takes only --config.KEY=VALUE")
    if arguments.train:
        train(arguments.train, dict(each.groups() for each in settings))
        return
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        workdir = Path(folder, "work")
        for finding, good in itertools.chain(check_training(workdir), check_uses(workdir)):
            print(f"{'ok' if good else 'FAILED'}: {finding}.", flush=True)
            passed &= bool(good)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
