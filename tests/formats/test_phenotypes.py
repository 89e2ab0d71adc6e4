import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from metalloy import InputError
from metalloy.formats.phenotypes import cells as cell_reader
from metalloy.formats.phenotypes import values
from metalloy.formats.phenotypes.ids import match_ids, read_sample_list
from metalloy.formats.phenotypes.table import Column, read_phenotypes

CLEAN = "IID\tsick\tbmi\tsite\n007\t1\t21.5\tnorth\n1e5\t0\tNA\tsouth\n12\t1\t-0.25\tNA\n"
NAMES = ["sick", "bmi", "site"]


def assert_clean(table):
    read = read_phenotypes(table, NAMES)
    assert read.ids["IID"].to_list() == ["007", "1e5", "12"]
    np.testing.assert_array_equal(values.status(read.columns["sick"]), [1, 0, 1])
    np.testing.assert_array_equal(values.covariate(read.columns["bmi"]), [21.5, np.nan, -0.25])
    site = values.covariate(read.columns["site"])
    assert site.levels == ["north", "south"]
    np.testing.assert_array_equal(site.codes, [0, 1, np.nan])


def quoted(text, separator):
    return "".join(
        separator.join(f'"{c}"' for c in row.split("\t")) + "\n" for row in text.splitlines()
    )


SAVED = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", " , "),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN.replace(".", ","), ","),
    "aligned with spaces": "  " + CLEAN.replace("\t", "   "),
    "quoted between spaces": quoted(CLEAN, " "),
    "spaces in the header only": CLEAN.replace("\t", " ", 3),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title and empty rows": "Our study, final\t\t\t\n\n" + CLEAN.replace("\n", "\n\t\t\t\n\n"),
    "upper case": CLEAN.upper().replace("1E5", "1e5"),
    "PLINK's header": "#" + CLEAN,
    "empty for missing": CLEAN.replace("NA", ""),
    "dot for missing": CLEAN.replace("NA", "."),
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "R's row names": '"IID" "sick" "bmi" "site"\n'
    + "".join(f'"{n}" {row}\n' for n, row in enumerate(quoted(CLEAN, " ").splitlines()[1:], 1)),
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "table.txt").write_bytes(text.encode())
    assert_clean(tmp_path / "table.txt")


