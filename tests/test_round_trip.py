"A table means the same after any round trip."

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from drawn import SEEDS, draw_table

from mbfpca import FairScorecard, load
from mbfpca.tables.columns._reader import ColumnReader
from mbfpca.tables.columns._values import as_table, category_positions, spelling

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def written_files(table):
    "The table as each library writes it, and once more after pandas has guessed its types."
    table.to_csv("pandas.csv", index=False)
    table.to_parquet("pandas.parquet")
    pl.from_pandas(table).write_csv("polars.csv")
    pl.from_pandas(table).write_parquet("polars.parquet")
    pd.read_csv("pandas.csv").to_csv("twice.csv", index=False)
    return ["pandas.csv", "pandas.parquet", "polars.csv", "polars.parquet", "twice.csv"]


def tables_read_back(table):
    return {
        "as it was": table,
        "polars": pl.from_pandas(table),
        "pandas, CSV": pd.read_csv("pandas.csv"),
        "pandas, CSV as text": pd.read_csv("polars.csv", dtype=str),
        "pandas, CSV as Arrow": pd.read_csv("pandas.csv", dtype_backend="pyarrow"),
        "pandas, Parquet": pd.read_parquet("polars.parquet"),
        "polars, CSV": pl.read_csv("pandas.csv", try_parse_dates=True),
        "polars, Parquet": pl.read_parquet("pandas.parquet"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_every_route_gives_the_same_bands_and_the_same_check(cli, one_probe, seed):
    drawn = draw_table(seed)
    fairness = ["dp", "eop", "eod"][seed % 3]  # the last two read the label again
    card = FairScorecard("group", max_gap=0.3, fairness=fairness, **drawn.settings)
    card.fit(drawn.X, drawn.y).save("m.json")
    card.save_report("report.html")
    bands = card.transform(drawn.X)[:, 0]
    check = card.check(drawn.X, drawn.y)
    assert len(set(bands)) > 1 and check.certificate.gap < 0.3
    table = drawn.X.assign(outcome=drawn.y)

    for path in written_files(table):
        status, _, messages = cli("transform m.json -o z.csv --force", path)
        assert status == 0, messages
        assert pd.read_csv("z.csv").band.tolist() == bands.tolist(), path
        status, output, messages = cli("check m.json --label outcome --json", path)
        assert status != 2, messages
        found = json.loads(output)
        assert found["certificate"]["gap"] == pytest.approx(check.certificate.gap), path
        assert found["drift"] == pytest.approx(check.drift.to_dict()), path

    loaded = load("m.json")
    for route, other in tables_read_back(table).items():
        assert loaded.transform(other)[:, 0].tolist() == bands.tolist(), route
        found = loaded.check(other, other["outcome"])
        assert found.certificate.gap == pytest.approx(check.certificate.gap), route
        assert found.drift.to_dict() == pytest.approx(check.drift.to_dict()), route


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fit_reads_polars_and_parquet_as_it_reads_pandas(seed):
    drawn = draw_table(seed, 200)
    reader = ColumnReader(drawn.settings["missing"], drawn.settings["categorical"])
    expected = reader.fit_transform(drawn.X, [])
    stored = pd.read_parquet(io.BytesIO(drawn.X.to_parquet()))
    for other in (pl.from_pandas(drawn.X), stored):
        pd.testing.assert_frame_equal(reader.fit_transform(as_table(other), []), expected)


@pytest.mark.parametrize(
    "values",
    [
        [pd.Timestamp("2020-03-01"), np.datetime64("2020-03-01T00:00:00"), "2020-03-01 00:00"],
        [pd.Timestamp("2020-03-01 01:30", tz="Europe/Berlin"), "2020-03-01T00:30:00.000000+0000"],
        [-0.0, 0, "0.00"],
        ["a\xa0b\t", " a b"],
    ],
)
def test_a_value_has_one_spelling(values):
    assert len({spelling(value) for value in values}) == 1


def test_older_spellings_keep_their_own_categories():
    known = ["2020-03-01", "2020-03-01 00:00:00", "a b", "a\xa0b", "2021-03-01 00:00:00"]
    day = pd.Timestamp("2020-03-01")
    column = pd.Series([day.date(), day, "a b", "a\xa0b", "2021-03-01"], dtype=object)
    assert category_positions(column, known).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("known", "value"),
    [(["07", "7"], 7), (["Yes", "yes"], True), (["9007199254740992", "9007199254740993"], 2.0**53)],
)
def test_categories_that_a_reader_has_merged_are_refused(known, value):
    with pytest.raises(ValueError, match="'code'"):
        category_positions(pd.Series([value], name="code"), known)
    assert category_positions(pd.Series(known), known).tolist() == [0, 1]


def test_false_is_not_the_missing_code_zero():
    flags = pd.DataFrame({"flag": [False, True]})
    for table in (flags, flags.astype(str)):
        assert ColumnReader(missing=0).fit(table).transform(table).flag.notna().all()


@pytest.mark.slow
def test_codes_by_column_stay_when_the_command_line_adds_one(cli, one_probe):
    drawn = draw_table(0)
    card = FairScorecard("group", max_gap=0.3, **drawn.settings).fit(drawn.X, drawn.y)
    card.set_params(empty="average").save("m.json")
    read = card.reader_.transform(drawn.X)
    assert (read.amount == -7).any() and not (read.coded == -7).any()
    first = drawn.X.index == 0
    drawn.X.assign(whole=drawn.X.whole.astype(str).mask(first, "x")).to_csv("t.csv", index=False)
    assert cli("transform m.json t.csv -o z.csv --missing x")[0] == 0
    expected = card.transform(drawn.X.assign(whole=drawn.X.whole.mask(first)))
    assert pd.read_csv("z.csv").band.tolist() == expected[:, 0].tolist()
    with pytest.raises(ValueError, match="'codde'"):
        card.set_params(missing={"codde": -7}).fit(drawn.X, drawn.y)


@pytest.mark.slow
def test_whatever_fits_can_be_saved_and_reported(tmp_path, one_probe):
    drawn = draw_table(2)  # its label is dates
    missing = {"amount": range(-9, -6), "day": {pd.Timestamp("2020"), pd.NA}}
    seed = np.random.default_rng(0)
    settings = drawn.settings | {"missing": missing, "random_state": seed}
    card = FairScorecard("group", max_gap=0.3, **settings).fit(drawn.X, drawn.y)
    card.save_report(tmp_path / "report.html")
    card.save(tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    np.testing.assert_array_equal(loaded.transform(drawn.X), card.transform(drawn.X))
    assert loaded.reader_.transform(drawn.X).day.isna().equals(drawn.X.day == "2020")


@pytest.mark.parametrize(
    ("cells", "advice", "flags"),
    [
        (["#DIV/0!", "#REF!"], "rows 2, 3", ["--missing", "#DIV/0!", "--missing", "#REF!"]),
        ([">65"], "'>65' is not a number", []),
        (["(120)", "7.5-"], "as plain numbers", []),
        ([f"{k} or so" for k in range(12)], "12 such cells", []),
    ],
)
def test_advice_for_a_few_bad_cells_keeps_the_column(cli, people, cells, advice, flags):
    pay = [*cells, *people.pay[len(cells) :]]
    people.assign(pay=pay).to_csv("t.csv", index=False)
    status, _, messages = cli("scorecard t.csv --sensitive sex --label hired -o out")
    assert status == 2 and not Path("out").exists()
    assert advice in messages
    assert messages.count("--categorical") == 1
    assert messages.index("--categorical") < messages.index("--drop")
    assert shlex.split(messages.partition("To go on, add: ")[2]) == flags


def test_an_audit_refuses_numbers_that_it_cannot_tell_apart(cli, people):
    people.assign(z=2**53 + (people.sex == "f")).to_csv("t.csv", index=False)
    status, _, messages = cli("audit t.csv --sensitive sex --keep z")
    assert status == 2 and "--categorical z" in messages


def test_an_audit_names_an_empty_cell(cli, people):
    people.assign(pay=people.pay.mask(people.index == 3)).to_csv("t.csv", index=False)
    assert "row 5, column 'pay'" in cli("audit t.csv --sensitive sex --keep pay")[2]


@pytest.mark.parametrize(("text", "thousands"), [("$1,234,5", None), ("25.250.", ".")])
def test_a_thousands_separator_is_no_decimal_mark(text, thousands):
    with pytest.raises(ValueError, match="not a number"):
        ColumnReader(thousands=thousands).fit(pd.DataFrame({"pay": [text, "7"]}))


def test_advice_never_reads_a_cell_with_digits_as_empty():
    pay = ["?", *(f"{k},5" for k in range(39))]
    table = pd.DataFrame({"pay": pay, "kids": ["0", "1", "2", "3+"] * 10})
    with pytest.raises(ValueError, match=r"(?s)'kids'.*add: decimal=',', missing=\['\?'\]$"):
        ColumnReader().fit(table)


@pytest.mark.parametrize("codes", [["07", "7"], ["9007199254740992", "9007199254740993"]])
def test_the_command_line_keeps_coded_groups_apart(cli, one_probe, people, codes):
    people.assign(sex=np.where(people.sex == "f", *codes)).to_csv("t.csv", index=False)
    _, output, _ = cli("audit t.csv --sensitive sex --keep pay --json")
    pair = json.loads(output)["certificate"]["pairs"][0]
    assert {pair["group"], pair["other"]} == set(codes)
