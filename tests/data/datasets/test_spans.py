import numpy as np
import pytest

from skeljax.data.datasets import custom
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import motion, saved, values, wide

POSES = motion(frames=60)
TAKE = wide(POSES)


@pytest.fixture
def cut(tmp_path):
    def read(columns, cells, take=TAKE, fps=10):
        saved(tmp_path / "take.csv", take)
        index = saved(tmp_path / "index.csv", f"file,label,{columns}\ntake.csv,wave,{cells}\n")
        (entry,) = custom.catalogue(index, Reading(fps=fps), 1).list_clips().entries
        return values(entry.read())[0]

    return read


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("Start (s),Stop (s)", "1.5,4.5"),
        ("start_time,end_time", '"1,5","4,5"'),
        ("begin,end", "15,45"),
        ("onset,offset", "15,45"),
        ("STARTFRAME,ENDFRAME", "15,45"),
        ("first_frame,to", "15,45"),
        ("onset_sec,duration", "1.5,3"),
        ("from_ms,to_ms", "1500,4500"),
        ("start,end", "0:01.5,00:00:04.500"),
        ("action_start,action_end", "15,45"),
        ("start,end,start_pose,timestamp", "15,45,seated,1700000000"),
        ("start_time,end_time,start_frame,end_frame", "9,99,15,45"),
        ("start_time,end_time,FPS", "0.75,2.25,20"),
    ],
)
def test_a_span_is_in_frames_or_in_time(cut, columns, cells):
    np.testing.assert_array_equal(cut(columns, cells), POSES[15:45])


def test_a_span_is_in_the_recordings_own_numbers(cut):
    take = wide(POSES, frames=100 + 5 * np.arange(60))
    np.testing.assert_array_equal(cut("start,end", "110,151", take), POSES[2:11])
    np.testing.assert_array_equal(cut("start,end", "0,110", take), POSES[:2])
    np.testing.assert_array_equal(cut("start (s),end (s)", "11,15", take), POSES[2:10])
    with pytest.raises(UserError, match="frame numbers start at 100 and rise by 5"):
        cut("start,end", "0,50", take)


def test_seconds_need_a_rate_which_the_recording_may_state(cut):
    with pytest.raises(UserError, match=r"reading\.fps=RATE"):
        cut("start_time,end_time", "1,2", fps=0)
    take = wide(POSES, frames=np.arange(60) / 20).replace("frame", "time")
    np.testing.assert_array_equal(cut("start_time,end_time", "1,2", take, fps=0), POSES[20:40])


def test_a_length_or_a_date_alone_only_describes_the_clip(cut):
    np.testing.assert_array_equal(cut("duration,frames,start_date", "2,60,2024-05-01"), POSES)


@pytest.mark.parametrize(
    ("columns", "cells", "cause"),
    [
        ("time", "1.5", "'time' looks like a time"),
        ("t1,t2", "1,4", "'t1' looks like a time"),
        ("onset,offset", "1.5,4.5", r"For seconds, call the column 'onset \(s\)'"),
        ("start,begin", "1,2", "both 'start' and 'begin' give the start"),
        ("start_time,end_frame", "1,40", "in frames and the other a time"),
        ("start_time,end_time", "1,soon", "'soon' .* is not a time"),
        ("start_time,end_time", "1500,4500", "past the end .* numbered 0 to 59"),
    ],
)
def test_doubtful_times_are_refused(cut, columns, cells, cause):
    with pytest.raises(UserError, match=cause):
        cut(columns, cells)
