"""The validation table behind configs/best.py: what each candidate scores, adds and costs.

    python scripts/choose_best.py --data=DIR [--seeds=0,1,2] [--streams=...] DATASET ...

DIR has a folder for each dataset, named after it. No test clip is read. Each candidate is the
default recipe with another backbone or stream. The same command again resumes.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from skeljax.core import files, tables
from skeljax.core.scores import Scores, fuse
from skeljax.recipes.config import load_config
from skeljax.recipes.planning import plan
from skeljax.runtime import caches
from skeljax.study import integers

CANDIDATES = (
    "efficientgcn_b0:joint,stgcnpp:joint,stgcnpp:bone,ctrgcn:joint,ctrgcn:bone,dgstgcn:joint"
)
Pair = dict[str, Scores]  # of the runs gcn and tefv


def candidate(dataset: str, source: Path, stream: str, seed: int, runs: Path) -> tuple[Pair, float]:
    """Its validation scores, and the processor's seconds that its last unfinished start took."""
    workdir, start = runs / f"{dataset}_{stream.replace(':', '_')}_seed{seed}", time.process_time()
    settings = {"streams": stream, "seed": seed, "validation": True, "validate_every": 1000}
    trainer = plan(load_config(f"configs/tefv.py:{dataset}", settings), workdir, source)
    trainer.train()
    if not (timing := workdir / "seconds.json").exists():
        files.write_json(timing, time.process_time() - start)
    return trainer.workdir.stored_scores(), files.read_json(timing)


def top1(by_seed: list[Scores]) -> str:
    values = [100 * each.right.mean() for each in by_seed]
    return f"{np.mean(values):.1f}" + (f" ± {np.std(values, ddof=1):.1f}" if values[1:] else "")


def fused(*pairs: Pair) -> Scores:
    return fuse({f"{i}{run}": each for i, pair in enumerate(pairs) for run, each in pair.items()})


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("datasets", nargs="+", metavar="DATASET")
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--seeds", type=integers, default=[0])
    options.add_argument("--streams", default=CANDIDATES, help="as in the setting streams")
    options.add_argument("--runs", type=Path, default=Path("runs/choose_best"))
    arguments = options.parse_args()
    caches.cache_compilations()
    for dataset in arguments.datasets:
        lines = [["", "GCN", "Fisher", "both", "with the first", "with all above", "seconds"]]
        above: list[tuple[Pair, ...]] = []
        for stream in arguments.streams.split(","):
            found = (
                candidate(dataset, arguments.data / dataset, stream, seed, arguments.runs)
                for seed in arguments.seeds
            )
            pairs, seconds = zip(*found, strict=True)
            above.append(pairs)
            columns = [[pair[run] for pair in pairs] for run in ("gcn", "tefv")]
            columns += [[*map(fused, *rows)] for rows in ([pairs], [above[0], pairs], above)]
            lines.append([stream, *map(top1, columns), f"{np.mean(seconds):.0f}"])
        print(f"\n{dataset}, {len(pairs[0]['gcn'].ids)} validation clips\n{tables.aligned(lines)}")


if __name__ == "__main__":
    main()
