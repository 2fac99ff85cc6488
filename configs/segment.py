"""Finds when each action starts and ends in untrimmed recordings, by labelling every frame."""

from ml_collections import ConfigDict

from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("segment", choice)
    config.task = "segmentation"
    config.backbone = "motiongcn"
    config.inputs.frames = 128
    config.augmentation.update(crop=1.0, rotate=(0.15, 0.2, 0.15), drop_joints=0.05)
    config.schedule.update(optimiser="muon", learning_rate=0.01, weight_decay=0.3, warmup_epochs=1)
    config.schedule.update(epochs=20, batch_size=8, norm_group=4, balance=True)
    if config.size == "large":
        config.schedule.update(batch_size=32, norm_group=8)
    if config.dataset == "demo":
        config.schedule.epochs = 6
    return config
