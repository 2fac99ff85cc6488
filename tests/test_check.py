import numpy as np
import pytest
from PIL import Image

from skeljax import check
from skeljax.errors import UserError
from tests.pose_files import motion, saved, wide


def write_clip(path, seed):
    poses = motion(frames=10 + seed, seed=seed)
    poses[:, 15] = np.nan
    times = np.arange(len(poses)) / 25
    return saved(path, wide(poses, frames=times).replace("frame", "Time (s)"))


def facts(capsys, *words):
    check.main([str(word) for word in words])
    lines = capsys.readouterr().out.splitlines()
    return {line[:15].strip(): line[15:] for line in lines}, [line.strip() for line in lines]


def test_a_source_is_described_and_drawn(tmp_path, capsys):
    for seed in range(10):
        write_clip(tmp_path / f"clips/{'$wave$' if seed % 2 else 'kick'}/{seed}.csv", seed)
    sheet = tmp_path / "sheet.png"
    found, lines = facts(capsys, f"--source={tmp_path / 'clips'}", f"--output={sheet}")
    assert found["Clips"].startswith("10, of 10 to 19 frames") and "kick: 4 + 1" in lines
    assert found["Skeleton"] == "coco17: 17 joints around nose, 8 left and right pairs"
    assert (
        found["Frame rate"].startswith("25 a second") and found["People"] == "1 in 10 of 10 clips"
    )
    assert found["Lost joints"] == "5.9% in the 10 looked at; most often left_ankle (100%)"
    assert found["Split"] == "8 training and 2 test clips" and "'Time (s)'" in found["Columns"]
    red, _, blue = np.asarray(Image.open(sheet).convert("RGB"), int).T
    assert (blue > red + 100).sum() > 5000  # the bodies' pixels


def test_files_need_no_labels_and_take_the_settings_of_training(tmp_path, capsys):
    path, output = write_clip(tmp_path / "a.csv", 0), f"--output={tmp_path / 'a.png'}"
    found, _ = facts(capsys, path, output, "--config.reading.joints=upper_body,-head")
    assert found["Skeleton"].startswith("part of coco17: 8 joints") and "Split" not in found
    with pytest.raises(UserError, match=r"End it in \.png"):
        check.main([str(path), f"--output={path}"])
