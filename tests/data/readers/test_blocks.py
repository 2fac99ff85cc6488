"""Chunks that Arrow parses at once give what they give row by row."""

import numpy as np
import pytest

from skeljax.data.readers import blocks, read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import COCO, csv_text, damaged, deeplabcut, long, motion, saved, wide

POSES = motion(frames=30)
POSES[5:9] = POSES[20, 3] = np.nan
WHOLE = np.nan_to_num(3 * POSES).astype(int)
TEXTS = {
    "wide": wide(POSES).replace("nan", ""),
    "counted": wide(POSES, frames="x" * 30).replace("frame", "note").replace("nan", ""),
    "timed": wide(POSES, frames=np.arange(30) / 30).replace("frame", "time"),
    "long": long(POSES[:12]),
    "whole numbers": wide(WHOLE),
    "decimal commas": wide(POSES).replace(",", ";").replace(".", ","),
    "deeplabcut": deeplabcut(POSES),
    "flat": csv_text(POSES.reshape(30, -1)),
    "footer": wide(POSES) + "Total" + ",1" * 51 + "\nExported today" + "," * 51 + "\n",
}


def outcome(path, monkeypatch, chunk, at_once):
    monkeypatch.setattr("skeljax.data.readers.table.CHUNK", chunk)
    monkeypatch.setattr(blocks, "AT_ONCE", 0 if at_once else 10**9)
    try:
        clip = read_clip(path, Reading(), COCO)
    except UserError:
        return None
    return clip.digest, clip.start, clip.step, clip.fps


@pytest.mark.parametrize("name", TEXTS)
def test_both_ways_agree_on_sound_and_damaged_tables(tmp_path, monkeypatch, name):
    slowly = []
    row_by_row = blocks._Reader.row_by_row
    monkeypatch.setattr(
        blocks._Reader, "row_by_row", lambda *given: slowly.append(1) or row_by_row(*given)
    )
    path = saved(tmp_path / "a.csv", TEXTS[name])
    sound = outcome(path, monkeypatch, 3000, True)
    assert sound and len(slowly) <= 2 * (name in ("footer", "decimal commas"))
    assert sound == outcome(path, monkeypatch, 1 << 20, False)
    for content in damaged(path.read_bytes(), 12):
        saved(path, content)
        assert outcome(path, monkeypatch, 3000, True) == outcome(path, monkeypatch, 1 << 20, False)


def test_an_error_far_down_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr("skeljax.data.readers.table.CHUNK", 3000)
    monkeypatch.setattr(blocks, "AT_ONCE", 0)
    for text, cause in [
        (wide(POSES).replace(str(POSES[25, 0, 0]), "?"), "line 27: '.' in column 2"),
        (wide(WHOLE).replace("\n25,", "\n2,"), "line 27: frame 2 comes after frame 24"),
        (wide(WHOLE).replace(f"\n25,{WHOLE[25, 0, 0]}", "\n25,1.004"), "line 27: .* thousands"),
    ]:
        with pytest.raises(UserError, match=cause):
            read_clip(saved(tmp_path / "a.csv", text), Reading())
