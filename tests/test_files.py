"Real files: every format, few tries, and nothing misread."

import csv
import decimal
import gzip
import os
import re
import shlex
from pathlib import Path
from zipfile import ZipFile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mbfpca import load
from mbfpca.cli._files import Dialect, read_chunks, read_whole
from mbfpca.cli._outputs import table_writer
from mbfpca.tables.columns._reader import ColumnReader

FIT = "fit --sensitive sex --label hired --tau 0.05 --force -o out"


@pytest.fixture
def table(people):
    return people[:120]


def read(path, thousands=None, **dialect):
    reader, problems = ColumnReader(decimal=dialect.get("decimal"), thousands=thousands), []
    found = reader.fit_transform(read_whole(Path(path), Dialect(**dialect)), problems)
    assert problems == []
    return found.reset_index(drop=True).astype({"city": str, "sex": str, "hired": str})


WRITERS = {
    "f.csv.gz": (lambda t, p: t.to_csv(p, index=False), {}),
    "f.tsv.xz": (lambda t, p: t.to_csv(p, index=False, sep="\t"), {}),
    "f.csv.zip": (lambda t, p: t.to_csv(p, index=False), {}),
    "f.csv.zst": (
        lambda t, p: p.write_bytes(pa.compress(t.to_csv(index=False).encode(), "zstd", True)),
        {},
    ),
    "f.parquet.gzip": (lambda t, p: t.to_parquet(p, compression="gzip"), {}),
    "mark.csv": (
        lambda t, p: t.to_csv(p, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_ALL),
        {},
    ),
    "wide.csv": (lambda t, p: t.to_csv(p, index=False, encoding="utf-16"), {"encoding": "utf-16"}),
    "f.xlsx": (lambda t, p: t.to_excel(p, index=False), {"thousands": ".", "decimal": ","}),
    "folder": (
        lambda t, p: dd.from_pandas(t, 12).to_parquet(p),
        {"thousands": ".", "decimal": ","},
    ),
    "f.data": (
        lambda t, p: p.write_text(t.to_string(header=False, index=False), encoding="utf-8"),
        {"separator": "space", "columns": "pay,hours,age,debt,rent,kids,city,sex,hired"},
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(table, tmp_path, name):
    write, dialect = WRITERS[name]
    write(table, tmp_path / name)
    pd.testing.assert_frame_equal(
        read(tmp_path / name, **dialect), table, check_dtype=False, check_column_type=False
    )


def test_text_flags_leave_a_parquet_decimal_alone(table, tmp_path):
    table.assign(pay=decimal.Decimal("1.250")).to_parquet(tmp_path / "f.parquet")
    assert (read(tmp_path / "f.parquet", thousands=".", decimal=",").pay == 1.25).all()


def test_a_long_file_is_read_across_chunks(table, tmp_path, monkeypatch):
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", 70)
    (tmp_path / "f.csv").write_text("\n\n" + table.to_csv(index=False), encoding="utf-8")
    pd.testing.assert_frame_equal(
        read(tmp_path / "f.csv"), table, check_dtype=False, check_column_type=False
    )


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("f.csv", lambda text: text.split("\n", 1)[1], "There is no column"),
        ("f.csv", lambda text: text[:-12], "row 121: it has fewer values"),
        (
            "f.csv",
            lambda text: text.replace("Ulm", "Ulm,Donau", 1),
            "row 4: it has too many values",
        ),
        (
            "f.csv",
            lambda text: text.replace("Ulm", '"Ulm', 1),
            "row 4: it has too many values, or a quote",
        ),
        ("f.csv", lambda text: text.replace(",yes", ',"yes', 1), "a quote that is not closed"),
        ("f.csv", lambda text: text.replace(",yes", ',"yes', 2), "a quote that is not closed"),
        ("f.csv.gz", lambda text: text, "not what its name says"),
        (
            "f.csv",
            lambda text: text.replace(",", " "),
            "--separator with a character, tab or space",
        ),
        ("f.csv", lambda text: "1.5,2,3\n4,5,6\n", "holds numbers, and no names"),
        ("f.csv", lambda text: "", "no rows of data"),
        ("f.csv", lambda text: text.replace(",yes", ",yes.", 1), "in how it is typed"),
        ("f.json", lambda text: '{"sex": ["f", "m"],\n"pay": [1, 2]}', "f.json"),
        ("f.parquet", lambda text: text, "not what its name says"),
    ],
)
def test_what_would_be_misread_is_refused(cli, table, name, edit, message):
    Path(name).write_text(edit(table.to_csv(index=False)), encoding="utf-8")
    status, _, messages = cli(FIT, name)
    assert status == 2 and message in messages


