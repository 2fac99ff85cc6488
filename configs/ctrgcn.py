"""CTR-GCN on joints."""

from ml_collections import ConfigDict

from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("ctrgcn", choice)
    config.backbone = "ctrgcn"
    if config.paper:
        config.reading.bodies = "tracked"
        config.inputs.update(timing="resample", frames=64, trim=0.025, centre="clip_start")
        config.augmentation.update(
            crop=0.5, crop_frames=64, rotate=(0.3, 0.3, 0.3), window=0, drift=False
        )
        config.schedule.update(
            epochs=65, warmup_epochs=5, milestones=(35, 55), batch_size=64, weight_decay=4e-4
        )
    return config
