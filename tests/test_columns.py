"One table has one meaning: in Python and on the command line, at the fit and ever after."

import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import Unaudited
from sklearn import config_context

from mbfpca import FairEncoder, load
from mbfpca.fairness._attributes import Protection
from mbfpca.rows._container import read_label
from mbfpca.tables.columns._batches import Batch, check_batch
from mbfpca.tables.columns._encoding import Bins, TableEncoder
from mbfpca.tables.columns._reader import ColumnReader
from mbfpca.tables.columns._roles import Roles, read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fitted(X, y=None, **settings):
    return Unaudited("sex", **{"tau": 0.05} | settings).fit(X, y)


def notes(X, y=None, **settings):
    return " ".join(fitted(X, y, **settings).notes_)


@pytest.fixture
def X(people):
    return people.drop(columns="hired")


def messy_table(rng, n=150):
    "A table of text as some locale writes it, and the settings that read it."
    decimal, thousands = [(".", None), (".", ","), (",", "."), (",", " "), (",", None)][
        rng.integers(5)
    ]
    code, unit = rng.choice(["-999", "n/a", "99999"]), rng.choice(["{}", "{} €", "{}%"])

    def written(values):
        texts = (
            f"{value:_.2f}".replace(".", decimal).replace("_", thousands or "") for value in values
        )
        return [unit.format(text) for text in texts]

    table = pd.DataFrame(
        {
            "pay": pd.Series(written(rng.normal(3000, 2000, n))).mask(rng.random(n) < 0.1, code),
            "age": rng.integers(18, 70, n).astype(str),
            "grade": rng.choice(["1", "2.0", "2", "3"], n),
            "city": rng.choice(["Köln", "New York", "", code], n),
            "sex": rng.choice(["f", "m"], n),
            "hired": rng.choice(["yes", "no"], n),
        }
    )
    settings = {
        "missing": [str(code)],
        "categorical": ["grade"],
        "decimal": decimal,
        "thousands": thousands,
    }
    return table, settings | {
        "max_gap": [None, 0.5][rng.integers(2)],
        "label_weight": rng.choice([0, 0.8]).item(),
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_fit_transform_and_python_agree(cli, one_probe, monkeypatch, seed):
    table, settings = messy_table(np.random.default_rng(seed))
    table.to_csv("t.csv", index=False, sep=";")
    given = {name: np.ravel(value)[0] for name, value in settings.items() if value is not None}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    status, _, messages = cli("fit t.csv --sensitive sex --label hired --tau 0.05 -o out", *flags)
    assert status != 2, messages
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", 100)
    assert cli("transform out/model.json t.csv -o z.csv")[0] == 0
    python = FairEncoder("sex", tau=0.05, **settings).fit(table.drop(columns="hired"), table.hired)
    for path in ("out/representation.csv", "z.csv"):
        np.testing.assert_allclose(pd.read_csv(path), python.transform(table), atol=1e-12)
    assert load("out/model.json").notes_ == python.notes_


def test_precision_and_spelling_change_nothing(X, people):
    X = X.assign(
        pay=X.pay.round(1).mask(X.index % 9 == 0, 999_999_999), zone=np.resize([1, 2, 3], 400)
    )
    model = fitted(X, people.hired, missing=999_999_999, categorical="zone")
    for other in (X.astype({"pay": "float32", "age": "float32", "zone": "float32"}), X.astype(str)):
        np.testing.assert_array_equal(model.transform(other), model.transform(X))
    np.testing.assert_allclose(model.encoder_.transform(X).pay[0], 0, atol=1e-12)


def test_money_and_percentages_are_numbers_in_the_label_too(X):
    pay = (1000 * X.pay).round()
    text = X.assign(
        pay=pay.map(lambda v: f"${v:,.0f}" if v >= 0 else f"-${-v:,.0f}"),
        rent=X.rent.map("{}%".format),
    )
    loss = (900 * (X.age + X.hours)).round()
    ours = fitted(text, loss.map("${:,.0f}".format))
    plain = fitted(X.assign(pay=pay), loss)
    np.testing.assert_allclose(ours.transform(text), plain.transform(X.assign(pay=pay)), atol=1e-9)
    with pytest.raises(
        ValueError, match=r"'rent'.*not a number"
    ):  # 0.135 at the fit, and 13.5% later
        plain.transform(X.assign(rent=text.rent))


def left_out(X, y=None, weight=None):
    roles = Roles(["sex"], [], [], Protection())
    rows, reasons, _ = read_table(X, y, weight, roles, ColumnReader())
    assert not set(reasons) & set(rows.X)
    return {name: reason for name, reason in reasons.items() if name != "sex"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pay", ["1.5", "2", "?"]),
        ("pay", ["1,5", "2", "3"]),
        ("pay", ["1.060 €", "956 €"]),
        ("pay", ["12", "13", "14 or so"]),
        ("zone", ["01", "02", "10"]),
        ("name", [f"P{k}" for k in range(400)]),
        ("Unnamed: 3", [1.5, 2.5]),
        ("sex", ["f", "m", "M"]),
        ("sex", ["f", "m", "NA"]),
    ],
)
def test_python_and_the_command_line_stop_on_the_same_doubts(cli, X, name, values):
    table = X.assign(**{name: np.resize(values, 400)})
    with pytest.raises(ValueError, match=f"column '{name}'"):
        fitted(table)
    table.to_csv("t.csv", index=False)
    status, _, messages = cli("fit t.csv --sensitive sex -o out")
    assert status == 2
    assert f"column '{name}'" in messages