@pytest.mark.slow
def test_one_run_ends_with_the_flags_that_settle_everything(cli, one_probe, table):
    messy = table.assign(
        name=[f"P{k}" for k in table.index],
        debt=table.debt.mask(table.index == 3, "?"),
        void="",
        essay=pd.Series({0: "word " * 50_000}),
        twin=1,
    )
    messy.rename(columns={"twin": "rent"}).to_csv("f.csv", index=False)
    status, _, messages = cli(FIT, "f.csv")
    flags = shlex.split(messages.splitlines()[-1].removeprefix("To go on, add: "))
    assert status == 2 and sorted(flags[1::2]) == ["?", "name", "rent"]
    assert cli(FIT, "f.csv", *flags, "--drop", "essay")[0] != 2
    assert cli(f"{FIT} --keep pay --keep hours --keep city", "f.csv")[0] != 2
    assert list(load("out/model.json").encoder_.categories_) == ["pay", "hours", "city"]


def test_codes_are_never_quantities(cli, one_probe, table):
    table.assign(zip=np.resize(["02134", "10001"], 120), case=7 * table.index[::-1]).to_csv(
        "f.csv", index=False
    )
    status, _, messages = cli(FIT, "f.csv")
    assert status == 2 and "--categorical zip" in messages
    assert "--numeric case" in messages
    assert cli(f"{FIT} --categorical zip --numeric case", "f.csv")[0] != 2
    assert load("out/model.json").encoder_.categories_["case"] is None


@pytest.mark.parametrize("retyped", ["köln", "Köln.", "Ｋöln"])
def test_a_category_typed_in_two_ways_gets_a_note(cli, one_probe, table, retyped):
    table.assign(city=table.city.mask(table.index == 1, retyped)).to_csv("f.csv", index=False)
    assert "'city' has categories that differ only in how" in cli(FIT, "f.csv")[2]


@pytest.mark.slow
def test_transform_streams_and_matches_names_loosely(cli, one_probe, table, monkeypatch):
    table.to_csv("f.csv", index=False)
    cli(FIT, "f.csv")
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", 100)
    table.assign(debt=table.debt.mask(table.index >= 90)).replace("Köln", "Ko\u0308ln").rename(
        columns={"pay": " PAY", "hours": "Hou rs", "kids": "ki-ds"}
    ).to_csv("new.csv", index=False)
    status, _, messages = cli("transform out/model.json new.csv -o z.csv")
    assert status == 2 and "row 92, column 'debt'" in messages and not Path("z.csv").exists()
    status, _, messages = cli("transform out/model.json new.csv --empty average -o z.csv")
    assert status == 0 and messages.count("'debt'") == 1 and "30 of 120 rows" in messages
    pd.testing.assert_frame_equal(
        pd.read_csv("z.csv")[:90], pd.read_csv("out/representation.csv")[:90]
    )


def test_a_file_that_needs_flags_serves_as_groups(cli, one_probe, table):
    Path("f.csv").write_text(
        "Staff\n" + table.to_csv(index=False, sep=";", decimal=","), encoding="cp1252"
    )
    table[["pay"]].to_csv("z.csv", index=False)
    assert (
        cli(
            "audit z.csv --groups f.csv --sensitive sex --skip-rows 1 --decimal , --encoding cp1252"
        )[0]
        == 1
    )


