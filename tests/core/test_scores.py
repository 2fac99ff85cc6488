import dataclasses
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from skeljax import compare
from skeljax import fuse as command
from skeljax.core.scores import Scores, fuse, pool
from skeljax.errors import UserError


def scores(seed, clips=40):
    ids = np.array([f"clip{i:02}" for i in range(clips)])
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(8), clips)
    return Scores(ids, np.arange(clips) ** 2 % 7, probabilities, tuple("abcdefgé"))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@given(st.integers(0, 999))
def test_metrics_equal_scikit_learns(seed):
    each = scores(seed)
    ours, guesses = each.metrics(), each.probabilities.argmax(1)
    assert ours["top1"] == metrics.accuracy_score(each.labels, guesses)
    assert ours["top5"] == metrics.top_k_accuracy_score(
        each.labels, each.probabilities, k=5, labels=range(8)
    )
    assert ours["mean_class"] == pytest.approx(
        metrics.balanced_accuracy_score(each.labels, guesses)
    )
    assert list(ours["per_class"]) == list("abce")


def test_a_clip_of_nobody_is_wrong_and_is_no_prediction():
    each = scores(3, 200)
    each.probabilities[::4] = 0  # These include clips of class 0, which argmax would give.
    guesses = np.where(np.arange(200) % 4, each.probabilities.argmax(1), 8)
    precision, recall, f1, clips = metrics.precision_recall_fscore_support(
        each.labels, guesses, labels=range(8), zero_division=np.nan
    )
    expected = {"clips": clips, "precision": precision, "recall": recall, "f1": f1}
    for name, values in each.by_class().items():
        np.testing.assert_allclose(values, expected[name])
    assert each.metrics()["top1"] == metrics.accuracy_score(each.labels, guesses)
    assert each.metrics()["mean_f1"] == pytest.approx(f1[clips > 0].mean())
    ordered = np.argsort(each.ids)
    fused = fuse({"a": each, "b": scores(4, 200)}).take(np.argsort(ordered))
    np.testing.assert_allclose(fused.probabilities[::4], scores(4, 200).probabilities[::4])


def test_only_folds_that_share_no_clip_are_pooled():
    whole = scores(1)
    first, second = whole.take(np.arange(15)), whole.take(np.arange(15, 40))
    assert pool([first, second]).metrics() == whole.metrics()
    assert pool([first, whole.take(np.arange(14, 40))]) is None


def test_the_command_compares_files_clip_by_clip(tmp_path, capsys):
    right = dataclasses.replace(scores(0), probabilities=np.eye(8)[scores(0).labels])
    right.take(np.arange(40)[::-1]).save(tmp_path / "right.npz")
    right.probabilities[:6] = np.eye(8)[7]
    right.save(tmp_path / "worse.npz")
    files = [f"{tmp_path}/worse.npz", f"{tmp_path}/right.npz"]
    compare.main([*files, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["only_first"], found["only_second"], found["p_value"]) == (0, 6, 2 / 2**6)
    compare.main(files)
    assert "+15.0 points" in capsys.readouterr().out


@pytest.mark.parametrize(("shape", "message"), [((10**6, 10**6), "limit"), ((10**6, 8), "not a s")])
def test_a_shape_that_the_file_does_not_hold_is_refused(tmp_path, shape, message):
    arrays = dataclasses.asdict(scores(0))
    del arrays["probabilities"]
    np.savez(tmp_path / "bad.npz", **arrays)
    with (
        zipfile.ZipFile(tmp_path / "bad.npz", "a") as to,
        to.open("probabilities.npy", "w") as file,
    ):
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(UserError, match=rf"bad\.npz: .*{message}"):
        Scores.load(tmp_path / "bad.npz")


@given(st.permutations(range(40)), st.permutations(range(40)))
def test_fusion_joins_on_ids(first, second):
    a, b = scores(1), scores(2)
    fused = fuse({"a": a.take(np.array(first)), "b": b.take(np.array(second))}, [3, 1])
    np.testing.assert_allclose(fused.probabilities, 0.75 * a.probabilities + 0.25 * b.probabilities)
    assert fused.labels.tolist() == a.labels.tolist()


@pytest.mark.parametrize(
    ("other", "weights", "message"),
    [
        (scores(2, 39), None, "different clips: 1 differ, such as clip39"),
        (dataclasses.replace(scores(2), classes=tuple("bacdefgé")), None, "different classes"),
        (dataclasses.replace(scores(2), labels=np.zeros(40, int)), None, "clip01 different labels"),
        (scores(2), [1], "1 weights for 2 runs"),
        (scores(2), [1, -1], "at least zero"),
        (scores(2), [0, 0], "not all zero"),
        (scores(2), [1, np.nan], "at least zero"),
    ],
)
def test_fusion_refuses_a_mismatch(other, weights, message):
    with pytest.raises(UserError, match=message):
        fuse({"a": scores(1), "b": other}, weights)


def test_the_command_fuses_files(tmp_path, capsys):
    a, b, out = (tmp_path / f"{name}.npz" for name in "abc")
    scores(1).save(a)
    scores(2).take(np.arange(40)[::-1]).save(b)
    command.main([str(a), str(b), "--weights=1,0", f"--output={out}"])
    assert f"{100 * scores(1).metrics()['top1']:.1f}" in capsys.readouterr().out.splitlines()[-1]
    np.testing.assert_allclose(Scores.load(out).probabilities, scores(1).probabilities)
    assert Scores.load(out).classes == scores(1).classes
    with pytest.raises(UserError, match="exists already"):
        command.main([str(a), str(b), f"--output={a}"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probabilities": np.ones((40, 8))}, "not probabilities"),
        ({"ids": np.array(["same"] * 40)}, "unique id"),
        ({"labels": np.full(40, 8)}, "with a label"),
        ({"labels": np.array([print] * 40)}, "not a score file"),
    ],
)
def test_a_bad_score_file_is_named(tmp_path, change, message):
    np.savez(tmp_path / "bad.npz", **dataclasses.asdict(scores(0)) | change)
    with pytest.raises(UserError, match=rf"bad\.npz: .*{message}"):
        Scores.load(tmp_path / "bad.npz")
