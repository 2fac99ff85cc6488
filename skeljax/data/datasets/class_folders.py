"""Finds a user's clips in folders that are named after their classes."""

import collections
import re
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from skeljax.data import video
from skeljax.data.datasets.labelled import SIDES, Labelled, without_lone_subject
from skeljax.data.groups import COPY_MARK
from skeljax.data.readers import formats, frame_folders
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError
from skeljax.settings import Reading

_NOT_POSES = re.compile(r".*\.(jpe?g|png|gif|md|ini|py|ipynb)", re.IGNORECASE)
# Files of these kinds that are in no class's folder have been misplaced. Others may be anything.
_SURELY_POSES = (".npy", ".csv", ".tsv", ".skeleton", ".mat")
_TRIED = 5  # files of one ending that say whether their folder holds frames


def find(
    source: Path, files: list[SourceFile], reading: Reading
) -> tuple[list[Labelled], dict[str, str]]:
    """The clips in [SIDE/]CLASS/[SUBJECT/]CLIP, and why other files are left out."""
    tops = {file.name.split("/")[0].lower() for file in files if "/" in file.name}
    sided = "train" in map(SIDES.get, tops) or (bool(tops) and tops <= SIDES.keys())
    names = [PurePosixPath(file.name) for file in files if not _NOT_POSES.fullmatch(file.name)]
    found, ignored = _clips_among(source, [*filterfalse(video.is_video, names)], 1 + sided, reading)
    videos = [*filter(video.is_video, names)]
    twins = video.beside_poses([*map(str, videos)], [*map(str, found)])
    for name in videos:
        if str(name) in twins:
            ignored[str(name)] = "a video whose poses are there too"
        elif len(name.parts) <= 1 + sided or (sided and name.parts[0].lower() not in SIDES):
            ignored[str(name)] = "a video that is in no class's folder"
        else:
            found.append(name)
    clips = []
    for name in found:
        side = SIDES.get(name.parts[0].lower(), "") if sided else ""
        folders = name.parts[sided:-1]
        if not folders or (sided and not side):
            place = "train/CLASS/ or test/CLASS/" if sided else "a folder named after its class"
            raise UserError(f"{source / name}: is not in {place}. Move it there.")
        inner = folders[1:]
        if reading.keep_copies_together:
            inner = tuple(folder for folder in inner if not COPY_MARK.fullmatch(folder))
        subject = inner[0] if inner else ""
        clips.append(Labelled(source / name, str(name), folders[0], side, subject))
    if not clips:
        example = f" ({min(ignored)} is {ignored[min(ignored)]})" if ignored else ""
        raise UserError(
            f"{source}: holds no clip{example}. It needs a folder for each class, with a video, a "
            "pose file or a folder of frames for each clip."
        )
    return without_lone_subject(clips), ignored


def _clips_among(
    source: Path, names: list[PurePosixPath], depth: int, reading: Reading
) -> tuple[list[PurePosixPath], dict[str, str]]:
    """The files and the folders of frames that are clips. A class's folder is `depth` deep."""
    of_frames: set[PurePosixPath] = set()
    tried: collections.Counter[tuple[PurePosixPath, str]] = collections.Counter()
    for name in names:
        tried[name.parent, name.suffix] += 1
        is_open = len(name.parts) > depth + 1 and tried[name.parent, name.suffix] <= _TRIED
        if is_open and name.parent not in of_frames and frame_folders.is_frame(source / name):
            of_frames.add(name.parent)
    frames = {
        PurePosixPath(path.relative_to(source))
        for folder in of_frames
        for path in frame_folders.frame_files(source / folder)
    }
    # Ultralytics writes RUN/labels/.
    clips = [f.parent if f.name == "labels" and len(f.parts) > depth + 1 else f for f in of_frames]
    ignored, read = {}, set()
    ranks = {ending: rank for rank, ending in enumerate((*formats.ENDINGS, *formats.UNREAD))}
    for name in sorted(names, key=lambda name: ranks.get(name.suffix.lower(), len(ranks))):
        ending, is_outer = name.suffix.lower(), len(name.parts) <= depth
        if name in frames or (is_outer and ending == ".json"):
            continue
        if (
            ending not in ranks
            or (is_outer and ending not in _SURELY_POSES)
            or (ending == ".txt" and not formats.is_poses(source / name, reading))
        ):
            ignored[str(name)] = "not in a format of poses that can be read"
        elif _stem(name) in read and ending not in (*_SURELY_POSES, ".json"):
            ignored[str(name)] = "there in another format too"
        else:  # Poses in a format that is not read are refused later.
            clips.append(name)
            read.add(_stem(name))
    return sorted(clips), ignored


def _stem(name: PurePosixPath) -> str:
    """SLEAP exports a.slp as a.analysis.h5, and DeepLabCut keeps a_meta.pkl beside a.h5."""
    return re.sub(r"(\.analysis|_meta|_full)$", "", str(name.with_suffix("")))
