"A scorecard's points, reasons, SQL and report all describe the same model."

import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from mbfpca import FairEncoder, FairScorecard, datasets, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TOWN = 'the "town"'


def applicants(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    man, married = rng.random((2, n)) < 0.5
    table = pd.DataFrame(
        {
            "sex": np.where(man, "m", "f"),
            "pay": (rng.normal(size=n) + 0.7 * man).round(2),
            "debt": np.where(rng.random(n) < 0.1, np.nan, rng.integers(10, size=n)),
            "role": np.where(married, np.where(man, "Husband", "Wife"), "Single"),
            TOWN: rng.choice(np.array(["O'Fallon", "=1+1", "Köln", None]), n),
            "owner": rng.random(n) < 0.4,
        }
    )
    odds = table.pay - table.debt.fillna(9) / 3 + table.owner - (table[TOWN] == "=1+1") + married
    return table, pd.Series(rng.random(n) < expit(odds), name="repaid")


@pytest.fixture(scope="module")
def card():
    return FairScorecard("sex", max_gap=0.15, monotonic={"debt": -1}, empty="average").fit(
        *applicants()
    )


@pytest.fixture(scope="module")
def hard_rows(card):
    "With values on and beside each cut, empty values and an unseen category."
    table = applicants(600, 1)[0].drop(columns="sex")
    cuts = np.array(card.encoder_.cuts_["pay"])
    near = np.concatenate([cuts, cuts - 1e-9, [np.nan, 1e12]])
    table.loc[: len(near) - 1, "pay"] = near
    table.loc[::7, TOWN] = "x'); DROP TABLE t; --"
    return table


def test_points_add_up_to_the_band(card, hard_rows):
    score = card.points(hard_rows).sum(axis=1)
    band = card.transform(hard_rows)[:, 0]
    np.testing.assert_array_equal(
        band, 1 + (score.to_numpy()[:, None] >= card.bands_.lowest.to_numpy()).sum(axis=1)
    )
    np.testing.assert_array_equal(
        card.predict_proba(hard_rows)[:, 1], card.bands_.label_rate[band - 1]
    )
    debt = card.points_.query("column == 'debt'").points
    assert debt[:-1].is_monotonic_decreasing and debt.iloc[-1] < 0 < debt.iloc[0]


def test_reasons_are_the_shortfalls_from_the_best_points_with_the_persons_own_values(
    card, hard_rows
):
    points = card.points(hard_rows) - card.points(applicants()[0]).max()
    reasons = card.explain(hard_rows, top=9)
    for k in range(40):
        lowest = points.loc[k][points.loc[k] < 0].sort_values(kind="stable")
        assert reasons.loc[k].filter(like="reason_").dropna().tolist() == list(lowest.index)
        assert reasons.loc[k].filter(like="points_").dropna().tolist() == lowest.tolist()
        own = hard_rows.loc[k, lowest.index].dropna().tolist()
        assert reasons.loc[k].filter(like="value_").dropna().tolist() == own


@pytest.mark.slow
def test_stand_ins_get_no_points_unless_they_are_kept(card):
    table, y = applicants()
    swapped = table.replace({"role": {"Husband": "Wife", "Wife": "Husband"}})
    np.testing.assert_array_equal(card.transform(table), card.transform(swapped))
    with pytest.warns(UserWarning, match="Wife"):
        kept = FairScorecard("sex", max_gap=0.12, stand_ins="keep").fit(table, y)
    husband = kept.stand_ins_.set_index("value").loc["Husband"]
    assert husband.used and husband.selected_if_swapped > husband.selected + 0.1
    encoder = FairEncoder("sex", stand_ins="drop").fit(table, y)
    np.testing.assert_array_equal(encoder.transform(table), encoder.transform(swapped))
    assert encoder.stand_ins_.used.tolist() == [False, False]


def test_the_certificate_holds_on_new_people(card):
    table, y = applicants(40_000, 2)
    shares = pd.crosstab(band := card.transform(table)[:, 0], table.sex, normalize="columns")
    assert (shares.m - shares.f).abs().sum() / 2 <= card.certified_gap_ == 0.15
    assert roc_auc_score(y, band) > 0.72 and card.check(table).decide() == "pass"


def test_the_reports_cut_offs_are_the_cards_own_bands(card):
    rates = card.selection_.pivot(index="level", columns="group", values="rate")
    assert rates.index.tolist() == card.bands_.band[1:].tolist()
    table = applicants(40_000, 2)[0]
    band = pd.Series(card.transform(table)[:, 0])
    for level, rate in rates.iterrows():
        # About 750 people of each group were counted: 0.06 is over three standard errors.
        np.testing.assert_allclose((band >= level).groupby(table.sex).mean(), rate, atol=0.06)


def test_it_is_saved_whole_and_its_report_names_the_file(card, hard_rows, tmp_path):
    card.save(tmp_path / "card.json")
    loaded = load(tmp_path / "card.json")
    assert loaded.to_sql("t") == card.to_sql("t")
    np.testing.assert_array_equal(loaded.predict(hard_rows), card.predict(hard_rows))
    loaded.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "card.json").read_bytes())["checksum"] in page
    for words in (
        "repaid",
        "Four-fifths",
        "of the band alone",
        "legal advice",
        "O&#39;Fallon",
    ):
        assert words in page


