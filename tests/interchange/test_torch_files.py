import collections
import pickle
import sys
import types
import zipfile

import numpy as np
import pytest

from skeljax.errors import UserError
from skeljax.interchange import torch_files
from skeljax.interchange.torch_files import read_state
from tests.checkpoint_files import write_checkpoint

STATE = {"fc.weight": np.arange(6.0).reshape(2, 3), "alpha": np.array(0.5)}
containers = pytest.mark.parametrize("legacy", [False, True])


@containers
@pytest.mark.parametrize(
    "content",
    [
        STATE,
        {"epoch": 3, "model": STATE, "optimizer": {"momentum": np.ones(2)}},
        {"meta": {}, "state_dict": {f"module.{name}": value for name, value in STATE.items()}},
    ],
)
def test_the_state_is_found_wherever_it_is_nested(tmp_path, content, legacy):
    np.testing.assert_equal(read_state(write_checkpoint(tmp_path / "a", content, legacy)), STATE)


@containers
def test_files_of_pytorch_itself(tmp_path, legacy):
    torch = pytest.importorskip("torch")
    values = torch.arange(24.0).reshape(4, 6)
    state = torch.nn.BatchNorm1d(3).state_dict()
    state.update(view=values[1:, ::2].T, whole=values, half=values.half(), brain=values.bfloat16())
    state.update(double=values.double(), parameter=torch.nn.Parameter(values), empty=values[:0])
    torch.save(state, tmp_path / "a.pt", _use_new_zipfile_serialization=not legacy)
    found = {name: np.float64(value) for name, value in read_state(tmp_path / "a.pt").items()}
    np.testing.assert_equal(found, {k: v.detach().double().numpy() for k, v in state.items()})


@pytest.mark.reference
@pytest.mark.parametrize(
    ("file", "arrays"),
    [
        ("2001_EfficientGCN-B0_ntu-xsub.pth.tar", "efficientgcn_b0_epsep_ntu60_xsub.npz"),
        ("stgcnpp_hagrid.pth", "stgcnpp_hagrid.npz"),
    ],
)
def test_released_files(shared, file, arrays):
    folder = shared / "reference/pretrained"
    state, expected = read_state(folder / file), np.load(folder / arrays)
    names = [key for key in expected if key.startswith("state/") and "num_batches" not in key]
    assert len(names) > 200
    for key in names:
        np.testing.assert_array_equal(state[key.removeprefix("state/")], expected[key])


@containers
def test_nothing_is_executed(tmp_path, legacy):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    file = write_checkpoint(tmp_path / "a", {"model": STATE, "hook": Touch()}, legacy)
    with pytest.raises(UserError, match=r"would run code.*state_dict"):
        read_state(file)
    assert not (tmp_path / "touched").exists()


class HistoryBuffer:
    """Pickles as MMEngine's does: arrays, and its own methods by way of `getattr`."""

    __module__ = "mmengine.logging.history_buffer"

    def __init__(self):
        self.history, self.statistics_methods = np.ones(3), {"mean": HistoryBuffer.mean}

    def mean(self):
        raise AssertionError("A method of the file's class was called.")

    mean.__module__ = __module__


@containers
def test_the_log_of_mmaction2_is_skipped(tmp_path, legacy, monkeypatch):
    for name in ("mmengine", HistoryBuffer.__module__):
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(HistoryBuffer=HistoryBuffer))
    content = {"state_dict": STATE, "message_hub": {"log_scalars": {"loss": HistoryBuffer()}}}
    file = write_checkpoint(tmp_path / "a", content, legacy)
    assert b"getattr" in file.read_bytes()
    np.testing.assert_equal(read_state(file), STATE)


def test_getattr_reaches_nothing(tmp_path):
    # getattr(OrderedDict, "fromkeys")([]) would succeed if the attribute were fetched.
    call = b"c__builtin__\ngetattr\nccollections\nOrderedDict\nVfromkeys\n\x86R]\x85R."
    assert pickle.loads(b"\x80\x02" + call) == {}
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr("archive/data.pkl", call)
    with pytest.raises(UserError, match="not callable"):
        read_state(tmp_path / "a")


@containers
def test_every_truncation_is_refused(tmp_path, legacy):
    whole = write_checkpoint(tmp_path / "a", STATE, legacy).read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(UserError, match="cut: "):
            read_state(tmp_path / "cut")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"K\x03K\x01\x86", b"K\x04K\x01\x86"),  # a longer stride
        (b"tQK\x00", b"tQK\x01"),  # a later start
        (b"tQK\x00", b"tQJ\xff\xff\xff\xff"),  # a start before the data
        (b"K\x02K\x03\x86q\x00K\x03K\x01", b"K\xffK\xff\x86q\x00K\x00K\x00"),  # one value, often
    ],
)
def test_a_tensor_stays_within_its_data(tmp_path, old, new):
    file = write_checkpoint(tmp_path / "a", STATE, legacy=True)
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new, 1))
    with pytest.raises(UserError, match="damaged"):
        read_state(file)


def test_other_files(tmp_path):
    (tmp_path / "page").write_text("<html>Sign in</html>")
    (tmp_path / "pickle").write_bytes(pickle.dumps(collections.OrderedDict(a=1)))
    np.savez(tmp_path / "arrays.npz", **STATE)
    write_checkpoint(tmp_path / "scores", {"top1": 0.9})
    for name, cause in {
        "absent": "no such file",
        "page": "not a PyTorch checkpoint",
        "pickle": "not a PyTorch checkpoint",
        "arrays.npz": "not a PyTorch checkpoint",
        "scores": "no state_dict",
    }.items():
        with pytest.raises(UserError, match=f"{name}: .*{cause}"):
            read_state(tmp_path / name)


def test_an_archive_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(torch_files, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", bytes(20_000))
    with pytest.raises(UserError, match="limit is 10,000"):
        read_state(tmp_path / "a")