@pytest.mark.parametrize("form", ["{}", "{} €", "${}", "-{}", "{}%"])
def test_a_point_that_may_part_thousands_is_asked_about(form):
    table = pd.DataFrame({"pay": [form.format(text) for text in ("1.060", "956", "12.500")]})
    with pytest.raises(ValueError, match="two ways"):
        ColumnReader().fit(table)
    assert abs(ColumnReader(thousands=".").fit(table).transform(table).pay[0]) == 1060
    assert abs(ColumnReader(decimal=".").fit(table).transform(table).pay[0]) == 1.06


def test_a_later_point_is_read_as_the_fit_showed_it_or_refused():
    new = pd.DataFrame({"pay": ["1.060"]})
    assert (
        ColumnReader().fit(pd.DataFrame({"pay": ["1.060", "0.125"]})).transform(new).pay[0] == 1.06
    )
    with pytest.raises(ValueError, match="two ways"):
        ColumnReader().fit(pd.DataFrame({"pay": [1060, 956]})).transform(new)


def test_the_label_is_no_feature(X, people):
    y = people.hired
    assert left_out(X, y) == {}
    table = X.assign(
        hired=y,
        coded=y.map({"yes": 3, "no": 8}),
        worded=y.map({"yes": "in", "no": "out"}),
        bonus=(y == "yes") * (10 + X.pay),
    )
    for given in (y, y.to_frame(), pl.from_pandas(y)):
        assert set(left_out(table, given)) == {"hired", "coded", "worded", "bonus"}
    assert set(left_out(X, np.exp(X.pay.to_numpy()))) == {"pay"}
    rare = np.arange(400) % 150 == 0
    assert set(left_out(X.assign(flag=1 * rare), rare)) == {"flag"}


def test_the_weights_are_no_feature_and_what_they_came_from_is(X):
    weight = (X.pay.abs() + 1).rename("w")
    table = X.assign(w=weight, scaled=(300 * weight).round())
    assert set(left_out(table, weight=weight)) == {"w", "scaled"}
    assert left_out(X, weight=weight.rename("pay")) == {}


