"""Measures preparation and the tf.data pipeline on a generated tree the size of NTU-60.

    python scripts/check_preparation.py --reference DIR [--clips N] [--scratch DIR]

DIR holds NTU's usable names (ntu120_usable_names.txt.gz) and their lengths, in the same order
(ntu120_frame_counts.txt.gz). The full size needs about 9 GB of scratch space. Linux only.
"""

import argparse
import contextlib
import gzip
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from pathlib import Path

import numpy as np
import psutil

from skeljax.data.datasets.ntu import excluded_clips
from skeljax.data.store import open_dataset
from skeljax.settings import Reading

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from tests import ntu_files  # noqa: E402

FULL_CLIPS = 56_880
MOST_SECONDS, MOST_BYTES, LEAST_RATE = 240, 2e9, 20_000
PREPARE = """
import sys, jax
from skeljax.data.store import open_dataset
from skeljax.settings import Reading
open_dataset("ntu60_xsub", sys.argv[1], Reading())
"""


def ntu60_lengths(reference: Path) -> dict[str, int]:
    """Every name of NTU-60 with its number of frames, which is 0 for the excluded clips."""
    names, lengths = (
        gzip.decompress((reference / f"ntu120_{part}.txt.gz").read_bytes()).decode().split()
        for part in ("usable_names", "frame_counts")
    )
    known = dict(zip(names, map(int, lengths), strict=True)) | dict.fromkeys(excluded_clips(), 0)
    return {name: known[name] for name in sorted(known) if int(name[-3:]) <= 60}


def write_tree(folder: Path, lengths: dict[str, int]) -> dict[str, Path]:
    """Links each name to a file of its length. One in five has a flaw, and a few are empty."""
    rng = np.random.default_rng(0)
    originals = folder.with_name("originals")
    originals.mkdir()
    folder.mkdir()
    links = {}
    for seed, (name, frames) in enumerate(lengths.items()):
        people = ntu_files.people_in(name)
        flaw = str(rng.choice(ntu_files.FLAWS)) if rng.random() < 0.2 else None
        empty = frames == 0 or rng.random() < 0.001
        original = originals / ("empty" if empty else f"{frames} {people} {flaw}")
        if not original.exists():
            original.write_bytes(b"" if empty else ntu_files.clip_file(frames, people, seed, flaw))
        (folder / f"{name}.skeleton").hardlink_to(original)
        links[f"{folder.name}/{name}.skeleton"] = original
    return links


def write_archive(path: Path, links: dict[str, Path]) -> None:
    """Compresses each distinct file once, for which `zipfile` has no call."""
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for original, names in itertools.groupby(sorted(links, key=links.get), links.get):
            content = original.read_bytes()
            packed = zlib.compress(content, wbits=-15)
            for name in names:
                member = zipfile.ZipInfo(name)
                member.compress_type, member.compress_size = zipfile.ZIP_DEFLATED, len(packed)
                member.CRC, member.file_size = zlib.crc32(content), len(content)
                member.header_offset = file.tell()
                file.write(member.FileHeader() + packed)
                archive.filelist.append(member)
        archive.start_dir = file.tell()


def measure_preparation(source: Path) -> tuple[float, int]:
    """Seconds, and the peak of the resident memory of a new process and its workers together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-c", PREPARE, str(source)])
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, "preparation")
    return time.perf_counter() - start, peak


def measure_pipeline(source: Path, batch: int, clips: int = 40_000) -> float:
    """Clips a second, in random order, padded to two bodies of 300 frames."""
    dataset = open_dataset("ntu60_xsub", source, Reading())
    order = np.random.default_rng(0).choice(dataset.train, (20 + clips // batch, batch))
    batches = dataset.fetch(order)
    for _ in itertools.islice(batches, 20):
        pass
    start = time.perf_counter()
    return sum(len(batch.length) for batch in batches) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data = Path(os.environ.get("SKELJAX_TEST_DATA", ROOT.parent / "shared"))
    parser.add_argument("--reference", type=Path, default=data / "reference" / "data")
    parser.add_argument("--clips", type=int, default=FULL_CLIPS)
    parser.add_argument("--scratch", type=Path)
    options = parser.parse_args()
    if not options.reference.is_dir():
        parser.error(f"{options.reference} is not a folder; give --reference")

    known = ntu60_lengths(options.reference)
    names = np.random.default_rng(0).permutation(list(known))[: options.clips].tolist()
    met = []
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        folder, archive, prepared = (Path(scratch, name) for name in ("ntu", "ntu.zip", "tfds"))
        os.environ["TFDS_DATA_DIR"] = str(prepared)
        links = write_tree(folder, {name: known[name] for name in names})
        write_archive(archive, links)
        size = sum(original.stat().st_size for original in links.values())
        print(f"{len(links):,} generated files, {size / 1e9:.1f} GB of text", flush=True)
        for kind, source in [("a folder", folder), ("a zip archive", archive)]:
            shutil.rmtree(prepared, ignore_errors=True)
            seconds, peak = measure_preparation(source)
            met += [seconds <= MOST_SECONDS, peak <= MOST_BYTES]
            print(f"From {kind}: {seconds:.0f} s, {peak / 1e9:.2f} GB at the peak", flush=True)
        for batch in (16, 128):
            rate = measure_pipeline(archive, batch)
            met.append(rate >= LEAST_RATE)
            print(f"Pipeline, batches of {batch}: {rate:,.0f} clips/s", flush=True)
    targets = f"{MOST_SECONDS} s, {MOST_BYTES / 1e9:.0f} GB and {LEAST_RATE:,} clips/s"
    print(f"The targets ({targets}) were {'met' if all(met) else 'MISSED'}.")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
