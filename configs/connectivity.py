"""ST-GCN with implicit adjacency and long-range differences, on four streams."""

from ml_collections import ConfigDict

from skeljax.presets import AGCN_INPUTS, base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("connectivity", choice)
    config.backbone = "stgcn"
    config.network.update(connectivity=True, difference=True)
    config.streams = ("joint", "bone", "joint_spherical", "bone_spherical")
    if not config.paper:
        config.network.embedding = 16
    elif config.dataset == "kinetics":
        config.schedule.update(epochs=65, milestones=(40, 50), batch_size=128)
    else:
        config.schedule.update(epochs=50, milestones=(30, 40), batch_size=64, learning_rate=0.05)
        config.inputs.timing = "loop"
        if config.dataset.startswith("ntu"):
            config.update_from_flattened_dict(AGCN_INPUTS)
    return config
