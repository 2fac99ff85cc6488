"""Several hosts: two real processes on the loopback address."""

import json
import socket

import numpy as np
import pytest

from tests.training import small


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Their folder, and what each printed. `jobs.as_host` checks errors and resuming itself."""
    folder = tmp_path_factory.mktemp("hosts")
    for index, (array, label) in enumerate(zip(*small.labelled_arrays(), strict=True)):
        place = folder / "clips" / ("test" if index < small.TEST_CLIPS else "train") / label
        place.mkdir(parents=True, exist_ok=True)
        np.save(place / f"{index:02}.npy", array)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    variables = {"JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}", "JAX_NUM_CPU_DEVICES": 1}
    variables |= small.HASTE
    jobs = [
        small.spawn("tests.training.jobs", "as_host", folder, port, index, **variables)
        for index in range(2)
    ]
    return folder, small.finish(*jobs)


def test_two_hosts_get_the_result_of_one(hosts, trained):
    leader = hosts[0] / "host0"
    for run in small.RUNS:
        found, expected = (small.losses(each / run) for each in (leader / "work", trained))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)
    small.assert_same_weights(leader / "work", trained, 1e-5, ["gcn"])  # Adam magnifies rounding.
    small.assert_same_scores(leader / "work", trained)
    small.assert_same_scores(leader / "again", trained)
    assert json.loads((leader / "work/results.json").read_text())["devices"].startswith("2 ")


def test_one_host_prepares_and_one_writes(hosts):
    folder, (leader, other) = hosts
    assert (leader + other).count("Preparing custom") == 1
    assert not (folder / "host1").exists()
    assert "top-1" in leader and "top-1" not in other


def test_a_signal_to_one_host_stops_both(hosts):
    _, (leader, _) = hosts
    assert "Stopped and saved at step 4" in leader and "resuming at step 4" in leader
