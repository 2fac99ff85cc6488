"""Formats that pack their values: what they hide from a library, and what they expand to."""

import pickle
import zipfile

import h5py
import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from skeljax.data.datasets import custom
from skeljax.data.readers import read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import motion, saved, values, wide

POSES = motion()
HEADER, *ROWS = (line.split(",") for line in wide(POSES).splitlines())
GROWS = "would unpack to .* times its size"


def xlsx(path, **cells):
    book = openpyxl.Workbook()
    for row in [HEADER, *([*map(float, row)] for row in ROWS)]:
        book.active.append(row)
    book.active["ZZ900000"].number_format = "0.0"  # An empty cell takes no room.
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def ods(path, more=""):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = [map(text.format, HEADER), *(map(number.format, row) for row in ROWS)]
    table = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows) + more
    table += (
        '<table:table-row table:number-rows-repeated="900000">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    return path


def refused(path, cause):
    with pytest.raises(UserError, match=f"{path.name}: .*{cause}"):
        read_clip(path, Reading())


def test_a_workbooks_error_is_refused_as_in_csv(tmp_path):
    for path in (xlsx(tmp_path / "a.xlsx", C3="#N/A"), ods(tmp_path / "a.ods")):
        expected = POSES.copy()
        expected[1, 0] *= path.suffix == ".ods"
        np.testing.assert_array_equal(values(read_clip(path, Reading()))[0], expected)
    refused(xlsx(tmp_path / "b.xlsx", C3="#DIV/0!"), "line 3: '#DIV/0!' in column 3")
    error = (
        '<table:table-row><table:table-cell office:value-type="float" office:value="6"/>'
        '<table:table-cell office:value-type="string" office:string-value="" '
        'calcext:value-type="error"><text:p>#REF!</text:p></table:table-cell></table:table-row>'
    )
    refused(ods(tmp_path / "b.ods", error), "line 8: '#REF!' in column 2")


def test_a_workbook_that_expands_hugely_is_refused(tmp_path):
    refused(xlsx(tmp_path / "far.xlsx", CA1000000=1), GROWS)
    repeated = (
        '<table:table-row table:number-rows-repeated="50000"><table:table-cell office:value="1" '
        'office:value-type="float" table:number-columns-repeated="1000"/></table:table-row>'
    )
    refused(ods(tmp_path / "a.ods", repeated), GROWS)
    with zipfile.ZipFile(xlsx(tmp_path / "a.xlsx")) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'a' * 30_000}</t></si></sst>"
    parts["xl/worksheets/sheet1.xml"] = '<c r="A1" t="s"><v>0</v></c>' * 3000
    with zipfile.ZipFile(tmp_path / "texts.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    refused(tmp_path / "texts.xlsx", GROWS)


def test_parquet_that_expands_hugely_is_refused(tmp_path):
    nothing = pyarrow.nulls(1_000_000, pyarrow.float32())
    text = pyarrow.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["a" * 100_000])
    for columns in (dict.fromkeys(HEADER, nothing), {"note": text}):
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
        refused(tmp_path / "a.parquet", GROWS)


def test_rows_that_pandas_dropped_are_lost_frames_in_parquet_too(tmp_path):
    import pandas

    table = pandas.DataFrame(np.float32(ROWS), columns=HEADER).drop(columns="frame").drop([2, 3])
    table.to_parquet(tmp_path / "a.parquet")
    expected = POSES * ~np.isin(range(6), [2, 3])[:, None, None]
    np.testing.assert_array_equal(values(read_clip(tmp_path / "a.parquet", Reading()))[0], expected)


@pytest.mark.parametrize("name", ["a.h5", "a.slp"])
def test_hdf5_must_hold_its_data(tmp_path, name):
    path, other = tmp_path / name, saved(tmp_path / "other", bytes(400))
    for options, cause in [
        ({"shape": (1, 2, 2, 10**10), "chunks": (1, 2, 2, 100)}, GROWS),
        ({"shape": (1, 2, 2, 25), "external": str(other)}, "takes 'tracks' from another file"),
    ]:
        with h5py.File(path, "w") as file:
            file.create_dataset("tracks", dtype="f4", **options)
        refused(path, cause)
    with h5py.File(path, "w") as file:
        file["tracks"] = h5py.ExternalLink(str(other), "/")
    refused(path, "takes 'tracks' from another file")


def test_arrays_that_expand_hugely_are_refused(tmp_path):
    nest = [[[[1.0] * 3] * 1000] * 1000] * 1000
    refused(saved(tmp_path / "a.pkl", pickle.dumps({"keypoint": nest})), GROWS)
    for frame in (0, 1, 99_999):
        saved(tmp_path / f"frames/{frame}.npy", np.ones(1662))
    refused(tmp_path / "frames", GROWS)
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((100, 2000, 17, 3)), y=np.zeros(100))
    with pytest.raises(UserError, match=GROWS):
        custom.catalogue(tmp_path / "a.npz", Reading(), 1)


def test_hdf5_with_damaged_texts_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["node_names"] = ["snout", "tail"]
    refused(tmp_path / "a.h5", "holds node_names")
    content = bytearray((tmp_path / "a.h5").read_bytes())
    first = content.index(b"GCOL") + 16
    content[first : first + 16] = bytes(16)
    refused(saved(tmp_path / "b.h5", bytes(content)), f"is damaged at byte {first:,}")
