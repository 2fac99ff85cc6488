"""DeepLabCut's CSV: header rows for scorer, [individuals], bodyparts and coords."""

from collections.abc import Iterator

from skeljax.data.readers.mediapipe import joint_columns, pose
from skeljax.data.readers.recording import Detection, Recording
from skeljax.data.readers.table import Table, column_key
from skeljax.data.readers.timeline import numbered_rows
from skeljax.skeleton import joint_key


def is_header(cells: list[str]) -> bool:
    return _label(cells) in ("individuals", "bodyparts") and not {"x", "y"} <= set(cells)


def read(table: Table) -> Recording:
    rows = iter(table)
    several = _label(table.header) == "individuals"
    parts = next(rows, []) if several else table.header
    coords = [column_key(cell) for cell in next(rows, [])]
    if _label(parts) != "bodyparts" or _label(coords) != "coords":
        raise table.error("expected DeepLabCut's header rows, bodyparts and then coords.")
    table.top = table.line
    frames = coords.index("coords")
    headings: dict[str, list[tuple[str, str] | None]] = {}
    for column, axis in enumerate(coords):
        who = table.cell(table.header, column) if several else ""
        # "single" holds the landmarks of the arena.
        if axis in ("x", "y", "z", "likelihood") and who != "single":
            own = headings.setdefault(who, [])
            own += [*[None] * (column - len(own)), (joint_key(table.cell(parts, column)), axis)]
    animals = {who: joint_columns(table, own) for who, own in headings.items()}
    names = list(next(iter(animals.values()), ()))
    shapes = {tuple((name, len(axes)) for name, axes in own.items()) for own in animals.values()}
    if len(names) < 2 or len(shapes) != 1:
        raise table.error("every individual needs the same body parts, and at least two.")
    dimensions = 3 if "z" in coords else 2
    columns = {who: [c for axes in own.values() for c in axes] for who, own in animals.items()}

    def detections() -> Iterator[Detection]:
        previous = None
        for frame, row in numbered_rows(table, frames):
            if frame == previous:
                raise table.error(f"frame {frame} is listed twice. Remove the repeat.")
            previous = frame
            for who, own in columns.items():
                values = table.numbers(row, own, len(own) // len(names))
                yield Detection(frame, pose(values, len(names), dimensions), who)

    return Recording(detections(), names, one_body=len(animals) == 1)


def _label(cells: list[str]) -> str:
    return column_key(next(filter(None, cells), ""))
