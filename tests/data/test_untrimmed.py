import tracemalloc

import numpy as np
import pytest

from skeljax.core.events import as_mask
from skeljax.data.labels import mirror_classes
from skeljax.data.opening import find_corpus, open_recordings
from skeljax.data.store import open_dataset
from skeljax.data.untrimmed.dataset import focused
from skeljax.data.untrimmed.split import held_out
from skeljax.data.untrimmed.store import open_store
from skeljax.errors import UserError
from skeljax.settings import Reading, Segmentation
from tests.pose_files import csv_text, deeplabcut, motion, saved, values, wide

IDLE = Segmentation().background
POSES, NUMBERS = motion(frames=70), range(100, 170)
EVENTS = [(5, 25, 1), (20, 40, 0), (50, 51, 0), (60, 70, 1)]  # kick is 0, and wave is 1
BORIS = (
    "Observation id,Source,Time offset (s),Media duration (s),FPS (frame/s),Subject,Behavior,"
    "Behavior type,Start (s),Stop (s),Duration (s),Media file name,Image index start,Comment stop"
)


def store_of(source, **reading):
    reading = Reading(**reading)
    return open_store(find_corpus("custom", source, reading), reading, IDLE)


def boris(rows, offset=0):
    """Each row is a subject, a behaviour, its start and its stop."""
    lines = [
        f"one,player #1,{offset},17,10,{who},{what},{'POINT' if start == stop else 'STATE'},"
        f"{start},{stop},NA,C:\\videos\\take.mp4,NA,"
        for who, what, start, stop in rows
    ]
    return "\n".join([BORIS, *lines])


def with_labels(table, cells):
    lines = table.splitlines()
    return "".join(f"{line},{cell}\n" for line, cell in zip(lines, ["label", *cells], strict=True))


@pytest.mark.parametrize("kind", ["frames", "seconds", "boris", "column"])
def test_every_kind_of_label_gives_the_same_events(tmp_path, kind):
    table, names = wide(POSES, frames=NUMBERS), ["kick", "wave"]
    rows = [(names[label], 100 + start, 100 + end) for start, end, label in EVENTS]
    seconds = [(name, start / 10, end / 10) for name, start, end in rows]
    cells = ["|".join(np.compress(row, names)) for row in as_mask(EVENTS, 70, 2)]
    labels = {
        "frames": csv_text(
            [["file", "label", "start", "end"]]
            + [["take.csv", *row] for row in [*rows[::-1], ("Idle", 100, 105), ("WAVE", 110, 112)]]
        ),
        "seconds": csv_text(
            [["file", "label", "start (s)", "end (s)", "fps"]]
            + [["take.csv", *row, 10] for row in seconds]
        ),
        "boris": boris(
            ("No focal subject", name, start, start if start == 15 else end)
            for name, start, end in seconds
        ),
        "column": with_labels(table, ["none", *cells[1:]]),
    }
    saved(tmp_path / "take.csv", table)
    store = store_of(saved(tmp_path / "labels.csv", labels[kind]))
    (track,) = store.tracks
    assert (store.classes, track.events, track.person) == (("kick", "wave"), EVENTS, None)
    assert track.fps == (10 if kind in ("seconds", "boris") else 0)
    stretch = store.read(track, -3, 75)
    np.testing.assert_array_equal(values(stretch)[0], np.pad(POSES, [(3, 5), (0, 0), (0, 0)]))
    assert stretch.start == 97


def test_labels_follow_an_animals_name_and_not_its_prominence(tmp_path):
    animals = np.stack([motion(frames=70, at=300 + 400 * i, scale=1 + i) for i in range(3)])
    saved(tmp_path / "take.csv", deeplabcut(animals))
    rows = [("Mouse2", "chase", 1, 3), ("mouse0", "flee", 1, 3)]
    store = store_of(saved(tmp_path / "events.csv", boris(rows)))
    assert {track.id: track.events for track in store.tracks} == {
        "take.csv (mouse0)": [(10, 30, 1)],
        "take.csv (mouse2)": [(10, 30, 0)],
    }
    for track, order in zip(store.tracks, ([0, 1, 2], [2, 1, 0]), strict=True):
        clip = focused(store.read(track, 0, 70), track.person)
        np.testing.assert_array_equal(values(clip), animals[order])
    with pytest.raises(UserError, match=r"no body called 'Tom'.*mouse0, mouse1, mouse2"):
        store_of(saved(tmp_path / "events.csv", boris([*rows, ("Tom", "flee", 4, 5)])))


