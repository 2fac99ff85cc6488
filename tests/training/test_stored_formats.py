"""Every later version must open the work directories in tests/fixtures."""

import json
import shutil

import numpy as np
import pytest

import skeljax
from skeljax import report
from skeljax.errors import UserError
from skeljax.storage.workdir import WorkDirectory, load_scores
from tests.fixtures.write import LONGER, answers
from tests.training import small

every_format = pytest.mark.parametrize("name", ["format1", "format2"])
FIXTURES = small.ROOT / "tests" / "fixtures"
COMMANDS = {"format1": LONGER | {"schedule.optimiser": None}, "format2": LONGER}


@every_format
def test_a_stored_model_gives_the_stored_probabilities(name):
    expected = json.loads((FIXTURES / name / "probabilities.json").read_text())
    fused, workdir = np.mean(list(expected.values()), 0), FIXTURES / name / "work"
    model = skeljax.load(workdir)
    found = [model.predict(array).probabilities for array in small.labelled_arrays()[0][:6]]
    np.testing.assert_allclose(found, fused, atol=1e-4)
    scores = load_scores(workdir)
    np.testing.assert_allclose(scores.probabilities[scores.ids == "5"][0], fused[5], atol=1e-4)


@every_format
def test_a_stored_checkpoint_is_continued(name, tmp_path, capsys):
    workdir = WorkDirectory(shutil.copytree(FIXTURES / name / "work", tmp_path / "work"))
    shutil.rmtree(workdir.run("gcn").model)
    # The command that wrote it, although some defaults have changed since.
    assert small.trainer(workdir.path, COMMANDS[name]).train(["gcn"])["unfinished"] == []
    assert "gcn: resuming at step 95 of 100" in capsys.readouterr().err
    # Loosely, since a later version may draw other batches and augmentations.
    small.assert_same_weights(workdir.path, FIXTURES / name / "work", 0.02, ["gcn"])


@every_format
def test_a_stored_directory_refuses_another_command_and_is_reported(name, tmp_path):
    workdir = shutil.copytree(FIXTURES / name / "work", tmp_path / "work")
    for change in ({"seed": 1}, {"inputs.scale": False}, {"reading.repair": name == "format1"}):
        with pytest.raises(UserError, match="another config"):
            small.trainer(workdir, COMMANDS[name] | change)
    report.main([f"--workdir={workdir}"])
    assert "19 test clips" in (workdir / "report.html").read_text()


def test_stored_models_of_transfer_and_segmentation_give_the_stored_answers():
    expected = json.loads((FIXTURES / "format2/answers.json").read_text())
    for kind, found in answers(FIXTURES / "format2").items():
        np.testing.assert_allclose(found, expected[kind], atol=1e-4)
