"""The most accurate recipe that we found on validation splits: three backbones, fused."""

from ml_collections import ConfigDict

from skeljax.errors import UserError
from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("best", choice)
    if config.paper:
        raise UserError("configs/best.py follows no publication. Leave out `,paper`.")
    config.streams = ("efficientgcn_b0:joint", "stgcnpp:joint", "ctrgcn:joint", "ctrgcn:bone")
    config.fusion = (2.0, 1.0, 1.0, 1.0)
    config.schedule.label_smoothing = 0.1
    if config.size == "small":  # Its members were chosen and measured with this schedule.
        config.schedule.update(optimiser="sgd", norm_group=0)
    if config.dataset == "demo":
        config.schedule.update(epochs=12, warmup_epochs=2)
    return config