@pytest.mark.parametrize("seed", range(5))
def test_serial_numbers_go_and_quantities_stay(seed):
    rng = np.random.default_rng(seed)
    n = 300
    serials = {
        "counter": np.arange(n) + 100_001,
        "shuffled": 10 * rng.permutation(n),
        "sampled": rng.permutation(4 * n)[:n],
        "with_a_repeat": rng.permutation(n).clip(1),
        "by_year": np.arange(n) % 100 + np.repeat([20_000, 21_000, 24_000], 100),
        "with_gaps": np.cumsum(rng.integers(1, 5000, n)),
        "account": rng.integers(10**9, 10**10, n),
        "padded": [f"{k:07}" for k in rng.integers(10**6, size=n)],
        "customerID": rng.integers(100, size=n),
    }
    quantities = {
        "price": rng.lognormal(13, 0.5, n).round(),
        "sorted_income": np.sort(rng.lognormal(11, 0.6, n).round()),
        "amount": rng.choice(200_000, n, replace=False),
        "score": rng.integers(300, 850, n),
        "sorted_age": np.sort(rng.integers(18, 70, n)),
        "paid": rng.normal(size=n),
    }
    table = pd.DataFrame(serials | quantities).assign(sex=rng.choice(["f", "m"], n))
    assert set(left_out(table)) == set(serials)


def test_notes_and_the_reader_quote_no_cell(X):
    table = X.assign(
        debt=X.debt.mask(X.index == 7, 48213977), city=X.city.mask(X.index == 9, "BONN")
    ).set_axis([f"person{k}" for k in range(400)])
    reader = ColumnReader()
    with pytest.warns(UserWarning) as caught:
        read_table(table, None, None, Roles(["sex"], [], [], Protection()), reader)
    kept = str([str(each.message) for each in caught]) + str(vars(reader))
    assert "'debt' has values far" in kept
    assert "'city' has categories" in kept
    assert not [cell for cell in ("48213977", "BONN", "Bonn", "person") if cell in kept]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("pay", [np.nan, np.nan, 1], "empty"),
        ("city", ["BONN", "ULM"], "unseen"),
        ("city", ["BONN", "BONN", None, None, "Ulm"], "empty or unseen"),
        ("car", ["NULL", "NULL", "NULL", "van"], "unseen"),
        ("car", [None], "empty"),
    ],
)
def test_a_batch_that_lost_a_used_column_is_refused(X, name, values, kind):
    table = X.assign(car=np.resize([None, None, None, "van"], 400))
    bins = Bins().fit(table)
    check_batch(bins, table, table.columns)
    broken = table.assign(**{name: np.resize(np.array(values), 400)})
    with pytest.raises(ValueError, match=f"'{name}' is {kind} in"):
        check_batch(bins, broken, table.columns)
    check_batch(bins, broken, table.columns.drop(name))
    check_batch(bins, broken[:5], table.columns)

    batch = Batch()
    with batch.gathering():
        for start in range(0, 400, 5):
            check_batch(bins, broken[start : start + 5], table.columns)
    with pytest.raises(ValueError, match="of 400 rows"):
        batch.check()


@pytest.mark.slow
def test_the_command_line_judges_a_whole_file_as_python_does(cli, X, monkeypatch):
    model = fitted(X)
    model.save("m.json")
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", 200)
    X.assign(pay=X.pay.mask(X.index < 100)).to_csv("some.csv", index=False)
    assert cli("transform m.json some.csv -o z.csv")[0] == 0

    most = X.assign(pay=X.pay.mask(X.index < 300))
    most.to_csv("most.csv", index=False)
    status, _, messages = cli("transform m.json most.csv -o none.csv")
    assert status == 2
    assert "'pay' is empty in 300 of 400" in messages
    assert not Path("none.csv").exists()
    with pytest.raises(ValueError, match="'pay' is empty in 300 of 400"):
        model.transform(most)


def test_one_error_names_every_unusable_column(X):
    X = pd.concat([X] * 3, ignore_index=True)
    X = X.assign(
        tags=[["a"]] * 1200,
        when=pd.date_range("2020", periods=1200),
        debt=np.inf,
        sex=X.sex.mask(X.index == 1),
    )
    with pytest.raises(
        ValueError, match=r"(?s)'sex'.*'debt'.*'tags'.*'when'.*unknown='ignore', missing=.*drop="
    ):
        fitted(X)


