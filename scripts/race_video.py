"""Times `skeljax pose` against a plain loop over MediaPipe, in turns and on the same videos.

python scripts/race_video.py FOLDER --pose-model=pose_landmarker_full.task --every=4

Each side is a whole process, from its start to its saved poses. Ours starts with an empty cache,
and then runs again with the full one.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# As MediaPipe's guide has it: the video mode with its defaults, and a landmarker for each video.
PLAIN_LOOP = """
import sys
sys.modules["tensorflow.tools.docs"] = None  # It must not pay for importing our TensorFlow.
import av, mediapipe as mp, numpy as np
from mediapipe.tasks.python import BaseOptions, vision

weights, output, *paths = sys.argv[1:]
options = vision.PoseLandmarkerOptions(BaseOptions(weights), vision.RunningMode.VIDEO)
for number, path in enumerate(paths):
    poses = []
    with av.open(path) as video, vision.PoseLandmarker.create_from_options(options) as landmarker:
        fps = video.streams.video[0].guessed_rate
        for count, frame in enumerate(video.decode(video=0)):
            image = mp.Image(mp.ImageFormat.SRGB, frame.to_ndarray(format="rgb24"))
            found = landmarker.detect_for_video(image, int(1000 * count / float(fps)))
            poses += [[(j.x, j.y, j.visibility) for j in pose] for pose in found.pose_landmarks]
    np.save(f"{output}/{number}.npy", poses)
"""


def seconds(*arguments: object, cache: Path) -> float:
    start, environment = time.perf_counter(), os.environ | {"TFDS_DATA_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def one_round(paths: list[Path], weights: Path) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "videos").mkdir()
        for number, path in enumerate(paths):
            (folder / "videos" / f"{number}{path.suffix}").symlink_to(path.absolute())
        plain = seconds("-c", PLAIN_LOOP, weights, folder, *paths, cache=folder)
        ours = "-m", "skeljax.pose", folder / "videos", f"--output={folder}/poses"
        first, second = (seconds(*ours, f"--pose-model={weights}", cache=folder) for _ in "12")
    return plain, first, second


def main() -> None:
    from skeljax.data.video import is_video

    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--pose-model", type=Path, required=True)
    options.add_argument("--every", type=int, default=1, help="take only every Nth video")
    options.add_argument("--rounds", type=int, default=3)
    arguments = options.parse_args()
    paths = sorted(filter(is_video, arguments.folder.rglob("*")))[:: arguments.every]
    print(f"{len(paths)} videos on {len(os.sched_getaffinity(0))} cores")
    ratios = []
    for _ in range(arguments.rounds):
        plain, first, second = one_round(paths, arguments.pose_model)
        ratios.append(plain / first)
        print(f"plain loop {plain:.1f} s, skeljax {first:.1f} s, and again {second:.1f} s")
    print(f"skeljax is {statistics.median(ratios):.2f} times as fast")


if __name__ == "__main__":
    main()
