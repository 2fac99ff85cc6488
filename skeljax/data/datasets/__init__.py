"""Every dataset by name. Each is a function that describes it: see `skeljax.data.catalogue`."""

from collections.abc import Callable
from pathlib import Path

from skeljax.data.catalogue import Catalogue
from skeljax.data.datasets import (
    custom,
    demo,
    kinetics,
    ntu,
    nw_ucla,
    penn_action,
    precog,
    sbu,
    utd_mhad,
)
from skeljax.settings import Reading

DATASETS: dict[str, Callable[[Path | None, Reading, int], Catalogue]] = {
    "demo": demo.catalogue,
    **{name: protocol.catalogue for name, protocol in ntu.PROTOCOLS.items()},
    "kinetics": kinetics.catalogue,
    "utd_mhad": utd_mhad.catalogue,
    "nw_ucla": nw_ucla.catalogue,
    "penn_action": penn_action.catalogue,
    "sbu": sbu.catalogue,
    "precog": precog.catalogue,
    "custom": custom.catalogue,
}