def test_polars_and_the_row_reader_agree_on_mangled_tables(tmp_path, monkeypatch):
    def outcome():
        try:
            _, lines, text = cell_reader.read_cells(tmp_path / "table.txt", ["IID", "bmi", "site"])
        except InputError as error:
            return str(error)
        return lines.to_list(), text.rows()

    random, texts = np.random.default_rng(0), [*SAVED.values(), CLEAN.replace("\t", " ")]
    for _ in range(400):
        text = texts[random.integers(len(texts))]
        for at in random.integers(len(text) // 3, len(text), random.integers(3)):
            stray = random.choice(["", '"', " ", "\t", ",", "\n", "$", "#"])
            text = text[:at] + stray + text[at + random.integers(2) :]
        (tmp_path / "table.txt").write_bytes(text.encode())
        monkeypatch.setattr(cell_reader, "_REGULAR_CELLS", int(random.choice([1, 5, 100])))
        quick = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(cell_reader, "_regular_cells", lambda *_: None)
            assert quick == outcome(), repr(text)


@pytest.mark.parametrize("text", [CLEAN, CLEAN.replace("\t", " "), quoted(CLEAN, ",")])
def test_ordinary_tables_are_not_read_row_by_row(tmp_path, monkeypatch, text):
    monkeypatch.delattr(cell_reader, "_checked")
    (tmp_path / "table.txt").write_text(text)
    assert_clean(tmp_path / "table.txt")


def test_gzip_workbooks_and_data_frames(tmp_path):
    (tmp_path / "table.tsv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(tmp_path / "table.tsv.gz")

    rows = [["007", True, 21.5, "north"], ["1e5", False, None, "south"], [12, True, -0.25, None]]
    book = openpyxl.Workbook()
    book.active.append(["Notes", "on the next sheet"])
    sheet = book.create_sheet()
    for row in (["Our study"], [], ["IID", *NAMES], *rows):
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    assert_clean(tmp_path / "table.xlsx")

    frame = pd.DataFrame(rows, columns=["IID", *NAMES])
    assert_clean(frame)
    assert_clean(
        pl.read_csv(
            CLEAN.encode(), separator="\t", null_values="NA", schema_overrides={"IID": pl.String}
        )
    )
    assert_clean(
        frame.set_index("IID").astype({"site": "category", "sick": float, "bmi": "Float64"})
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", b"", "is empty"),
        ("a.tsv", CLEAN.splitlines()[0].encode(), "no rows"),
        ("a.tsv", CLEAN.replace("bmi", "bmi2").encode(), "no column bmi.*Did you mean bmi2"),
        ("a.tsv", CLEAN.replace("IID", "eid").encode(), "--sample-column"),
        ("a.tsv", CLEAN.replace("site", "bmi").encode(), "2 columns named bmi"),
        ("a.tsv", CLEAN.replace("12", "007").encode(), r"repeated: '007' \(row 2\)"),
        ("a.tsv", CLEAN.replace("1e5", "").encode(), "row 3 has no sample ID"),
        ("a.tsv", CLEAN[:-6].encode(), "row 4: 3 cells, but the header has 4"),
        ("a.tsv", CLEAN.replace("north", '"north').encode(), "quote is never closed"),
        ("a.tsv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.tsv.gz", gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("a.xlsx", CLEAN.encode(), "not a whole Excel workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_phenotypes(tmp_path / name, NAMES)


def test_an_oxford_sample_file_has_a_line_of_types(tmp_path):
    (tmp_path / "table.sample").write_text(CLEAN.replace("\n", "\n0\tB\tC\tD\n", 1))
    assert_clean(tmp_path / "table.sample")


def test_no_rows_of_a_workbook_are_lost_silently(tmp_path):
    book = openpyxl.Workbook()
    for line in CLEAN.splitlines():
        book.active.append(line.split("\t"))
    book.save(tmp_path / "whole.xlsx")

    def edited(old, new):
        with (
            zipfile.ZipFile(tmp_path / "whole.xlsx") as whole,
            zipfile.ZipFile(tmp_path / "edited.xlsx", "w") as copy,
        ):
            assert old in whole.read("xl/worksheets/sheet1.xml")
            for name in whole.namelist():
                copy.writestr(name, whole.read(name).replace(old, new))
        return tmp_path / "edited.xlsx"

    assert_clean(edited(b'ref="A1:D4"', b'ref="A1:D2"'))
    with pytest.raises(InputError, match="not a whole Excel workbook"):
        read_phenotypes(edited(b"</sheetData>", b""), NAMES)
    with pytest.raises(InputError, match="is not a file"):
        read_phenotypes(tmp_path / "absent.xlsx", NAMES)
    book.copy_worksheet(book.active)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match="Sheet, Sheet Copy each have the columns"):
        read_phenotypes(tmp_path / "two.xlsx", NAMES)


def column(cells):
    text = pl.Series(cells.split()).replace("NA", None)
    return Column("x", text, "table.tsv", pl.int_range(2, len(text) + 2, eager=True))


@pytest.mark.parametrize(
    "cells",
    [
        "1 0 NA",
        "2 1 -9",
        "2.0 1.0 -9.0",
        "1.0E+00 0E-01 NA",
        "Case CONTROL -9",
        "TRUE false NA",
        "yes No NA",
    ],
)
def test_codings_of_status(cells):
    np.testing.assert_array_equal(values.status(column(cells)), [1, 0, np.nan])


def test_a_mix_of_codings_needs_the_values_named():
    with pytest.raises(InputError, match="--case-values 2 --control-values 1"):
        values.status(column("0 1 2"))
    with pytest.raises(InputError, match="not a known coding"):
        values.status(column("case control maybe"))
    with pytest.raises(InputError, match="no cell holds 3"):
        values.status(column("0 1 2"), ["3"])
    np.testing.assert_array_equal(values.status(column("0 1 2"), ["2"], ["1"]), [np.nan, 0, 1])
    np.testing.assert_array_equal(values.status(column("0 1 2 NA"), ["1", "2"]), [0, 1, 1, np.nan])


@pytest.mark.parametrize(
    ("cells", "missing"),
    [("-9 0 900", True), ("-9 -1.5 0.2 1", True), ("-999 20 30", True), ("-9 -20 15", False)],
)
def test_minus_nine_is_never_silently_a_number(cells, missing, caplog):
    with caplog.at_level("INFO"):
        assert np.isnan(values.numbers(column(cells))[0]) == missing
    assert ("read as missing" if missing else "read as a number") in caplog.text


def test_text_covariates_have_their_missing_codes():
    read = values.covariate(column("b -9 -9 -9 A NA a"))
    assert read.levels == ["a", "b"]
    np.testing.assert_array_equal(read.codes, [1, np.nan, np.nan, np.nan, 0, np.nan, 0])


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        ("1.5 2 <0.1 4", r"'<0.1' \(row 4\)"),
        ("1 2 inf", "'inf'"),
        ("never never never never 12 3.5 20", "'never'"),
        ("1,234 2,500 12", "'1,234'"),
        ("1,5 2,25 1.234", "'1.234'"),
    ],
)
def test_stray_or_ambiguous_numbers_are_shown(cells, shown):
    with pytest.raises(InputError, match=f"table.tsv, column x.*{shown}"):
        values.covariate(column(cells))


def test_sex_as_zero_and_one_is_ambiguous():
    assert values.sexes(column("M female 1 2 0 NA")).tolist() == [1, 2, 1, 2, 0, 0]
    with pytest.raises(InputError, match="which sex is male"):
        values.sexes(column("0 1 1"))


def ids(text):
    rows = [[None, *entry.split(":")][-2:] for entry in text.split()]
    return pl.DataFrame(rows, schema={"FID": pl.String, "IID": pl.String}, orient="row")


@pytest.mark.parametrize(
    ("samples", "others", "rows"),
    [
        ("007 7 1e5", "100000 7 007", [2, 1, -1]),
        ("f:1 g:1", "g:1 f:1", [1, 0]),
        ("f:1 g:2", "h:1 g:2", [-1, 1]),
        ("f:1 g:2", "0:2 0:1", [1, 0]),
        ("f:1 g:1", "g_1 f_1", [1, 0]),
        ("a b", "b_b a_a", [1, 0]),
        ("1 2", "f:1 g:1 g:2", [-1, 2]),
    ],
)
def test_ids_match_as_text_and_never_ambiguously(samples, others, rows):
    assert match_ids(ids(samples), ids(others)).tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        "f a\ng b\n",
        "#FID\tIID\nf\ta\n\ng\tb\n",
        "FID,IID\r\nf,a\r\ng,b",
        "a\nb\nb\n",
        "#IID\tSEX\na\t1\nb\t2\n",
        "IID,reason\na,related\nb\n",
    ],
)
def test_sample_lists(tmp_path, text):
    (tmp_path / "keep").write_text(text)
    assert read_sample_list(tmp_path / "keep")["IID"].to_list() == ["a", "b"]
