import dataclasses
import signal
from unittest import mock

import numpy as np
import pytest

from skeljax.storage.metrics import read_metrics
from skeljax.storage.run import RunDirectory
from skeljax.tasks import passes
from skeljax.training.validation import Validation, as_split
from tests.training import small

WATCHED = {"keep_best": True, "schedule.batch_size": 8, "schedule.label_smoothing": 0.0}


@pytest.mark.parametrize("scored", [False, True])
def test_clips_that_choose_an_epoch_are_neither_trained_on_nor_scored(scored):
    whole = small.dataset()
    data = as_split(whole, small.recipe({"keep_best": True, "validation": scored}))
    parts = [data.train, data.validation, *[data.test] * scored]
    assert all(map(len, parts))
    assert sorted(np.concatenate(parts)) == whole.train.tolist()


def test_a_source_keeps_its_own_validation_clips():
    whole = dataclasses.replace(small.dataset(), validation=np.array([20, 30, 45]))
    assert as_split(whole, small.recipe({"validate_every": 2})).validation.tolist() == [20, 30, 45]
    assert not as_split(whole, small.recipe()).validation.size


def test_the_best_epoch_survives_a_break_and_is_what_is_logged(tmp_path, capsys):
    real, seen, logged = Validation.__call__, [], []

    def favouring_the_second(self, weights):
        metrics = real(self, weights)
        seen.append(metrics)
        return metrics | {"accuracy": float(len(seen) == 2)}

    def train():
        small.trainer(tmp_path, WATCHED, logger=lambda *each: logged.append(each)).train(["gcn"])

    with mock.patch.object(Validation, "__call__", favouring_the_second):
        with (
            small.at_step("gcn", 7, lambda: signal.raise_signal(signal.SIGTERM)),
            pytest.raises(SystemExit),
        ):
            train()
        train()
    said = capsys.readouterr().err
    assert "keeping epoch 2" in said and "epoch 3 of 3" in said and "validation 0.0 %" in said
    records = read_metrics(tmp_path / "gcn/metrics.jsonl")
    assert [each["validation_loss"] for each in records] == [each["loss"] for each in seen]
    assert [{"step": step} | values for _, step, values in logged] == records

    # The kept model, scored by the route that evaluation takes, has the second epoch's metrics.
    data = as_split(small.dataset(), small.recipe(WATCHED))
    model, data = (
        RunDirectory(tmp_path / "gcn").load_model(),
        dataclasses.replace(data, test=data.validation),
    )
    scores = passes.score({"gcn": model}, data)["gcn"]
    loss = -np.log(scores.probabilities[np.arange(len(scores.labels)), scores.labels]).mean()
    assert (scores.metrics()["top1"], loss) == pytest.approx(
        (seen[1]["accuracy"], seen[1]["loss"]), 1e-4
    )
    assert abs(seen[2]["loss"] - loss) > 1e-4
