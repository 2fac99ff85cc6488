"""ProtoGCN on joints. Its `paper` recipe has settings for each stream that you may choose."""

from ml_collections import ConfigDict

from skeljax.presets import base_config

NETWORKS = {
    "joint": {"prototypes": 400, "contrastive_weight": 0.2},
    "bone": {"prototypes": 100, "contrastive_weight": 0.3},
    "kbone": {"prototypes": 100, "contrastive_weight": 0.1},
}
SWAP, DROP = {"swap_sides": True}, {"drop_limb": 0.2}
AUGMENTATIONS: dict[str, dict] = {
    "ntu60_xsub": {"bone": SWAP, "kbone": SWAP},
    "ntu60_xview": {"kbone": DROP},
    "ntu120_xsub": {"joint": SWAP, "bone": SWAP, "kbone": DROP},
    "ntu120_xset": {"bone": SWAP, "kbone": SWAP},
}


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("protogcn", choice)
    config.backbone = "protogcn"
    if config.paper:
        config.reading.bodies = "tracked"
        config.inputs.update(timing="sample", frames=100, views=10)
        config.augmentation.update(jitter=True, window=0, drift=False)
        config.schedule.update(epochs=150, batch_size=16, learning_rate=0.025, weight_decay=5e-4)
        if config.dataset == "kinetics":
            config.schedule.update(batch_size=64, learning_rate=0.1)
        else:
            config.augmentation.rotate = (0.2, 0.2, 0.2)
        if config.dataset.startswith("ntu"):
            config.inputs.centre = "clip_start"
        for stream, network in NETWORKS.items():
            augmentation = AUGMENTATIONS.get(config.dataset, {}).get(stream, {})
            for run in (stream, f"{stream}_motion"):
                config.runs[run] = {"network": network, "augmentation": augmentation}
    return config