def test_a_label_column_may_differ_by_person(tmp_path):
    header, *lines = wide(POSES).splitlines()
    rows = [
        f"{line},{who},{'wave' * (start <= frame < start + 9)}"
        for frame, line in enumerate(lines)
        for who, start in (("a", 5), ("b", 30))
    ]
    store = store_of(saved(tmp_path / "all.csv", "\n".join([f"{header},person,label", *rows])))
    assert [(t.person, t.events) for t in store.tracks] == [(0, [(5, 14, 0)]), (1, [(30, 39, 0)])]
    by_person = "\n".join([f"{header},person,label", *rows[::2], *rows[1::2]])
    with pytest.raises(UserError, match="sort the rows by frame"):
        store_of(saved(tmp_path / "all.csv", by_person))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("file,label,start,end\ntake.csv,wave,70,90", "line 2 of .*after the .* last frame, 69"),
        ("file,label,start,end\ntake.csv,idle,0,9", "no label but background"),
        ("file,label,start,end,split\ntake.csv,a,0,9,train\ntake.csv,a,9,19,test", "another side"),
        ("file,label,start,end\ntake.csv,a,0,9\ntake.csv,b,,19", "line 3 .* a start and an end"),
        (boris([("", "wave", 1, 2)], offset=4), "time offset"),
    ],
)
def test_mistakes_are_named(tmp_path, labels, message):
    saved(tmp_path / "take.csv", wide(POSES))
    with pytest.raises(UserError, match=message):
        store_of(saved(tmp_path / "labels.csv", labels))


def test_a_heading_that_no_table_has_cannot_be_renamed(tmp_path):
    saved(tmp_path / "take.csv", wide(POSES))
    index = saved(tmp_path / "index.csv", "file,label,start,end,Proband\ntake.csv,wave,0,9,ann")
    with pytest.raises(UserError, match=r"(?i)probant"):
        store_of(index, columns="Probant=subject")


