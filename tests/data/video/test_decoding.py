from fractions import Fraction

import numpy as np
import pytest

from skeljax.data.video import decoding
from skeljax.data.video.decoding import Video
from skeljax.errors import UserError
from tests import videos

KINDS = {
    "a.mp4": "h264", "a.MOV": "mpeg4", "a.avi": "h264", "b.avi": "mpeg4", "a.mkv": "h264",
    "a.webm": "libvpx", "a.mpg": "mpeg2video", "a.mts": "h264", "a.wmv": "wmv2", "a.flv": "flv",
}  # fmt: skip


def places(path, longest_side=1000):
    return np.array([videos.centre(f.picture(longest_side)) for f in Video.open(path).frames()])


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_comes_once_and_in_order(tmp_path, name):
    rate = Fraction(30000, 1001)
    path = videos.write(tmp_path / name, videos.walk(40), rate, codec=KINDS[name])
    assert Video.open(path).fps == pytest.approx(rate, 1e-3)
    np.testing.assert_allclose(places(path), np.c_[20 + np.arange(40), [40] * 40], atol=0.6)


@pytest.mark.parametrize(
    ("matrix", "size", "place"),
    [
        ((0, 1, -1, 0), (96, 160), (96 - 40, 20)),  # a phone held upright: turn it clockwise
        ((0, -1, 1, 0), (96, 160), (40, 160 - 20)),
        ((-1, 0, 0, -1), (160, 96), (160 - 20, 96 - 40)),
        ((-1, 0, 0, 1), (160, 96), (160 - 20, 40)),
    ],
)
def test_a_phones_turn_is_applied(tmp_path, matrix, size, place):
    path = videos.write(tmp_path / "a.mp4", videos.walk(3))
    videos.note_turn(path, *matrix)
    first = next(Video.open(path).frames())
    assert first.size == first.picture(1000).shape[1::-1] == size
    np.testing.assert_allclose(places(path)[0], place, atol=0.6)


def test_wide_pixels_become_square_and_large_pictures_shrink(tmp_path):
    path = videos.write(tmp_path / "a.mp4", videos.walk(3), aspect=2)
    np.testing.assert_allclose(places(path)[0], (40, 40), atol=0.6)
    np.testing.assert_allclose(places(path, 160)[0], (20, 20), atol=0.6)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_varying_rate_is_followed_by_the_clock(tmp_path, name):
    """The square moves 25 pixels a second, however often it is filmed."""
    times = np.r_[0:1200:40, 1200:2400:120, 2400:2600:20, 2600:3001:40]
    pictures = [videos.picture((20 + round(time / 40), 40)) for time in times]
    path = videos.write(tmp_path / name, pictures, 60, times + 500)
    fps, x = Video.open(path).fps, places(path)[:, 0]
    assert fps == pytest.approx(25, abs=0.5)
    assert len(x) == round(3 * fps) + 1
    behind = 20 + 25 * np.arange(len(x)) / fps - x
    assert behind.min() > -1.1 and behind.max() < 2.6  # a frame is shown until the next one


@pytest.mark.parametrize("name", ["a.mp4", "b.avi", "a.mkv"])
def test_a_copy_that_broke_off_is_refused(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 255, (40, 32, 32, 3), np.uint8)
    options = {"movflags": "faststart"} if name == "a.mp4" else {}  # the header comes first
    path = videos.write(tmp_path / name, noise, codec=KINDS[name], **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match=r"is damaged: it breaks off after 0\.\d of its 1\.3 s"):
        Video.open(path)


@pytest.mark.parametrize("content", [b"", b"<html>", b"ffconcat version 1.0\nfile a.mp4\n"])
def test_other_files_and_playlists_are_refused(tmp_path, content):
    videos.write(tmp_path / "a.mp4", videos.walk(3))
    (tmp_path / "b.mp4").write_bytes(content)
    with pytest.raises(UserError, match="is not a video"):
        Video.open(tmp_path / "b.mp4")


def test_joined_files_do_not_lose_their_second_part_in_silence(tmp_path):
    path = videos.write(tmp_path / "a.mts", videos.walk(60))
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(UserError, match=r"clock starts again after 1\.9 seconds"):
        Video.open(path)


def test_pictures_beyond_the_limit_are_not_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 10_000)
    with pytest.raises(UserError):
        places(videos.write(tmp_path / "a.mp4", videos.walk(2)))


def test_timestamps_cannot_ask_for_endless_repeats(tmp_path):
    path = videos.write(tmp_path / "a.mkv", videos.walk(4), milliseconds=[0, 40, 80, 10**7])
    with pytest.raises(UserError, match="4 frames are spread over 10,000 seconds"):
        Video.open(path)


def test_random_damage_gives_frames_or_a_message(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for name in ("a.mp4", "b.avi", "a.mkv"):
        path = videos.write(tmp_path / name, videos.walk(10), codec=KINDS[name])
        whole = np.frombuffer(path.read_bytes(), np.uint8)
        for _ in range(30):
            data = whole.copy()
            data[rng.integers(0, len(data), 20)] = rng.integers(0, 256, 20)
            path.write_bytes(data)
            try:
                assert all(frame.picture(64).size for frame in Video.open(path).frames())
            except UserError:
                refused += 1
    assert refused > 30
