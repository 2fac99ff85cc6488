"""Three backbones, fused. scripts/choose_best.py measures what each adds on validation."""

from ml_collections import ConfigDict

from skeljax.errors import UserError
from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("best", choice)
    if config.paper:
        raise UserError("configs/best.py follows no publication. Leave out `,paper`.")
    config.streams = ("efficientgcn_b0:joint", "stgcnpp:joint", "ctrgcn:joint")
    config.schedule.label_smoothing = 0.1
    config.tefv = config.size == "small"  # where its heads take only seconds
    if config.dataset == "demo":
        config.schedule.update(epochs=12, warmup_epochs=2)
    return config
