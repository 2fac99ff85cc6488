"""DG-STGCN on joints."""

from ml_collections import ConfigDict

from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("dgstgcn", choice)
    config.backbone = "dgstgcn"
    if config.paper:
        config.reading.bodies = "tracked"
        config.inputs.update(timing="sample", frames=100, views=10)
        config.augmentation.update(jitter=True, window=0, drift=False)
        config.schedule.update(epochs=150, batch_size=128, weight_decay=5e-4)
        across_views = config.dataset == "ntu60_xview"
        if config.dataset != "kinetics":
            config.augmentation.rotate = (0.3 if across_views else 0.2,) * 3
        if config.dataset.startswith("ntu"):
            config.inputs.update(centre="clip_start", align=across_views)
    return config
