import collections
import io
import os
import pickle

import numpy as np
import pytest

from skeljax.data import pickles
from skeljax.errors import UserError


def load(data, **options):
    return pickles.load(io.BytesIO(data), **options)


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", range(6))
def test_containers_and_arrays_come_back(protocol):
    grid = np.arange(24).reshape(2, 3, 4)
    arrays = [
        grid.astype(np.float16),
        grid.astype(">f4").T,
        grid.transpose(1, 0, 2),
        grid > 5,
        np.zeros((0, 3)),
        np.array(["walk", "é"]),
        np.array([None, [1]], object),
        np.int64(7),
        np.str_("run"),
    ]
    plain = collections.OrderedDict(a=(1, 2.5, None), b={"é"}, c=[b"\xff", b""])
    loaded = load(pickle.dumps([plain, *arrays], protocol))
    assert loaded[0] == plain
    for got, expected in zip(loaded[1:], arrays, strict=True):
        assert type(got) is type(expected)
        assert got.dtype.str[1:] == expected.dtype.str[1:]
        assert got.tolist() == expected.tolist()


def test_python_2_arrays_are_read():
    data = (
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
        b"K\x02\x85cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff"
        b"\xff\xffK\x00tb\x89U\x02\x07\xfetb."
    )
    assert load(data).tolist() == [7, 254]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_would_run_code_is_refused(tmp_path, protocol):
    with pytest.raises(UserError, match=r"would run code \(\w+\.mkdir\)"):
        load(pickle.dumps({"a": [Call(os.mkdir, (str(tmp_path / "ran"),))]}, protocol))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        Call(np.ndarray, ((1,), "O", bytes(8))),
        Call(*np.zeros(1).__reduce__()[:2], (1, (9,), np.dtype(object), False, [1])),
        Call(bytes, (10**12,)),
        np.zeros(1, "i4,f4"),
    ],
)
def test_admitted_names_cannot_be_put_to_other_uses(content):
    with pytest.raises(UserError):
        load(pickle.dumps(content))


def test_claims_of_size_cost_nothing():
    assert load(b"\x80\x04K\x05r\xff\xff\xff\x7f.") == 5  # stored as memo 2**31 - 1
    with pytest.raises(UserError, match="cannot be read as a pickle"):
        load(b"\x80\x05\x96" + (10**13).to_bytes(8, "little") + b".")


def test_a_caller_can_admit_more_and_resolve_persistent_ids():
    data = b"(cshapes\nSquare\n(I3\ntRPstorage\nl."
    admitted = {("shapes", "Square"): lambda side: side * side}
    assert load(data, admitted=admitted, persistent_load=str.upper) == [9, "STORAGE"]
    with pytest.raises(UserError, match=r"shapes\.Square"):
        load(data)


def test_damage_is_a_user_error():
    rng = np.random.default_rng(0)
    whole = pickle.dumps({"a": [np.ones((2, 2)), np.float32(1), "text"]}, 4)
    refused = 0
    for _ in range(300):
        data = bytearray(whole)
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            load(bytes(data))
        except UserError:
            refused += 1
    assert refused > 100
