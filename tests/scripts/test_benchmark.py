import copy
import re

import benchmark
import numpy as np
import pytest
from bench import models, time_to_accuracy
from bench.cases import Case, Variant
from bench.race import Timing
from bench.tables import Row, markdown


def run(monkeypatch, capsys, *words):
    monkeypatch.setattr(benchmark, "hardware", lambda: ("two cores", False))
    monkeypatch.setattr(benchmark.os, "environ", {})
    monkeypatch.setattr("sys.argv", ["benchmark.py", *words])
    benchmark.main()
    return capsys.readouterr().out


def test_each_name_selects_itself_alone(monkeypatch, capsys, tmp_path):
    names = run(monkeypatch, capsys, "--list", "--only=.", f"--source={tmp_path}").splitlines()
    assert time_to_accuracy.NAME in names and len(names) > 20
    for name in names:
        assert [other for other in names if re.search(f"^{name}$", other)] == [name]


def test_results_are_kept_past_a_failure_and_between_starts(monkeypatch, capsys, tmp_path):
    def giving(name):
        return name, True, lambda: iter([Row("Times", {"Work": name, "Seconds": "1"}, {})])

    parts = [giving("a"), ("b", True, lambda: 1 / 0), giving("c"), giving("d")]
    monkeypatch.setattr(benchmark, "measurements", lambda *_: parts)
    file = f"--json={tmp_path / 'results.json'}"
    with pytest.raises(SystemExit, match="These failed: b"):
        run(monkeypatch, capsys, file, "--only=a|b|c")
    table = "| Work | Seconds |\n|---|---|\n| a | 1 |\n| c | 1 |\n| d | 1 |\n"
    assert run(monkeypatch, capsys, file, "--only=d").endswith(table)


def test_each_precision_races_its_like(monkeypatch):
    seconds = {"float32": (0.2, 0.5), "bfloat16": (0.25, 0.3)}

    def race(case, precision, *_):
        ours, peer = (Timing([each] * 3, 0, 0) for each in seconds[precision])
        return {"ours": ours, "eager": peer}

    monkeypatch.setattr(models, "_race", race)
    case = Case("infer", "stgcn", 16, {"float32": 2, "bfloat16": 1.5})
    text = markdown([next(models.model_rows(case, list(seconds), False, False, 3))])
    assert "| **2.50** (2.50–2.50), meets 2 | **1.20** (1.20–1.20), misses 1.5 | 1.50 |" in text


@pytest.mark.parametrize(("top1", "verdict"), [(97.5, "meets"), (96.4, "misses")])
def test_a_quick_run_counts_only_if_it_is_accurate(top1, verdict):
    runs = {0: [(40, 97.0), (190, 97)], 1: [(60, top1), (210, 97)]}
    assert (
        time_to_accuracy.row(runs, Variant("bfloat16")).cells["Ratio"] == f"**4.00**, {verdict} 3"
    )


@pytest.mark.parametrize("groups", [1, 2])
def test_the_peer_descends_the_mean_loss_of_groups_that_are_normalised_apart(groups):
    torch = pytest.importorskip("torch")
    from peers.step import training_step

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(5), torch.nn.Linear(5, 3))
    plain, joints, labels = copy.deepcopy(model), torch.randn(8, 5), torch.arange(8) % 3
    step = training_step(model, torch.optim.SGD(model.parameters(), 1.0), "float32", groups)
    logits = torch.cat([plain(part) for part in joints.chunk(groups)])
    loss = torch.nn.functional.cross_entropy(logits, labels)
    loss.backward()
    assert step(joints, labels) == pytest.approx(loss.item())
    for after, before in zip(model.parameters(), plain.parameters(), strict=True):
        np.testing.assert_allclose(after.detach(), (before - before.grad).detach(), atol=1e-6)