def test_a_file_past_the_limit_is_refused_unread(cli):
    with Path("f.csv").open("wb") as file:
        file.truncate(10**9 + 1)
    assert "limit of 1 GB" in cli(FIT, "f.csv")[2]


def test_an_empty_column_is_named_and_stops_nothing(cli, one_probe, table):
    table.assign(void="").to_csv("f.csv", index=False)
    status, _, messages = cli(FIT, "f.csv")
    assert status != 2 and "'void' is empty, so it was left out" in messages
    assert not load("out/model.json").columns_.set_index("column").used["void"]


@pytest.mark.parametrize(("mark", "name"), [(" ", "space"), ("\t", "tab"), ("\t", "\\t")])
def test_spaces_and_tabs_respect_quotes(table, tmp_path, mark, name):
    table = table.assign(city=table.city + mark + "Nord")
    table.to_csv(tmp_path / "f.txt", index=False, sep=mark)
    assert read(tmp_path / "f.txt", separator=name).city.tolist() == table.city.tolist()


@pytest.mark.parametrize("key_in_files", [False, True])
def test_a_folders_keys_and_mixed_types(tmp_path, key_in_files):
    for folder, key, pay in [
        ("007", "007", [1, 2]),
        ("7", "7", [2.5]),
        ("__HIVE_DEFAULT_PARTITION__", None, [4.5]),
    ]:
        (tmp_path / f"zip={folder}").mkdir()
        part = pd.DataFrame({"pay": pay, "zip": pd.array([key] * len(pay), "string")})
        part[["pay", "zip"] if key_in_files else ["pay"]].to_parquet(
            tmp_path / f"zip={folder}/0.parquet"
        )
    found = read_whole(tmp_path, Dialect()).sort_values("pay")
    assert found.pay.tolist() == [1, 2, 2.5, 4.5] and found.zip.fillna("").tolist() == [
        "007",
        "007",
        "7",
        "",
    ]


def test_a_pipe_is_refused_for_what_it_is(cli):
    os.mkfifo("piped")
    assert "is a pipe" in cli(FIT, "piped")[2] and "is a pipe" in cli(FIT, "-")[2]


def test_an_accent_stored_in_two_ways_is_one_category(table, tmp_path):
    table.assign(city=table.city.mask(table.index == 0, "Ko\u0308ln")).to_csv(
        tmp_path / "f.csv", index=False
    )
    assert read(tmp_path / "f.csv").city.tolist() == table.city.tolist()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("pay, net;age\n007;x\n", ["pay, net", "age"]),
        ("pay (a; b),age,sex\n007,x,y\n", ["pay (a; b)", "age", "sex"]),
        ('"pay, a, b"|age\n007|x\n', ["pay, a, b", "age"]),
        ('"pay\n(net)";age\n007;x\n', ["pay\n(net)", "age"]),
        ('pay, "age, years"\r007, "x, y"\r', ["pay", "age, years"]),
        ("pay\n007\n", ["pay"]),
        ("pay;note\n007;a\0b, c\n", ["pay", "note"]),
    ],
)
def test_the_header_shows_the_separator(tmp_path, text, names):
    (tmp_path / "f.csv").write_bytes(text.encode())
    found = read_whole(tmp_path / "f.csv", Dialect())
    assert list(found) == names
    assert found[names[0]].tolist() == ["007"]


def test_a_row_is_named_by_its_number_in_a_spreadsheet(tmp_path):
    (tmp_path / "f.csv").write_text('Title\npay,note\n1,"two\nlines"\n\n2\n')
    with pytest.raises(ValueError, match="row 5: it has fewer"):
        read_whole(tmp_path / "f.csv", Dialect(skip_rows=1))


