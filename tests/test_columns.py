"One table has one meaning: in Python and on the command line, at the fit and ever after."

import shlex
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import Unaudited
from scipy.special import expit
from sklearn import config_context

from mbfpca import FairEncoder, FairScorecard, load
from mbfpca.fairness._attributes import Protection
from mbfpca.rows._container import read_label
from mbfpca.tables.columns._encoding import Bins, TableEncoder
from mbfpca.tables.columns._reader import ColumnProblems, ColumnReader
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


def left_out(X, y=None, weight=None, **settings):
    roles = Roles(["sex"], [], [], Protection())
    rows, reasons, _ = read_table(X, y, weight, roles, ColumnReader(**settings))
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
        ("loan", np.arange(400) ** 2),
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


@pytest.mark.parametrize("seed", range(10))
def test_a_column_is_what_its_values_are_whatever_its_name_size_or_order(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(30, 500)
    draws = {
        "serial": rng.permutation(n + n // 3)[:n],
        "asked": rng.choice(1000 * n, n, replace=False),
        "quantity": rng.integers(n, size=n),
        "fraction": rng.permutation(n) + 0.5,
    }
    name = rng.choice(["customer_id", "purchases_number", "salary", "Unnamed: 0"]).item()
    offset = rng.choice([0, 4 * 10**7, 10**12])
    form = rng.choice(["int64", "float64", "str"]).item()
    for kind, values in draws.items():
        values = offset + (np.sort(values) if seed % 2 else values)
        table = pd.DataFrame({"sex": rng.choice(["f", "m"], n), "pay": rng.normal(size=n)})
        table[name] = values if kind == "fraction" else pd.Series(values).astype(form)
        assert left_out(table, numeric=name) == {}
        if kind == "asked":
            with pytest.raises(ValueError, match=f"`numeric=.'{name}'.`"):
                left_out(table)
        else:
            assert list(left_out(table)) == ([name] if kind == "serial" else [])


def test_identifiers_that_a_float_would_merge_still_all_differ(X):
    assert list(left_out(X.assign(account=2**60 + np.arange(400)))) == ["account"]


def test_numeric_overrides_what_a_column_looks_like(X, people):
    table = X.assign(
        month=np.resize(["01", "02", "12"], 400), grade=pd.Categorical(np.resize([1, 2], 400))
    )
    model = fitted(table, numeric=["month", "grade"])
    assert model.reader_.transform(table)[["month", "grade"]].max().tolist() == [12, 2]
    for settings, message in [
        ({"numeric": "city"}, "'city': 'Köln' is not a number"),
        ({"numeric": "pay", "categorical": "pay"}, "both"),
        ({"numeric": "hired"}, "label_kind"),
        ({"numeric": "sex"}, "continuous"),
        ({"numeric": "pya"}, "no column 'pya'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(X, people.hired, **settings)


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


def applicants(rng, n):
    "Every column but `noise` matters. Only `savings` has blanks, and only `job` has rare values."
    table = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "pay": rng.normal(size=n),
            "savings": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "home": rng.choice(["Owns", "Rents"], n),
            "job": ["diver", *rng.choice(["ab", "AB", "Cook"], n - 1)],
            "noise": 1.0,
        }
    )
    risk = (
        table.pay + table.savings.fillna(0) + 2 * (table.home == "Owns") - 2 * (table.job == "ab")
    )
    return table, rng.random(n) < expit(risk)


@pytest.mark.parametrize("kind", [Unaudited, FairScorecard])
def test_the_result_of_a_row_depends_on_that_row_alone(kind, one_probe):
    rng = np.random.default_rng(0)
    table, y = applicants(rng, 1500)
    model = kind("sex", max_gap=0.3).fit(table, y)
    cells = {
        "pay": [-1.0, 0.5, 2.0, np.nan],
        "savings": [1.0, np.nan],
        "home": ["Owns", "OWNS", " rents", "Rents", "boat", ""],
        "job": ["ab", "AB", "Ab", "cook", "pilot", None],
    }
    new = pd.DataFrame({name: rng.choice(np.array(own, object), 40) for name, own in cells.items()})
    has_score = (new.pay.notna() & ~new.home.isin(["boat", ""]) & new.job.notna()).to_numpy()
    retyped = {"OWNS": "Owns", " rents": "Rents", "cook": "Cook", "Ab": "diver", "pilot": "diver"}
    expected = model.set_params(empty="average").transform(new.replace(retyped))

    model.set_params(empty="error")
    np.testing.assert_array_equal(model.transform(new[has_score]), expected[has_score])
    for k in range(len(new)):
        copies = new.iloc[[k] * rng.integers(1, 30)]
        if has_score[k]:
            assert (model.transform(copies) == expected[k]).all()
        else:
            with pytest.raises(ColumnProblems, match=f"row {k}, column '(pay|home|job)'"):
                model.transform(copies)


@pytest.mark.parametrize("seed", range(4))
def test_every_row_of_the_fit_has_a_score_wherever_its_one_blank_falls(X, seed):
    table = X.assign(pay=X.pay.mask(X.index == 7), city=X.city.mask(X.index == 9, "Kiel"))
    model = fitted(table, random_state=seed, test_size=0.5)
    assert np.isfinite(model.transform(table)).all()


@pytest.mark.parametrize("jobs", [list("ABCDEFM"), [1, 2, 3, 4, 5, 6, 9]])
def test_a_rare_stand_in_costs_the_encoder_that_value_and_not_its_column(jobs):
    rng = np.random.default_rng(0)
    n = 8000
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], n), "pay": rng.normal(size=n)})
    is_stand_in = (table.sex == "f") & (rng.random(n) < 0.06)
    level = np.where(is_stand_in, 6, rng.integers(6, size=n))
    table["job"] = np.array(jobs)[level]
    table["on_leave"] = np.where(is_stand_in, "yes", "no")
    model = fitted(table, rng.random(n) < expit(level - 2.5), n_components=1)

    output = model.transform(pd.DataFrame({"pay": 0.0, "job": jobs}))[:, 0]
    assert abs(np.corrcoef(output[:6], range(6))[0, 1]) > 0.9
    assert abs(output[6] - output[:6].mean()) < 0.15 * np.ptp(output[:6])
    assert set(model.stand_ins_.column) == {"job", "on_leave"}
    assert not model.stand_ins_.used.any()


def test_a_limit_on_the_gap_draws_no_advice_on_the_limit_that_it_replaces(X):
    table = X[["sex", "pay"]].assign(small=np.arange(400) % 40 == 0)
    said = notes(table, tau="auto", max_gap=0.5, n_components=1)
    assert "keeps only" in said and "max_auc" not in said


def test_the_default_width_is_not_blamed_for_a_table_of_one_column(X):
    table = X[["sex", "age"]]
    assert fitted(table).transform(table).shape == (400, 1)
    with pytest.raises(ValueError, match="n_components"):
        fitted(table, n_components=3)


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
    said = notes(X.drop(columns="city"), tau="auto", n_components=6)
    assert "Pass `max_auc`" in said and "min_variance" not in said and "critic" not in said
    X.drop(columns="city").to_csv("t.csv", index=False)
    said = cli("fit t.csv --sensitive sex -d 6 -o out")[2]
    assert "Pass --max-auc" in said and "min_variance" not in said and "`" not in said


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
