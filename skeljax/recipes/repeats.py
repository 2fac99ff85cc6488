"""A recipe repeated over seeds and folds: the mean and spread, and the folds' pooled scores."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skeljax.core import files, tables
from skeljax.core.scores import pool
from skeljax.recipes.config import Config
from skeljax.recipes.planning import plan
from skeljax.recipes.resolution import resolve
from skeljax.runtime import hosts
from skeljax.settings.recipe import Recipe
from skeljax.storage.workdir import WorkDirectory
from skeljax.training import results
from skeljax.training.segment_results import MEASURES
from skeljax.training.trainer import Trainer


class Repeat(NamedTuple):
    workdir: WorkDirectory
    results: dict[str, Any]


def repeat(
    config: Config,
    root: Path,
    source: Path | None,
    study: Callable[[Recipe], Recipe],
    seeds: Sequence[int] = (),
    folds: Sequence[int] = (),
) -> dict[str, Any]:
    """Trains each seed on each fold, and writes and gives the content of study.json.

    Args:
        config: From `load_config`.
        root: The folder that gets a work directory for each repeat.
        source: The dataset's source.
        study: Turns the config's recipe into that of a study.
        seeds: Without any, the config's.
        folds: Without any, all that the data has, unless the config chooses one.
    """
    asked = resolve(config)
    seeds = seeds or [asked.seed]
    if asked.dataset == "custom" and len(folds) > 1 and not asked.folds:
        # Without the setting, each fold would be a random split, and those overlap.
        begun = hosts.by_leader(WorkDirectory(root / f"fold{max(folds)}_seed{seeds[0]}").begun)
        if not begun or begun.recipe.folds:
            hosts.say(f"The clips are divided into {max(folds)} folds, as by the setting folds.")
            config = config.with_overrides({"folds": str(max(folds))})
    has_folds = asked.dataset == "sbu" or bool(config.values["folds"])

    def trainer(seed: int, fold: int) -> Trainer:
        name = f"fold{fold}_seed{seed}" if has_folds or fold != 1 else f"seed{seed}"
        return plan(config.with_overrides({"seed": seed, "fold": fold}), root / name, source, study)

    if not folds and has_folds and "fold" not in config.file | config.overrides:
        folds = range(1, trainer(seeds[0], 1).dataset.folds + 1)
    repeats: dict[int, list[Repeat]] = {seed: [] for seed in seeds}
    for seed in seeds:
        for fold in folds or [asked.fold]:
            job = trainer(seed, fold)
            repeats[seed].append(Repeat(job.workdir, job.train()))
    return hosts.by_leader(_summarise, root, repeats)


def _summarise(root: Path, by_seed: Mapping[int, Sequence[Repeat]]) -> dict[str, Any]:
    repeats = [each for folds in by_seed.values() for each in folds]
    first = repeats[0].results
    notes = [n for n in first["notes"] if all(n in each.results["notes"] for each in repeats)]
    pooled = {
        f"seed{seed}": _pooled(root / f"pooled_seed{seed}", folds)
        for seed, folds in by_seed.items()
        if len(folds) > 1 and "segments" not in first
    }
    if not all(pooled.values()):
        notes.append("These folds score some of the same clips, so they are not pooled.")
        pooled = {}
    summary = {
        "dataset": first["dataset"],
        "split": first["split"],
        "notes": notes,
        "repeats": [each.workdir.path.name for each in repeats],
        "rows": spread([each.results for each in repeats]),
        "pooled": pooled,
    }
    files.write_json(root / "study.json", summary)
    return summary


def _pooled(folder: Path, folds: Sequence[Repeat]) -> dict[str, Any]:
    """The metrics of each run and fusion over all the folds' clips, whose scores it stores."""
    recipe, rows = folds[0].workdir.record().recipe, {}
    scores = [results.with_fusions(recipe, fold.workdir.stored_scores()) for fold in folds]
    for name in scores[0]:
        if together := pool([each[name] for each in scores]):
            together.save(folder / f"{name}.npz")
            rows[name] = {"clips": len(together.ids), **together.metrics()}
    return rows


def spread(repeats: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Top-1 of each run and fusion over several results: values, mean and standard deviation.

    For untrimmed recordings there is a row for each score, with `values` in place of `top1`.
    """
    values: dict[str, list[float]] = {}
    if by_frame := "segments" in repeats[0]:
        values = {
            name: [each["segments"][key] for each in repeats] for key, name in MEASURES.items()
        }
    for summary in () if by_frame else repeats:
        for name, row in results.rows(summary).items():
            values.setdefault(name, []).append(row["top1"])
            for subset, top1 in row["subsets"].items():
                values.setdefault(f"{name} ({subset})", []).append(top1)
    return {
        name: {
            "values" if by_frame else "top1": top1,
            "mean": float(np.mean(top1)),
            "deviation": float(np.std(top1, ddof=1)) if len(top1) > 1 else None,
        }
        for name, top1 in values.items()
    }


def table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """What `spread` gives, in per cent."""
    key = "top1" if all("top1" in row for row in rows.values()) else "values"
    lines = [["", "mean top-1" if key == "top1" else "mean", "s.d.", "each repeat"]]
    for name, row in rows.items():
        deviation = "" if row["deviation"] is None else f"± {100 * row['deviation']:.1f}"
        each = " ".join(f"{100 * top1:5.1f}" for top1 in row[key])
        lines.append([name, f"{100 * row['mean']:.1f}", deviation, each])
    return tables.aligned(lines)


def describe(summary: Mapping[str, Any]) -> str:
    """What `study` ends by printing."""
    lines = [
        f"{summary['dataset']}, {summary['split']} split, {len(summary['repeats'])} repeats",
        table(summary["rows"]),
    ]
    for seed, rows in summary["pooled"].items():
        clips = next(iter(rows.values()))["clips"]
        lines += [f"The folds of {seed} pooled, {clips:,} clips:", tables.accuracies(rows)]
    return "\n".join([*lines, *summary["notes"]])
