"""The full accuracy runs, each beside the figure that it must reach. They take a few hours.

    python scripts/accuracy.py --data=DIR [CHECK ...]

DIR has a folder for each dataset, named after it: utd_mhad, nw_ucla, penn_action and any others.
Finished runs are only reported.
"""

import argparse
import json
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import sem

from skeljax.core.clip import Clip
from skeljax.data.arrays import clips_from_batch
from skeljax.data.dataset import Dataset
from skeljax.data.store import open_dataset
from skeljax.presets import PRESETS
from skeljax.settings import Reading
from skeljax.storage.workdir import load_scores

Finding = tuple[str, float, float]  # what, its value, and the least that it may be


class Checks:
    """Each method that is named in CHECKS gives some findings."""

    def __init__(self, data: Path, runs: Path):
        self.data, self.runs = data, runs

    def train(self, name: str, config: str, *flags: str) -> dict[str, float]:
        """Top-1 of each run, and of their fusion."""
        workdir = self.runs / name
        command = ["skeljax.train", f"--config=configs/{config}", f"--workdir={workdir}", *flags]
        subprocess.run([sys.executable, "-m", *command], check=True)
        results = json.loads((workdir / "results.json").read_bytes())
        return {k: v["top1"] for k, v in (results["runs"] | {"fused": results["fused"]}).items()}

    def built_in(self, config: str, dataset: str) -> dict[str, float]:
        return self.train(f"{config}_{dataset}", f"{config}.py:{dataset}", *self.source(dataset))

    def source(self, dataset: str) -> list[str]:
        return [] if dataset == "demo" else [f"--source={self.data / dataset}"]

    def clips(self, name: str) -> tuple[Dataset, list[Clip]]:
        dataset = open_dataset(name, self.data / name, Reading())
        (batch,) = dataset.fetch([np.arange(len(dataset.ids))])
        return dataset, clips_from_batch(batch, dataset.shape.skeleton)

    def class_folders(
        self, name: str, unit: float, suffix: str, training_clips: int = 0
    ) -> list[str]:
        """UTD-MHAD as a user would have it. Gives the flags that read it."""
        (dataset, clips), folder = self.clips("utd_mhad"), self.runs / "sources" / name
        train = dataset.train
        if training_clips:  # every class in turn, in a random order within it
            train = np.random.default_rng(0).permutation(train)
            turn = [
                np.sum(dataset.labels[train[:i]] == dataset.labels[p]) for i, p in enumerate(train)
            ]
            train = train[np.argsort(turn, kind="stable")[:training_clips]]
        header = ",".join(f"{j}_{axis}" for j in dataset.shape.skeleton.joints for axis in "xyz")
        for side, positions in (("train", train), ("test", dataset.test)):
            for position in positions:
                label = dataset.classes[dataset.labels[position]].replace("/", " ")
                path = folder / side / label / f"{dataset.ids[position]}{suffix}"
                path.parent.mkdir(parents=True, exist_ok=True)
                joints = unit * clips[position].joints[0]
                if suffix == ".npy":
                    np.save(path, joints)
                else:
                    np.savetxt(
                        path,
                        joints.reshape(len(joints), -1),
                        "%.3f",
                        ",",
                        header=header,
                        comments="",
                    )
        return [f"--source={folder}"]

    def demo(self) -> Iterator[Finding]:
        yield "demo (generated), fused", self.built_in("tefv", "demo")["fused"], 0.9

    def utd_mhad(self) -> Iterator[Finding]:
        top1 = self.built_in("tefv", "utd_mhad")
        yield "UTD-MHAD, fused", top1["fused"], 0.965
        yield "UTD-MHAD, TEFV", top1["tefv"], 0.955

    def nw_ucla(self) -> Iterator[Finding]:
        yield "NW-UCLA, fused", self.built_in("tefv", "nw_ucla")["fused"], 0.92

    def penn_action(self) -> Iterator[Finding]:
        yield "Penn Action, fused", self.built_in("tefv", "penn_action")["fused"], 0.98

    def fisher_gain(self) -> Iterator[Finding]:
        """The Fisher head against its backbone's classifier, on the same clips, in three seeds."""
        means, variances = [], []
        for dataset in ("utd_mhad", "nw_ucla", "penn_action"):
            by_seed = []
            for seed in range(3):
                name = f"tefv_{dataset}" + f"_seed{seed}" * bool(seed)
                self.train(
                    name, f"tefv.py:{dataset}", *self.source(dataset), f"--config.seed={seed}"
                )
                gcn, tefv = (load_scores(self.runs / name / run).right for run in ("gcn", "tefv"))
                by_seed.append(1.0 * tefv - gcn)
            gains = np.array(by_seed)
            means.append(gains.mean())
            variances.append(sum(sem(gains.mean(axis)) ** 2 for axis in (0, 1)))  # clips and seeds
        reach = 1.96 * np.sqrt(np.sum(variances)) / len(means)
        yield f"the Fisher head's gain (± {reach:.1%} at 95 %)", float(np.mean(means)), 0.01

    def connectivity(self) -> Iterator[Finding]:
        yield "UTD-MHAD, four streams", self.built_in("connectivity", "utd_mhad")["fused"], 0.96

    def every_config(self) -> Iterator[Finding]:
        """One epoch of each paper's recipes on each dataset that is at hand."""
        for dataset in (name for name in PRESETS if name == "demo" or (self.data / name).is_dir()):
            for config in ("tefv", "stgcn", "connectivity"):
                flags = [*self.source(dataset), "--config.schedule.epochs=1"]
                top1 = self.train(f"brief/{config}_{dataset}", f"{config}.py:{dataset}", *flags)
                yield f"one epoch of {config}.py:{dataset}", top1["fused"], 0

    def folders(self) -> Iterator[Finding]:
        least = self.built_in("tefv", "utd_mhad")["fused"] - 0.015
        for name, unit, suffix in (("npy_metres", 1, ".npy"), ("csv_millimetres", 1000, ".csv")):
            top1 = self.train(name, "tefv.py:custom", *self.class_folders(name, unit, suffix))
            yield f"UTD-MHAD as {name}", top1["fused"], least

    def pickled(self) -> Iterator[Finding]:
        dataset, clips = self.clips("penn_action")
        annotations = [
            {"frame_dir": name, "label": label, "total_frames": len(clip), "keypoint": clip.joints}
            | {"keypoint_score": clip.confidence}
            for name, label, clip in zip(
                dataset.ids.tolist(), dataset.labels.tolist(), clips, strict=True
            )
        ]
        split = {
            "train": dataset.ids[dataset.train].tolist(),
            "val": dataset.ids[dataset.test].tolist(),
        }
        path = self.runs / "sources" / "penn_action.pkl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps({"split": split, "annotations": annotations}))
        top1 = self.train("pyskl_pickle", "tefv.py:custom", f"--source={path}")
        least = self.built_in("tefv", "penn_action")["fused"] - 0.015
        yield "Penn Action as a pyskl pickle", top1["fused"], least

    def few_clips(self) -> Iterator[Finding]:
        source = self.class_folders("hundred", 1, ".npy", training_clips=100)
        yield (
            "100 clips, from scratch",
            self.train("hundred", "tefv.py:custom", *source)["fused"],
            0.5,
        )
        self.built_in("tefv", "nw_ucla")
        origin = f"--config.start_from={self.runs / 'tefv_nw_ucla'}"
        top1 = self.train("hundred_tuned", "tefv.py:custom", *source, origin)
        yield "100 clips, fine-tuned from NW-UCLA", top1["fused"], 0.5
        top1 = self.train("hundred_frozen", "transfer.py:custom", *source, origin)
        yield "100 clips, on NW-UCLA's frozen network", top1["fused"], 0.5

    def agreement(self) -> Iterator[Finding]:
        """`evaluate`, `predict`, the Python API and ONNX, on every test clip of UTD-MHAD."""
        import onnxruntime

        import skeljax

        def command(*words: object) -> str:
            return subprocess.check_output(
                [sys.executable, "-m", "skeljax", *map(str, words)], text=True
            )

        dataset, clips = self.clips("utd_mhad")
        folder = Path(self.class_folders("npy_metres", 1, ".npy")[0].removeprefix("--source="))
        paths = {path.stem: path for path in folder.rglob("*.npy")}
        for config in ("tefv", "connectivity"):
            self.built_in(config, "utd_mhad")
            workdir = self.runs / f"{config}_utd_mhad"
            trained = load_scores(workdir)
            command("evaluate", f"--workdir={workdir}")
            scores, model = load_scores(workdir), skeljax.load(workdir)
            test = [clips[dataset.ids.tolist().index(name)] for name in scores.ids]
            lines = command("predict", f"--model={workdir}", "--json", *map(paths.get, scores.ids))
            tops = [json.loads(line)["top5"] for line in lines.splitlines()]
            printed = [[top.get(name, np.nan) for name in scores.classes] for top in tops]
            (workdir / "model.onnx").unlink(missing_ok=True)
            command("export", f"--model={workdir}", f"--output={workdir / 'model.onnx'}")
            batch = model.shape.batch(test)
            session = onnxruntime.InferenceSession(workdir / "model.onnx")
            others = {
                "train": trained.probabilities,
                "predict": np.array(printed),
                "Python": np.array([model.predict(clip.joints).probabilities for clip in test]),
                "ONNX": session.run(None, {"joints": batch.joints, "length": batch.length})[0],
            }
            for name, probabilities in others.items():
                errors = np.nanmax(np.abs(probabilities - scores.probabilities), axis=1)
                what = f"{config}: {name} within 1e-4 of evaluate (at most {errors.max():.0e})"
                yield what, float(np.mean(errors <= 1e-4)), 1


CHECKS = (
    *("demo", "utd_mhad", "nw_ucla", "penn_action", "fisher_gain", "connectivity"),
    *("every_config", "folders", "pickled", "few_clips", "agreement"),
)


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--runs", type=Path, default=Path("runs"))
    options.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    arguments = options.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        options.error(f"there is no check {unknown.pop()}")
    checks, lines = Checks(arguments.data, arguments.runs), []
    for name in arguments.checks or CHECKS:
        start = time.monotonic()
        for what, value, least in getattr(checks, name)():
            verdict = "ok" if value >= least else "MISSED"
            seconds = time.monotonic() - start
            lines.append(f"{verdict:7}{value:7.1%} (least {least:.1%}) {what}, {seconds:.0f} s")
            start = time.monotonic()
    print("", *lines, sep="\n")
    sys.exit(any(line.startswith("MISSED") for line in lines))


if __name__ == "__main__":
    main()
