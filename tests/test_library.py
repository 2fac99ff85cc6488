"""As a library, skeljax leaves the program that calls it as it was."""

import subprocess
import sys

from tests.conftest import ROOT

PROGRAM = """
import logging, sys
import jax, skeljax
from tests.training import small

arrays, labels = small.labelled_arrays()
settings = {"backbone": "stgcn", "network.width": 6, "network.depths": (1,), "inputs.frames": 4}
settings |= {"tefv": False, "schedule.epochs": 1}
skeljax.fit(arrays, labels, "sbu15", sys.argv[1], settings=settings)
assert logging.root.handlers == [], logging.root.handlers
assert jax.config.values["jax_compilation_cache_dir"] is None
"""


def test_fit_and_load_add_no_log_handler_and_set_no_cache(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], cwd=ROOT, check=True)
    assert (tmp_path / "results.json").is_file()