def test_another_encoding_is_refused_with_its_flag(cli, table):
    table.to_csv("f.csv", index=False, encoding="cp1252")
    status, _, messages = cli(FIT, "f.csv")
    assert status == 2 and "f.csv" in messages and "Pass --encoding" in messages


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("pay,age\n1,2\n,\n\n3,4\n", ["1", "", "3"]),
        ('pay\n1\n\n""\n3\n', ["1", "", "", "3"]),
        (",\npay,age\npay,age\n2,1\n", ["pay", "2"]),
    ],
)
def test_every_row_below_the_header_is_a_row(tmp_path, text, values):
    (tmp_path / "f.csv").write_text(text)
    assert pd.concat(read_chunks(tmp_path / "f.csv", Dialect())).pay.tolist() == values


def test_transform_scores_no_line_of_separators_below_the_table(cli, monkeypatch):
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", 10)
    saved = Path(__file__).with_name("saved") / "v3"
    rows = pd.read_csv(saved / "rows.csv").assign(note="")
    rows.loc[len(rows), "note"] = "an applicant who gave no answers"
    Path("f.csv").write_text(rows.to_csv(index=False) + ("," * (rows.shape[1] - 1) + "\n") * 20)
    status, _, messages = cli("transform -o z.csv", saved / "scorecard.json", "f.csv")
    assert status == 0 and "empty rows at its end were left out (20)" in messages
    assert len(pd.read_csv("z.csv")) == len(rows)


def test_a_workbook_with_several_sheets_needs_a_name(tmp_path):
    path = tmp_path / "f.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"pay": [1]}).to_excel(writer, sheet_name="old", index=False)
        pd.DataFrame({"pay": [2]}).to_excel(writer, sheet_name="new", index=False)
        writer.book["old"].sheet_state = "hidden"
        writer.book.active = 1
    for sheet in (None, "newer"):
        with pytest.raises(ValueError, match="has the sheets 'old', 'new'"):
            read_whole(path, Dialect(sheet=sheet))
    assert read_whole(path, Dialect(sheet="new")).pay.tolist() == [2]


@pytest.mark.parametrize(("mark", "first"), [(None, "7.5%"), (",", "7,5%")])
def test_a_workbooks_cells_are_read_as_they_are_exported(tmp_path, mark, first):
    with pd.ExcelWriter(tmp_path / "f.xlsx") as writer:
        pd.DataFrame({"rate": [0.075, 1, 38, None, "#N/A", 2]}).to_excel(writer, index=False)
        for cell, shown in {"A2": "0.0%", "A3": "0%", "A4": '0"%"', "A7": "0_%"}.items():
            writer.book.active[cell].number_format = shown
    found = read_whole(tmp_path / "f.xlsx", Dialect(decimal=mark))
    assert found.rate.tolist() == [first, "100%", 38, "", "#N/A", 2]


def test_a_folder_that_would_give_false_rows_is_refused(table, tmp_path):
    table.to_parquet(tmp_path / "0.parquet")
    table.drop(columns="debt").to_parquet(tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"1.parquet lacks .*'debt'"):
        read_whole(tmp_path, Dialect())
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        read_whole(tmp_path, Dialect())


@pytest.mark.parametrize("name", ["f.csv.gz", "f.xlsx", "f.parquet.gzip"])
def test_the_limit_counts_unpacked_bytes(table, tmp_path, monkeypatch, name):
    write, _ = WRITERS[name]
    write(table.assign(note=[f"{k}" + "a" * 5000 for k in table.index]), tmp_path / name)
    monkeypatch.setattr("mbfpca.cli._files.MAX_BYTES", 100_000)
    assert (tmp_path / name).stat().st_size < 100_000
    with pytest.raises(ValueError, match="limit of 1 GB"):
        read_whole(tmp_path / name, Dialect())


