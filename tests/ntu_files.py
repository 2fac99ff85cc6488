"""Writes generated files in NTU RGB+D's text format, with the flaws that real ones have."""

from pathlib import Path

import numpy as np

FIRST_ID = 72057594037931001  # too large for a float to tell from the next
FLAWS = ("gaps", "ghost", "furniture", "changed id", "nan")
# The unused fields are as long as in real files, so that files are of a realistic size.
_JOINT = "%.7g %.7g %.7g %.7g %.7g %.7g %.7g %.7g %.7g %.7g %.7g 2"


def person(frames, seed=0, motion=0.1):
    """[frames, 25, 3]: an upright cloud of joints that sways."""
    rng = np.random.default_rng(seed)
    pose = rng.uniform(-1, 1, (25, 3)) * [0.2, 0.8, 0.1] + [rng.uniform(-1, 1), 0, 3.5]
    sway = motion * np.sin(np.arange(frames)[:, None, None] / 5 + rng.uniform(0, 6, (25, 3)))
    return (pose + sway * [0.5, 1, 1]).astype(np.float32)


def furniture(frames):
    """[frames, 25, 3]: wide, still, and larger than a person."""
    pose = np.random.default_rng(1).uniform(-1, 1, (25, 3)) * [2, 0.3, 0.5] + [0, -0.5, 4]
    return np.tile(pose.astype(np.float32), (frames, 1, 1))


def text(frames, newline="\r\n"):
    """The bytes of a file. Each frame is a list of (id, [25, 3] joints)."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for body_id, joints in bodies:
            fields = np.hstack([joints, np.tile(joints[:, :2], 2) * 97 + 300, np.sin(joints)])
            fields = np.hstack([fields, np.cos(joints[:, :1])])
            lines += [f"{body_id} 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
            lines += [_JOINT % tuple(row) for row in fields.tolist()]
    return (newline.join(lines) + newline).encode()


def frames_of(bodies):
    """Frames for `text` from [M, T, 25, 3]. A body is absent where it is all zero."""
    return [
        [(FIRST_ID + slot, pose) for slot, pose in enumerate(poses) if pose.any()]
        for poses in np.swapaxes(bodies, 0, 1)
    ]


def flawed(frames, flaw):
    """The frames with one of `FLAWS`, or unchanged if `flaw` is None."""
    half = len(frames) // 2
    if flaw == "gaps":
        return [[], *frames[1:half], [], *frames[half + 1 :]]
    if flaw in ("ghost", "furniture"):
        extra = furniture(len(frames)) if flaw == "furniture" else person(4, seed=99)
        added = [[(FIRST_ID + 8, pose), *now] for pose, now in zip(extra, frames, strict=False)]
        return added + frames[len(added) :]
    if flaw == "changed id":
        return frames[:half] + [[(who + 4, pose) for who, pose in now] for now in frames[half:]]
    if flaw == "nan":
        lost = np.arange(25)[:, None] == 7
        spoilt = [(who, np.where(lost, np.nan, pose)) for who, pose in frames[half]]
        return [*frames[:half], spoilt, *frames[half + 1 :]]
    return frames


def clip_file(frames=30, people=1, seed=0, flaw=None):
    bodies = [person(frames, seed=2 * seed + slot) for slot in range(people)]
    return text(flawed(frames_of(bodies), flaw))


def people_in(name):
    action = int(name[-3:])
    return 2 if 50 <= action <= 60 or action >= 106 else 1


def write_tree(folder, names, frames=30):
    """A different file for each name, such as S001C001P001R001A001. Returns the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(names):
        (folder / f"{name}.skeleton").write_bytes(clip_file(frames, people_in(name), seed))
    return folder
