"""2sTEFV-GCN: EfficientGCN, a Fisher-vector head on its frozen features, and their fusion."""

from ml_collections import ConfigDict

from skeljax.presets import AGCN_INPUTS, base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("tefv", choice)
    config.tefv = True
    if config.paper:
        config.backbone = "efficientgcn_b4"
        config.inputs.frames = 288
        config.schedule.update(epochs=70, warmup_epochs=10, batch_size=16)
        if config.dataset == "ntu60_xview":
            config.update_from_flattened_dict(AGCN_INPUTS)
    return config
