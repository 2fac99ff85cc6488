"""Refuses settings that are each valid, but do not go together."""

from typing import Any

from skeljax.data.untrimmed.store import BLOCK
from skeljax.errors import UserError
from skeljax.settings import Job, Reading
from skeljax.settings.recipe import Run


def check_job(job: Job, dataset: str) -> None:
    streams, fusion, origin = job.streams, job.fusion, job.start_from or job.reuse
    _refuse(
        {
            "streams must name at least one stream, and each once": not streams
            or len(set(streams)) < len(streams),
            "fusion needs one weight for each stream, not all zero": fusion
            and (len(fusion) != len(streams) or not any(fusion)),
            "losses must name at least one loss": not job.losses,
            "tune needs tefv": job.tune and not job.tefv,
            "transfer takes one stream and tefv, and no reuse": job.transfer
            and (job.reuse or len(streams) > 1 or not job.tefv),
            "reuse takes one stream, and no start_from": job.reuse
            and (job.start_from or len(streams) > 1),
            "start_from or reuse brings its own backbone, so streams cannot name one": origin
            and ":" in "".join(streams),
            "fold applies only to sbu and custom": job.fold != 1
            and dataset not in ("sbu", "custom"),
        }
    )


def check_run(run: Run) -> None:
    inputs, window = run.inputs, run.augmentation.window
    _refuse(
        {
            "augmentation.rotate takes three angles": len(run.augmentation.rotate) != 3,
            "network.depths needs at least one stage": run.network.options.get("depths") == (),
            "augmentation.window needs padded or looped inputs of at least its length": window
            and (inputs.timing not in ("pad", "hold", "loop") or window > inputs.frames),
            "tune cannot be used with augmentation.window": window and run.fisher,
            "tune trains through a head of fisher.kind=paper only": run.fisher
            and (run.fisher.kind == "parts") != (run.task == "ridge"),
            "fisher.scales needs at least one number": run.fisher and not run.fisher.scales,
        }
    )


def check_segmentation(job: Job, run: Run, reading: Reading) -> None:
    """Refuses what a frame-wise model cannot honour."""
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
    _refuse({f"{name} is for clips, and not for segmentation": v for name, v in for_clips.items()})
    _refuse(
        {
            f"inputs.frames must be at least {least}, which is segmentation.lookahead and a block "
            f"of {BLOCK}": inputs.frames < least
        }
    )


def _refuse(mistakes: dict[str, Any]) -> None:
    """Takes messages that follow "The setting", and for each whether it applies."""
    for message, made in mistakes.items():
        if made:
            raise UserError(f"The setting {message}.")