@pytest.mark.slow
def test_cross_validation_with_a_label_of_text():
    table, y = applicants(1200)
    pipeline = make_pipeline(FairScorecard("sex", max_gap=0.3))
    assert (
        cross_val_score(
            pipeline, table, y.map({True: "yes", False: "no"}), cv=2, scoring="roc_auc"
        ).min()
        > 0.68
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"fairness": "eod"},
        {"protected": ["sex", "age"], "continuous": "age", "intersect": False},
        {"ids": "age"},
    ],
    ids=["eod", "quantity", "ids"],
)
@pytest.mark.slow
def test_every_kind_of_attribute_with_weights(settings):
    table, y = applicants(2000)
    table["age"] = (
        np.arange(2000) // 2
        if "ids" in settings
        else np.random.default_rng(1).uniform(18, 80, 2000)
    )
    table["sex"] = table.sex.groupby(table.age).transform("first")
    card = FairScorecard(**{"protected": "sex", "max_gap": 0.45} | settings).fit(
        table, y, 1 + table.owner / 2
    )
    assert card.certified_gap_ == 0.45 and roc_auc_score(y, card.transform(table)) > 0.7


def test_a_numeric_label():
    table = applicants(1500)[0]
    y = 100 + 20 * table.owner - table.debt.fillna(3) * 4
    card = FairScorecard("sex", max_gap=0.25, label_kind="quantity").fit(table, y)
    assert card.score(table, y) > 0.8 and not hasattr(card, "predict_proba")


@pytest.mark.slow
def test_another_seed_gives_much_the_same_decisions():
    people = datasets.load_frame("compas")
    y, people["race"] = people.pop("two_year_recid"), people.race == "Caucasian"
    one, other = (
        FairScorecard("race", max_gap=0.12, random_state=seed).fit(people, y).predict(people)
        for seed in (0, 1)
    )
    assert np.mean(one != other) < 0.2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"monotonic": {"role": 1}}, "holds categories"),
        ({"monotonic": {"pay": 2}}, "direction of 'pay' must be 1 or -1"),
        ({"stand_ins": "no"}, "stand_ins"),
        ({"max_gap": None}, "max_gap"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        FairScorecard("sex", **settings).fit(*applicants(300))


@pytest.mark.slow
def test_the_command_line_writes_the_same_card_and_inert_text(card, cli):
    table, y = applicants()
    table.join(y).to_csv("people.csv", index=False)
    assert (
        cli(
            "scorecard people.csv --sensitive sex --label repaid --max-gap 0.15 --falling debt -o out"
        )[0]
        == 0
    )
    assert cli("transform out/model.json people.csv --reasons 3 -o reasons.csv")[0] == 0
    reasons = pd.read_csv("reasons.csv")
    np.testing.assert_array_equal(reasons.band, card.transform(table)[:, 0])
    assert reasons.reason_1.fillna("").tolist() == card.explain(table).reason_1.fillna("").tolist()
    for name in ("reasons.csv", "out/points.csv"):
        cells = set(pd.read_csv(name, dtype=str).to_numpy().ravel())
        assert "'=1+1" in cells and "=1+1" not in cells
    with sqlite3.connect(":memory:") as database:  # every value as text, as an import leaves it
        pd.read_csv("people.csv", dtype=str, keep_default_na=False).to_sql("people", database)
        found = pd.read_sql(Path("out/bands.sql").read_text(encoding="utf-8"), database)
    np.testing.assert_array_equal(found.band, reasons.band)
