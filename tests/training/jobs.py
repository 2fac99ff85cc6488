"""What tests run in processes of their own: `python -m tests.training.jobs NAME ARGUMENT...`."""

import functools
import json
import os
import re
import signal
import sys
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

from skeljax import evaluate, train
from skeljax.core import files
from skeljax.errors import UserError
from skeljax.fisher import fit_gmms
from skeljax.models import scoring
from skeljax.runtime import hosts
from skeljax.runtime.hardware import Hardware
from skeljax.tasks import fisher
from skeljax.training import loop, monitor, trainer
from tests.training import linear, small

COLLECTIVE = re.compile(r"= (.*?) (?:all-[a-z-]+|collective-[a-z]+|reduce-scatter)(?:-start)?\(")


def describe(compiled):
    """One device's work, and the shape of every array that devices exchange."""
    results = COLLECTIVE.findall(compiled.as_text())
    shapes = [shape for result in results for shape in re.findall(r"\[([\d,]+)\]", result)]
    return {
        "flops": compiled.cost_analysis()["flops"],
        "bytes": compiled.memory_analysis().temp_size_in_bytes,
        "exchanged": [[int(size) for size in shape.split(",")] for shape in shapes],
    }


def on_devices(folder, *only):
    """Trains `new`, finishes `moved`, and describes the programs that were compiled."""
    programs, jit, mapper = {}, jax.jit, scoring.Mapper.__call__

    class TrainStep(trainer.TrainStep):
        def __init__(self, model, *others):
            super().__init__(model, *others)
            step, name = self.update, "head" if model.spec.fisher else "backbone"

            def described(*arguments):
                if name not in programs:
                    programs[name] = describe(step.lower(*arguments).compile())
                return step(*arguments)

            self.update = described

    def spy(self, batch, view):
        maps = mapper(self, batch, view)
        programs["map_share"] = maps.values.addressable_data(0).size / maps.values.size
        return maps

    def watched(name, program):
        """For the passes that turn feature maps into descriptors and into vectors."""

        def call(*arguments):
            programs[name] = describe(program.lower(*arguments).compile())
            return program(*arguments)

        return call

    head, descriptors = scoring.head_program, lambda function: watched("descriptors", jit(function))
    with (
        mock.patch.object(trainer, "TrainStep", TrainStep),
        mock.patch.object(scoring.Mapper, "__call__", spy),
        mock.patch.object(fisher, "jax", mock.Mock(wraps=jax, jit=descriptors)),
        mock.patch.object(scoring, "head_program", lambda *a: watched(a[1], head(*a))),
    ):
        small.train_watched(Path(folder, "new"), only)
    if Path(folder, "moved").exists():
        small.trainer(Path(folder, "moved")).train(["gcn"])
    Path(folder, "programs.json").write_text(json.dumps(programs))


def killed_while_saving(workdir):
    """Dies when the arrays of a checkpoint are written, but not yet its description."""
    write = files.write_json

    def die(path, value):
        if value.get("step") == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        write(path, value)

    with mock.patch.object(files, "write_json", die):
        small.trainer(Path(workdir)).train()


def as_host(folder, port, index):
    """One of two hosts. Each is given its own work directories, as if they shared no disk."""
    from jax._src.lib import _jax

    index = int(index)
    gloo = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    _jax.make_gloo_tcp_collectives = gloo
    own, source = Path(folder, f"host{index}"), f"--source={folder}/clips"
    command = [f"--config={small.CONFIG}", source]
    command += [f"--config.{key}={value}" for key, value in small.SETTINGS.items()]
    cluster = [f"--coordinator=127.0.0.1:{port}", "--processes=2", f"--process-id={index}"]
    with mock.patch.object(monitor, "LOG_STEPS", 1):
        train.main([*command, *cluster, f"--workdir={own}/work"])
    assert jax.process_count() == jax.device_count() == 2
    evaluate.main([f"--workdir={own}/work", f"--output={own}/again"])

    # Each host has only one of two clusters, and EM must find both.
    x = np.random.default_rng(index).normal(10 * index, size=(8, 1, 20, 2)).astype(np.float32)
    gmm = fit_gmms([Hardware.here().split((x, np.ones(x.shape[:3], bool)))], components=2)
    np.testing.assert_allclose(np.sort(np.asarray(gmm.means)[0], 0), [[0, 0], [10, 10]], atol=0.3)

    # What one host alone can see must reach both.
    with pytest.raises(UserError, match="seed: 0 there, 1 now"):
        train.main([*command, f"--workdir={own}/work", "--config.seed=1"])
    with pytest.raises(UserError, match="every host the same config"):
        small.trainer(own / "unequal", {"seed": index})
    with pytest.raises(FileNotFoundError):
        hosts.by_leader((own / "absent").read_text)
    message = np.random.default_rng(0).bytes(5000)
    with mock.patch.object(hosts, "_LARGEST_MESSAGE", 1024):
        assert hosts.by_leader(lambda: message) == message

    def terminate():
        if not hosts.is_leader():
            signal.raise_signal(signal.SIGTERM)

    with (
        mock.patch.object(loop, "HOST_STEPS", 2),
        small.at_step("stopped", 3, terminate),
        pytest.raises(SystemExit, match="143"),
    ):
        linear.train(own / "stopped")
    assert linear.train(own / "stopped") == linear.train(own / "unbroken")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
