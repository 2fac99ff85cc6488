from pathlib import Path

import pytest

from skeljax.data.faults import Fault, described
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import motion, saved


def test_a_fault_that_all_files_share_is_said_once_with_its_own_remedy(tmp_path):
    for seed in range(12):
        saved(tmp_path / f"{seed % 2}/{seed}.npy", motion(seed=seed))
    with pytest.raises(UserError) as refusal:
        open_dataset("custom", tmp_path, Reading())
    message = str(refusal.value)
    assert message.startswith("All 12 clips have the same fault")
    assert message.count("skeleton=coco17") == 1 and "remove" not in message.lower()


def test_faults_of_one_kind_may_be_on_other_lines():
    faults = [Fault(f"{n}.csv", f"line {n}: '{'x' * n}' is not a number.") for n in range(1, 4)]
    assert described([Fault("0.csv", "is empty."), *faults], 10, Path("all.txt")).splitlines() == [
        "3 clips have the same fault, such as 1.csv: line 1: 'x' is not a number.",
        "0.csv: is empty.",
        "Nothing was prepared. The source's other clips, 6 of 10, can be read. all.txt lists "
        "every fault.",
    ]
