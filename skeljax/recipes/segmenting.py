"""The settings that a frame-wise model cannot honour."""

from typing import Any

from skeljax.data.untrimmed.store import BLOCK
from skeljax.settings import Job, Reading
from skeljax.settings.recipe import Run


def segmentation_mistakes(job: Job, run: Run, reading: Reading) -> dict[str, Any]:
    """For each message, which follows "The setting", whether it applies."""
    assert run.segmentation is not None
    inputs, augmentation, least = run.inputs, run.augmentation, BLOCK + run.segmentation.lookahead
    for_clips = {
        "streams, with more than one,": len(job.streams) > 1,
        "tefv": job.tefv,
        "reuse": job.reuse,
        "losses": job.losses != Job.losses,
        "reading.max_frames": reading.max_frames != Reading.max_frames,
        "inputs.timing, like the choice paper,": inputs.timing != "resample",
        "inputs.trim": inputs.trim,
        "inputs.views": inputs.views > 1,
        "augmentation.jitter": augmentation.jitter,
        "augmentation.crop": augmentation.crop < 1,
    }
    return {
        f"{name} is for clips, and not for segmentation": v for name, v in for_clips.items()
    } | {
        f"inputs.frames must be at least {least}, which is segmentation.lookahead and a block of "
        f"{BLOCK}": inputs.frames < least
    }