def test_an_archive_under_the_wrong_name_is_told_the_formats(cli, table):
    Path("f.csv").write_bytes(gzip.compress(table.to_csv().encode()))
    status, _, messages = cli(FIT, "f.csv")
    assert status == 2 and "with the ending that says so" in messages


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip", "zst"])
def test_a_truncated_archive_is_refused(tmp_path, table, ending):
    path = tmp_path / f"f.csv.{ending}"
    table_writer(path, [table])(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        list(read_chunks(path, Dialect()))


def test_an_archive_of_several_files_is_refused(tmp_path, table):
    with ZipFile(tmp_path / "f.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, table.to_csv())
    with pytest.raises(ValueError, match="several files"):
        read_whole(tmp_path / "f.zip", Dialect())


@pytest.mark.parametrize("seed", range(20))
def test_what_csv_writes_is_read_back_and_a_ragged_row_never_is(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", int(rng.integers(1, 100)))
    names = ["pay", "pay", "a; b; c", "band (a, b)", "two\nlines", "x|y", 'the "best"']
    cells = ["007", "1.5", "", "NA", "Köln", "a, b", "x\ny", '5"', "it's", "-2", "12", "Ulm"]
    width = rng.integers(3, 7)
    rows = [rng.choice(names, width).tolist(), *rng.choice(cells, (30, width)).tolist()]
    rows.append(["end"] * width)
    separator = ",;\t|"[seed % 4]

    def read_back():
        with (tmp_path / "f.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
        found = read_whole(tmp_path / "f.csv", Dialect())
        return [list(found), *found.to_numpy().tolist()]

    assert read_back() == rows
    ragged = rng.integers(1, len(rows))
    rows[ragged] = ["1"] * (width + rng.choice([-1, 1]))
    with pytest.raises(ValueError, match=f"row {ragged + 1}: "):
        read_back()


def test_an_index_is_read_only_where_its_values_are_stored(tmp_path, table):
    indexed = table.rename_axis("id")
    pq.write_table(pa.Table.from_pandas(indexed).slice(50), tmp_path / "range.parquet")
    with pytest.raises(ValueError, match=r"no column 'id'.*index=True"):
        read_whole(tmp_path / "range.parquet", Dialect(), ["id"])
    indexed.to_parquet(tmp_path / "parts", index=True, partition_cols=["sex"])
    found = read_whole(tmp_path / "parts", Dialect())
    assert found.pay.tolist() == table.pay[found.id].tolist()


@pytest.mark.parametrize(
    ("stored", "value"), [(b"><f>40+1</f><v>41</v>", 41), (b' t="str"><f>""</f><v></v>', "")]
)
def test_a_formula_is_its_stored_value_and_is_refused_without_one(tmp_path, stored, value):
    pd.DataFrame({"pay": ["=40+1", 2]}).to_excel(tmp_path / "bare.xlsx", index=False)
    with pytest.raises(ValueError, match="cell A2, in column 'pay'"):
        read_whole(tmp_path / "bare.xlsx", Dialect())
    with ZipFile(tmp_path / "bare.xlsx") as bare, ZipFile(tmp_path / "f.xlsx", "w") as saved:
        for name in bare.namelist():
            saved.writestr(name, re.sub(rb"><f>40\+1</f><v( ?/>|></v>)", stored, bare.read(name)))
    assert read_whole(tmp_path / "f.xlsx", Dialect()).pay.tolist() == [value, 2]


def test_spaces_around_a_sheets_table_are_no_rows(tmp_path, table):
    table.to_excel(tmp_path / "clean.xlsx", index=False)
    with pd.ExcelWriter(tmp_path / "spaces.xlsx") as writer:
        table.to_excel(writer, index=False, startrow=1)
        for cell in ("A1", f"B{len(table) + 4}", "Z5"):
            writer.book.active[cell] = " "
    pd.testing.assert_frame_equal(read(tmp_path / "spaces.xlsx"), read(tmp_path / "clean.xlsx"))
