"""Races of training steps, inference and Fisher encoding, and the rows that they give."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from bench.cases import Case, Variant
from bench.race import Contender, Timing, race
from bench.tables import Row, milliseconds, ratio, verdict

CHECKED = "with repair and checks"
MIXED = "mixed"  # our use of bfloat16 on a CPU, and the like of PyTorch's autocast


@functools.cache
def peaks(gpu: bool) -> tuple[float, float]:
    """Operations a second in a large matrix product, and bytes a second in a large copy."""
    size, volume = 8192 if gpu else 2048, 2**30 if gpu else 2**28
    both = {
        "product": ("bench.ours", "matrix_product", size),
        "copy": ("bench.ours", "copy", volume),
    }
    best = {name: min(timing.seconds) for name, timing in race(both, {}, 5).items()}
    return 2 * size**3 / best["product"], 2 * volume / best["copy"]


def variants(case: Case, precision: str, gpu: bool, compiled: bool) -> list[Variant]:
    """The ways to run PyTorch. On a CPU, it may gain from normalising in our groups."""
    from bench.ours import schedule

    groups = schedule(case.batch).groups if case.work == "train" and not gpu else 1
    eager = [Variant(precision, gpu, groups=count) for count in sorted({1, groups})]
    return eager + [Variant(precision, gpu, compiled=True)] * compiled


def _race(case: Case, precision: str, gpu: bool, compiled: bool, rounds: int) -> dict[str, Timing]:
    setting = MIXED if precision == "bfloat16" and not gpu else precision
    ours: dict[str, Contender] = {"ours": ("bench.ours", "build", case, setting)}
    peers: dict[str, Contender] = {
        variant.name: ("bench.pytorch", "build", case, variant)
        for variant in variants(case, precision, gpu, compiled)
    }
    if precision == "float32" and case.onnxruntime:
        peers["onnxruntime"] = ("bench.pytorch", "exported", case)
    if precision == "float32" and case.checked:
        ours[CHECKED] = ("bench.ours", "checked", case)
    return race(ours, peers, rounds)


def model_rows(
    case: Case, precisions: Sequence[str], gpu: bool, compiled: bool, rounds: int
) -> Iterator[Row]:
    """Each precision races its like. Our faster one is also set against the fastest peer."""
    races = {p: _race(case, p, gpu, compiled, rounds) for p in case.precisions(precisions)}
    columns = {} if gpu else {"bfloat16": f"{MIXED} against bfloat16 autocast"}
    yield _speed(case.name, races, "ours", case.targets, columns)
    if CHECKED in races.get("float32", {}):
        yield _speed(
            f"{case.name}, {CHECKED}", {"float32": races["float32"]}, CHECKED, case.targets
        )
    usual = "bfloat16" if gpu else "float32"
    if usual in races:
        yield _costs(case, races[usual], gpu)


def _speed(
    name: str,
    races: dict[str, dict[str, Timing]],
    side: str,
    targets: dict[str, float],
    columns: dict[str, str] | None = None,
) -> Row:
    """`side` is our contender, and `columns` has the headings that are not a precision's name."""
    ratios, times, pairs = {}, {}, []
    for precision, timings in races.items():
        ours, (peer, theirs) = timings[side], list(timings.items())[-1]
        ratios[(columns or {}).get(precision, precision)] = ratio(
            ours, theirs, targets.get(precision)
        )
        both = " / ".join(milliseconds(each.median) for each in (ours, theirs))
        times[f"ms in {precision}, ours / peer"] = f"{both} ({peer})"
        pairs.append((ours.median, theirs.median))
    if len(pairs) > 1:
        our_best, their_best = map(min, zip(*pairs, strict=True))
        ratios["Fastest of each"] = f"{their_best / our_best:.2f}"
    figures = {p: {k: dataclasses.asdict(t) for k, t in each.items()} for p, each in races.items()}
    return Row("Against the fastest peer", {"Work": name, **ratios, **times}, figures)


def _costs(case: Case, timings: dict[str, Timing], gpu: bool) -> Row:
    from bench.pytorch import least_work

    ours, theirs = timings["ours"], list(timings.values())[-1]
    (operations, numbers), (flops, bandwidth) = least_work(case), peaks(gpu)
    floors = [operations / flops, numbers * (2 if gpu else 4) / bandwidth]
    in_time = verdict(ours.first_call <= case.first_call, case.first_call)
    lean = verdict(ours.peak_bytes <= theirs.peak_bytes, case.work == "train" and "the peer's")
    cells = {
        "Work": case.name,
        "First call, s": f"{ours.first_call:.1f}{in_time}",
        "Peak GB, ours / peer": " / ".join(f"{t.peak_bytes / 1e9:.1f}" for t in (ours, theirs))
        + lean,
        "Floors": "{:.1f} / {:.0f}".format(*(ours.median / floor for floor in floors)),
    }
    return Row("First call and memory", cells, {"floor_seconds": floors})


def fisher_rows(name: str, components: int, target: float | None, rounds: int) -> Iterator[Row]:
    ours, peer = ({side: (f"bench.{side}", "fisher", components)} for side in ("ours", "scikit"))
    targets = {"float32": target} if target else {}
    yield _speed(name, {"float32": race(ours, peer, rounds)}, "ours", targets)
