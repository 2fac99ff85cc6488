"""New classes or another skeleton on a trained model, which --config.start_from names.

The model stays frozen. --config.tune=true also fine-tunes a copy, and fuses the two.
"""

from ml_collections import ConfigDict

from skeljax.errors import UserError
from skeljax.presets import base_config


def get_config(choice: str = "") -> ConfigDict:
    config = base_config("transfer", choice)
    if config.paper:
        raise UserError("configs/transfer.py follows no publication. Leave out `,paper`.")
    config.transfer = config.tefv = True
    config.fisher.kind = "parts"
    config.runs = {"frozen": {"inputs": {"frames": 64}}}  # unless the model resamples clips itself
    config.tuning.update(
        optimiser="muon",
        learning_rate=0.01,
        weight_decay=0.05,
        epochs=12,
        label_smoothing=0.1,
        norm_group=config.schedule.norm_group,
    )
    return config
