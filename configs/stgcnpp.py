"""ST-GCN++ on joints."""

from ml_collections import ConfigDict

from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("stgcnpp", choice)
    config.backbone = "stgcnpp"
    if config.paper:
        config.reading.bodies = "tracked"
        config.inputs.update(timing="sample", frames=100, views=10)
        config.augmentation.update(jitter=True, window=0, drift=False)
        config.schedule.update(epochs=80, batch_size=128, weight_decay=5e-4)
        if config.dataset.startswith("ntu"):
            config.inputs.update(centre="clip_start", align=True)
    return config
