"""ST-GCN on joints."""

from ml_collections import ConfigDict

from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("stgcn", choice)
    config.backbone = "stgcn"
    if config.paper and config.dataset == "kinetics":
        config.schedule.update(epochs=50, milestones=(20, 30, 40), batch_size=256)
    elif config.paper:
        config.reading.bodies = "first"
        config.network.dropout = 0.5
        config.schedule.update(epochs=80, milestones=(10, 50), batch_size=64)
    return config