def recorded(folder, count, frames=200, subject=lambda take: ""):
    rows = [["file", "label", "start", "end", "subject"]]
    for take in range(count):
        saved(folder / f"take{take}.npy", motion(frames=frames, seed=take))
        rows += [
            [f"take{take}.npy", "ab"[start // 40 % 2], start, start + 20, subject(take)]
            for start in range(10, 200, 40)
        ]
    index = saved(folder / "index.csv", csv_text(rows))
    return open_recordings("custom", index, IDLE, Reading(skeleton="coco17"))


def test_a_subject_stays_on_one_side_and_whole_recordings_choose_the_decoding(tmp_path):
    data = recorded(tmp_path, 10, subject=lambda take: f"s{take // 2}")
    first, second = (int(track.id[4]) for track in data.side("test"))
    assert first // 2 == second // 2 and not data.overlapping
    tracks = held_out(data.store, data.side("train"), 0.15, "validation", by_subject=False)
    assert sorted((t.side, t.frames) for t in tracks) == [("train", 200)] * 7 + [
        ("validation", 200)
    ]


def test_a_lone_recording_of_one_class_after_another_trains_and_tests_each(tmp_path):
    poses = motion(frames=1500)
    saved(tmp_path / "take.npy", poses)
    rows = [["take.npy", "abcde"[at // 300], at + 5, at + 25] for at in range(0, 1500, 30)]
    index = saved(tmp_path / "index.csv", csv_text([["file", "label", "start", "end"], *rows]))
    data = open_recordings("custom", index, IDLE, Reading(skeleton="coco17", repair=False))
    rest = held_out(data.store, data.side("train"), 0.15, "validation", by_subject=False)
    tracks = [*rest, *data.side("test")]
    trained, watched, tested = (
        np.bincount([e.label for t in tracks if t.side == side for e in t.events], minlength=5)
        for side in ("train", "validation", "test")
    )
    assert trained.min() >= 5 and tested.min() >= 1 and 4 <= watched.sum() <= 8
    assert sorted(t.first + e.start for t in tracks for e in t.events) == [row[2] for row in rows]
    assert sum(track.frames for track in tracks) == 1500

    # A stretch ends where its part does.
    number, middle = data.places[data.test[-1]]
    ((clips, labels),), track = data.stretches([data.test[-1:]], 101), data.tracks[number]
    own = poses[int(track.first) :][: track.frames, :, :2], as_mask(track.events, track.frames, 5)
    for got, whole in zip((clips.joints[0, 0], labels[0]), own, strict=True):
        padded = np.pad(whole, [(50, 50), *[(0, 0)] * (whole.ndim - 1)])
        np.testing.assert_array_equal(got, padded[middle : middle + 101])


def test_named_animals_link_their_recordings_unless_every_file_has_those_names(tmp_path):
    def subjects(pair):
        rows = [["file", "label", "start", "end", "subject"]]
        for take in range(4):
            table = deeplabcut(np.stack([motion(seed=take), motion(at=700)]))
            saved(tmp_path / f"{take}.csv", table.replace("mouse", pair(take)))
            rows += [[f"{take}.csv", "light", 0, 1, "No focal subject"]]
            rows += [[f"{take}.csv", "groom", 2, 4, f"{pair(take)}1"]]
        corpus = find_corpus("custom", saved(tmp_path / "index.csv", csv_text(rows)), Reading())
        assert all(source.labelled_slots == [0] for source in corpus.list_sources())
        return [source.subject for source in corpus.list_sources()]

    assert subjects(lambda take: "xy"[take % 2]) == ["x1", "y1", "x1", "y1"]
    assert subjects(lambda take: "mouse") == [""] * 4


def test_a_label_does_not_last_through_a_long_absence(tmp_path):
    table = wide(POSES, frames=[*range(30), *range(33, 43), *range(300, 330)])
    cells = ["wave" * (20 <= row < 50) for row in range(70)]
    (track,) = store_of(saved(tmp_path / "all.csv", with_labels(table, cells))).tracks
    assert track.events == [(20, 43, 0), (300, 310, 0)]


def test_ten_times_the_frames_take_no_more_memory_to_prepare(tmp_path):
    peaks = []
    for frames in (1100, 11_000):
        saved(tmp_path / "take.npy", motion(frames=frames))
        index = saved(tmp_path / "index.csv", "file,label,start,end\ntake.npy,wave,0,9")
        tracemalloc.start()
        store_of(index, skeleton="coco17", repair=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2**20  # Its frames are 2.2 MB.


def test_classes_mirror_each_other_by_name():
    names = ["Left kick", "leftover", "right_kick", "turn left", "left to right", "right to left"]
    assert mirror_classes(names) == [2, 1, 0, 3, 5, 4]


def test_the_demo_is_mostly_idle_and_tests_other_subjects():
    data = open_recordings("demo", None, IDLE, Reading(repair=False))
    acting = sum(end - start for track in data.tracks for start, end, _ in track.events)
    assert 0.3 < acting / sum(track.frames for track in data.tracks) < 0.5
    assert {t.subject for t in data.side("test")}.isdisjoint(t.subject for t in data.side("train"))


@pytest.mark.reference
def test_precog_has_its_published_size(shared):
    source = shared / "datasets/precog/precog.zip"
    data = open_recordings("precog", source, IDLE, Reading(repair=False))
    assert (len(data.side("train")), len(data.side("test"))) == (36, 36)
    assert all(int(track.id.split("_")[1]) % 2 for track in data.side("train"))
    assert sum(track.frames for track in data.tracks) == 19_219
    start, end, label = data.tracks[0].events[0]
    assert (data.tracks[0].id, start, end, data.classes[label]) == ("Seq1_1", 37, 74, "right punch")
    clips = open_dataset("precog", source, Reading(repair=False))
    assert len(clips.ids) == sum(len(track.events) for track in data.tracks)
