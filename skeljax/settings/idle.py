"""Settings that do nothing beside others. A user who gives one is told, and none is recorded."""

import dataclasses
from typing import Any

from skeljax.settings.recipe import Run


def idle_settings(run: Run) -> dict[str, tuple[Any, str]]:
    """For each GROUP.NAME that has no effect on the run: the value that says so, and the reason."""
    inputs, network, schedule = run.inputs, run.network, run.schedule
    is_whole = inputs.timing in ("pad", "hold", "loop")
    rules = [
        (
            inputs.timing != "resample",
            f"clips are not resampled with inputs.timing={inputs.timing}",
            "inputs.trim augmentation.crop augmentation.crop_frames",
        ),
        (is_whole, f"inputs.timing={inputs.timing} takes every frame", "augmentation.jitter"),
        (run.augmentation.crop == 1, "augmentation.crop is 1", "augmentation.crop_frames"),
        (run.task == "fisher", "a Fisher head has no batch statistics", "schedule.norm_group"),
        (not inputs.scale, "inputs.scale is off", "inputs.size"),
        (inputs.views == 1, "there is only one test view", "inputs.mirror_views"),
        ("bone" not in network.stream, "the stream has no bones", "network.bones"),
        (not network.difference, "network.difference is off", "network.gap"),
        (not network.connectivity, "network.connectivity is off", "network.attention"),
        (
            not (network.connectivity or network.difference),
            "network.connectivity and network.difference are off",
            "network.hidden",
        ),
        (
            not any(loss.partition(":")[0] == "cross_entropy" for loss in run.losses),
            "cross_entropy is not among the losses",
            "schedule.label_smoothing",
        ),
    ]
    idle = {
        key: (_value(Run("neutral"), key), reason)
        for applies, reason, keys in rules
        for key in keys.split()
        if applies
    }
    if is_whole:
        reason = f"with inputs.timing={inputs.timing}, a view can only be the clip or its mirror"
        idle["inputs.views"] = min(inputs.views, 1 + inputs.mirror_views), reason
    if schedule.epochs:
        reached = tuple(epoch for epoch in schedule.milestones if epoch < schedule.epochs)
        # With none at all the rate would follow a cosine, so one stays, at the very end.
        kept = reached or (schedule.epochs,) * bool(schedule.milestones)
        idle["schedule.milestones"] = kept, f"the run ends after {schedule.epochs} epochs"
    return {key: rule for key, rule in idle.items() if rule[0] != _value(run, key)}


def without_idle(run: Run) -> Run:
    """The same run in effect, with neutral values for the settings that do nothing."""
    for key, (value, _) in idle_settings(run).items():
        group, name = key.split(".")
        changed = dataclasses.replace(getattr(run, group), **{name: value})
        run = dataclasses.replace(run, **{group: changed})
    return run


def _value(run: Run, key: str) -> Any:
    group, name = key.split(".")
    return getattr(getattr(run, group), name)