@pytest.mark.slow
def test_a_grade_is_kept_as_classes_or_as_a_quantity_on_request(one_probe, X):
    grade = (5 + X.age + X.hours / 2).round().clip(1, 9)
    model = fitted(X, grade)
    assert not model.label_.is_quantity
    Z = np.column_stack([model.transform(X), np.ones(len(X))])
    assert np.corrcoef(Z @ np.linalg.lstsq(Z, grade)[0], grade)[0, 1] ** 2 > 0.8
    assert (
        FairEncoder("sex", tau=0.05, label_kind="quantity").fit(X, grade).audit_.downstream["r2"]
        > 0.8
    )


@pytest.mark.slow
def test_rows_without_a_label_do_not_become_one(cli, one_probe, X, people):
    "Whether a row has a label follows `kids`, which the output must not keep for that reason."
    y = people.hired.mask(X.kids > 0)
    model = fitted(X, y, unlabelled="ignore", label_weight=1.0, n_components=1)
    assert abs(np.corrcoef(model.transform(X)[:, 0], X.kids)[0, 1]) < 0.25
    X.assign(hired=y).to_csv("t.csv", index=False)
    line = "fit t.csv --sensitive sex --label hired --tau 0.05 -o out"
    flags = shlex.split(cli(line)[2].splitlines()[-1].removeprefix("To go on, add: "))
    status, _, messages = cli(line, *flags)
    assert flags == ["--unlabelled", "ignore"] and status != 2, messages


@pytest.mark.slow
def test_advice_names_only_what_the_caller_can_set(cli, one_probe, X):
    wide = X.assign(
        **{name: X[name] * np.where(X.sex == "m", 4, 1) for name in X.columns[:6]}
    ).drop(columns="city")
    said = notes(wide, tau="auto")
    assert "Try" in said and "min_variance" not in said and "critic" not in said
    noise = np.random.default_rng(0).normal(size=400)
    X.assign(hours=X.age, rent=X.age, debt=X.kids, noise=noise, y=noise + X.pay / 9 > 0).to_csv(
        "t.csv", index=False
    )
    line = "fit t.csv --sensitive sex --label y --label-weight 0 --tau 0.05 -d 1 -o out"
    assert "--label-weight" in cli(line)[2]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_global_output(X, library):
    X = X.set_axis(X.index[::-1] + 7)
    with config_context(transform_output=library), warnings.catch_warnings(action="error"):
        Z = FairEncoder("sex", tau=0.05, max_gap=0.5).fit_transform(X)
    assert Z.index.equals(X.index) if library == "pandas" else isinstance(Z, pl.DataFrame)


@pytest.mark.parametrize("seed", range(3))
def test_the_encoder_and_the_bins_place_every_row_alike(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"pay": rng.normal(size=3000).round(1), "zone": rng.choice(["07", "b"], 3000)}
    )
    table["zone"] = table.zone.astype("category")
    y = table.pay + rng.normal(size=3000) > 0
    encoder = TableEncoder().fit(table, y)
    bins = Bins().fit(table, read_label(y, 3000))
    cuts = np.array(bins.cuts_["pay"])
    assert len(cuts) > 2
    pay = np.concatenate([cuts, np.nextafter(cuts, -np.inf)])
    new = pd.DataFrame({"pay": pay, "zone": pd.Series([7, " b"] * len(cuts), dtype=object)})

    ranges = np.concatenate([np.arange(len(cuts)) + 1, np.arange(len(cuts))])
    zones = np.tile([0, 1], len(cuts))
    encoded = encoder.transform(new)
    np.testing.assert_array_equal(encoded.filter(like="pay in"), np.eye(len(cuts) + 1)[ranges])
    np.testing.assert_array_equal(encoded.filter(like="zone="), np.eye(2)[zones])
    np.testing.assert_array_equal(bins.codes(new).T, [ranges, bins.spans()["zone"].start + zones])
