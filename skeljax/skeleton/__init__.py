"""Skeleton layouts. A layout is data: a JSON object from each joint's name to its parent's."""

import dataclasses
import functools
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from skeljax.errors import UserError
from skeljax.skeleton.sides import twins_of

MAX_JOINTS = 256
_LAYOUTS = Path(__file__).with_name("layouts")


def joint_key(name: str) -> str:
    """The spelling in which names are compared: `Left Wrist` and `leftWrist` are `left_wrist`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """A tree of named joints. The root is its own parent, and is the skeleton's centre."""

    name: str = dataclasses.field(compare=False)
    joints: tuple[str, ...]
    parents: tuple[int, ...]
    # It is stored with a model. One without it knew only the sides that are words of their own.
    twins: tuple[int, ...] = dataclasses.field(default=(), compare=False)

    def __post_init__(self) -> None:
        if not self.twins:
            object.__setattr__(self, "twins", twins_of(self.joints, within_words=False))

    @classmethod
    def from_tree(cls, name: str, tree: Mapping[str, str | None]) -> "Skeleton":
        """Builds a skeleton from {joint: parent} in the data's joint order; the root has None."""
        joints = tuple(joint_key(joint) for joint in tree)
        if not all(joints):
            raise UserError(f"{name}: each joint's name needs a letter or a digit.")
        if not 2 <= len(joints) <= MAX_JOINTS:
            raise UserError(f"{name}: a skeleton has 2 to {MAX_JOINTS} joints, not {len(joints)}.")
        parents = []
        for key, (joint, parent) in zip(joints, tree.items(), strict=True):
            if joints.count(key) > 1:
                raise UserError(f"{name}: the joint {joint!r} is listed twice.")
            parent_key = joint_key(str(parent or joint))
            if parent_key not in joints:
                raise UserError(f"{name}: {parent!r}, the parent of {joint!r}, is not a joint.")
            parents.append(joints.index(parent_key))
        ancestors = parents
        for _ in joints:
            ancestors = [parents[joint] for joint in ancestors]
        if len(set(ancestors)) != 1:
            raise UserError(
                f"{name}: the joints must form one tree, with null as the parent of its one root."
            )
        return cls(name, joints, tuple(parents), twins_of(joints))

    @classmethod
    def from_edges(
        cls, name: str, joints: Sequence[str], edges: Iterable[Sequence[int]]
    ) -> "Skeleton | None":
        """A tree within a graph, from its best connected joint. None if there are no edges."""
        near: list[list[int]] = [[] for _ in joints]
        for first, second in edges:
            near[first].append(second)
            near[second].append(first)
        if not any(near):
            return None
        root = max(range(len(joints)), key=lambda joint: len(near[joint]))
        parents, reached = {root: root}, [root]
        for joint in reached:
            reached += [other for other in near[joint] if other not in parents]
            parents = dict.fromkeys(near[joint], joint) | parents
        tree = {joint: joints[parents.get(place, root)] for place, joint in enumerate(joints)}
        return cls.from_tree(name, tree)

    def __len__(self) -> int:
        return len(self.joints)

    @property
    def tree(self) -> dict[str, str | None]:
        """The layout as it is written in a file."""
        return {
            joint: None if parent == index else self.joints[parent]
            for index, (joint, parent) in enumerate(zip(self.joints, self.parents, strict=True))
        }

    @property
    def centre(self) -> int:
        return next(joint for joint, parent in enumerate(self.parents) if joint == parent)

    @property
    def edges(self) -> tuple[tuple[int, int], ...]:
        """The (joint, parent) pairs."""
        return tuple(
            (joint, parent) for joint, parent in enumerate(self.parents) if joint != parent
        )

    @property
    def mirror(self) -> tuple[int, ...]:
        """For each joint, its twin on the other side of the body, or itself."""
        return self.twins

    def only(self, joints: Collection[str]) -> "Skeleton":
        """The tree of some joints, each joined to its nearest ancestor among them."""
        if len(joints) == len(self):
            return self
        parents = self.tree
        tree: dict[str, str | None] = {}
        depth = {}
        for joint in filter(joints.__contains__, self.joints):
            parent, depth[joint] = parents[joint], 0
            while parent is not None and parent not in joints:
                parent, depth[joint] = parents[parent], depth[joint] + 1
            tree[joint] = parent
        # Without the root there are several trees. They hang from the top that was nearest to it.
        tops = sorted((joint for joint in tree if tree[joint] is None), key=depth.__getitem__)
        tree.update((top, tops[0]) for top in tops[1:])
        return Skeleton.from_tree(f"part of {self.name}", tree)

    def rooted_at(self, root: int) -> "Skeleton":
        """The same edges, with bones that point away from another joint."""
        parents = list(self.parents)
        previous = joint = root
        while True:
            parents[joint] = previous
            if self.parents[joint] == joint:
                return dataclasses.replace(self, parents=tuple(parents))
            previous, joint = joint, self.parents[joint]


@functools.cache
def builtin_skeletons() -> dict[str, Skeleton]:
    return {path.stem: _read(path, path.stem) for path in sorted(_LAYOUTS.glob("*.json"))}


def load_skeleton(name_or_path: str | Path) -> Skeleton:
    """A built-in layout by name, or any other from its JSON file."""
    if skeleton := builtin_skeletons().get(str(name_or_path).lower()):
        return skeleton
    if not Path(name_or_path).is_file():
        raise UserError(
            f"{name_or_path}: no such skeleton. Name one of {', '.join(builtin_skeletons())}, or "
            'a JSON file that gives each joint its parent: {"neck": null, "head": "neck", ...}.'
        )
    return _read(Path(name_or_path), str(name_or_path))


def _read(path: Path, name: str) -> Skeleton:
    try:
        # Pairs rather than a dict, which would swallow a joint that is listed twice.
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid JSON ({error}).") from error
    if not isinstance(pairs, tuple) or len(dict(pairs)) != len(pairs):
        raise UserError(f"{path}: expected one JSON object that names each joint once.")
    return dataclasses.replace(Skeleton.from_tree(name, dict(pairs)), name=path.stem)
