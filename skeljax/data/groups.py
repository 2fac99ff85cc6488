"""Which of a user's clips must stay on one side of a split: those of one person, and copies."""

import collections
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np

from skeljax.data.catalogue import Index
from skeljax.skeleton import joint_key

PEOPLE = (
    "subject", "subj", "sub", "participant", "performer", "actor", "person", "patient", "user",
    "volunteer", "signer", "player", "athlete", "dancer", "student", "child", "infant", "worker",
    "animal", "mouse", "rat", "dog", "horse", "cow", "monkey",
)  # fmt: skip
_MARK = (
    r"(?:[hvxy]|lr)?flip(?:ped|lr)?|mirror(?:ed)?|aug(?:ment(?:ed|ation)?)?|copy|dup(?:licate)?"
    r"|rot(?:ated?)?|nois[ey]|jitter(?:ed)?|scaled?|shift(?:ed)?|zoom(?:ed)?|crop(?:ped)?"
    r"|reversed|orig(?:inal)?|filtered|smoothed|interpolated|cleaned|normali[sz]ed"
)
COPY_MARK = re.compile(rf"({_MARK})s?\d*", re.IGNORECASE)
_PERSON_IN_NAME = (
    re.compile(rf"(?<![a-z])(?:{'|'.join(PEOPLE)})_?(?:id_?)?0*(\d+)"),
    re.compile(r"(?<![a-z])p0*(\d+)"),
    re.compile(r"(?<![a-z])s0*(\d+)"),
)


def connected(*columns: Sequence[str] | np.ndarray) -> np.ndarray:
    """One name for clips that are linked by an equal value in any column, where "" is no value.

    The name is a value of the first column if they have one. A clip that stands alone has "".
    """
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet(range(len(columns[0])))
    for column in columns:
        first: dict[str, int] = {}
        for clip, value in enumerate(column):
            if value:
                linked.merge(first.setdefault(value, clip), clip)
    names = np.full(len(linked), "", object)
    for clips in linked.subsets():
        own = [columns[0][clip] for clip in clips if columns[0][clip]]
        names[list(clips)] = min(own, default=f"copies of {min(clips)}" if len(clips) > 1 else "")
    return names.astype(str)


def twins(index: Index) -> np.ndarray:
    """A value that identical clips share. Clips of nobody are alike without being copies."""
    return np.where(index.bodies > 0, index.digests, "")


def overlapping(clips: Iterable[np.ndarray]) -> np.ndarray:
    """A name for arrays [T, ...] that are linked by a shared pair of consecutive frames, or "".

    The two frames must differ and show somebody, since clips may well share padding or a rest pose.
    """
    from scipy.sparse import coo_array, csgraph

    pairs = []
    for clip in clips:
        rows = np.nan_to_num(clip.reshape(len(clip), -1) if clip.size else np.zeros((1, 1)))
        frames = np.array([hash(row.tobytes()) for row in rows])
        shown = rows.min(1) < rows.max(1)
        moves = (frames[1:] != frames[:-1]) & shown[1:] & shown[:-1]
        pairs.append((3 * frames[1:] + frames[:-1])[moves])
    owner = np.repeat(np.arange(len(pairs)), list(map(len, pairs)))
    _, first, same = np.unique(np.concatenate(pairs), return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(owner)), (owner, owner[first][same])), (len(pairs),) * 2)
    group = csgraph.connected_components(links, directed=False)[1]
    return np.where(np.bincount(group)[group] > 1, np.char.add("recording ", group.astype(str)), "")


def people_in_names(index: Index) -> np.ndarray:
    """The people in names such as subject3_wave or a1_s3_t2, or "" for every clip.

    They count only if every name has one, and every class has several.
    """
    names = [joint_key(name) for name in index.ids.tolist()]
    for pattern in _PERSON_IN_NAME:
        people = np.array([found[1] if (found := pattern.search(name)) else "" for name in names])
        pairs = set(zip(index.labels.tolist(), people.tolist(), strict=True))
        if all(people) and min(collections.Counter(label for label, _ in pairs).values()) > 1:
            return people
    return np.full(len(names), "")


def originals(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """A value that a file shares with its copies, such as c1.csv, c1_flip.csv and aug/c1.npy.

    A mirrored copy may be in another class, so the folders of classes are not compared.
    """
    known = set(map(joint_key, classes))
    class_words = {word for name in known for word in name.split("_")}

    def is_mark(word: str) -> bool:
        mark = COPY_MARK.fullmatch(word)
        return mark is not None and mark[1] not in class_words

    paths = [PurePosixPath(name) for name in names]
    paths = [path.with_suffix("") if path.suffix[1:].isalpha() else path for path in paths]
    stems = [re.sub(rf"(?<=\d)(?={_MARK})", "_", joint_key(path.name)) for path in paths]
    unmarked = set(stems)
    keys, copied = [], set()
    for path, stem in zip(paths, stems, strict=True):
        folders = [name for name in map(joint_key, path.parts[:-1]) if name not in known]
        words = stem.split("_")
        rest = "_".join(word for word in words if not is_mark(word))
        if rest != stem and rest not in unmarked:
            # The last number counts the copies in c1_aug_2, but the clips in wave_flip_2.
            before = "_".join(words[: [*map(is_mark, words)].index(True)])
            rest = before if before in unmarked or re.search(r"\d", before) else rest
        keys.append("/".join([*(name for name in folders if not is_mark(name)), rest]))
        if rest and (rest != stem or any(map(is_mark, folders))):
            copied.add(keys[-1])
    return [key if key in copied else f"/{path}" for key, path in zip(keys, paths, strict=True)]
