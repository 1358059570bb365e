"What is handed over holds no row's own label, and what is saved holds no person's value."

import numpy as np
import pandas as pd
import pytest
from helpers import Unaudited
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from mbfpca import FairEncoder, FairScorecard, certify
from mbfpca.rows._container import MIN_PEOPLE, read_label
from mbfpca.tables.columns._encoding import (
    EMPTY,
    OTHER,
    Bins,
    TableEncoder,
    find_cuts,
)
from mbfpca.tables.columns._reader import ColumnReader
from mbfpca.tables.columns._unseen import UnseenValuesWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def applicants(n, rng):
    "Only `pay` will matter."
    table = pd.DataFrame(rng.normal(size=(n, 12)).round(2)).add_prefix("idle")
    for name in ("street", "employer"):
        table[name] = [f"{name} {chr(65 + k % 9)}{k}" for k in rng.integers(80, size=n)]
    return table.assign(pay=rng.normal(size=n).round(2), sex=rng.choice(["f", "m"], n))


def label_of(kind, signal, rng):
    noisy = signal + rng.normal(size=len(signal))
    if kind == "two":
        return 1 * (noisy > 0)
    if kind == "rare":
        return 1 * (noisy > 2)
    if kind == "three":
        return np.digitize(noisy, [-0.5, 0.5])
    return np.exp(noisy / 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("two", {}),
        ("two", {"max_gap": 0.4}),
        ("two", {"fairness": "eop"}),
        ("three", {}),
        ("number", {}),
    ],
)
def test_fitted_rows_score_as_fresh_ones_do(kind, settings):
    rng = np.random.default_rng(0)
    table = applicants(9000, rng)
    y = label_of(kind, table.pay.to_numpy(), rng)
    model = Unaudited("sex", **settings).fit(table[:1200], y[:1200])
    Z = model.transform(table)
    design = np.column_stack([Z, np.ones(len(Z))])
    score = design @ np.linalg.lstsq(design[:1200], y[:1200])[0]

    def against_pay(rows):
        "Taking away what the true cause scores takes away most of the sampling noise."
        return np.corrcoef(score[rows], y[rows])[0, 1] - np.corrcoef(table.pay[rows], y[rows])[0, 1]

    fitted = against_pay(slice(0, 1200))
    fresh = against_pay(slice(1200, None))
    assert fitted - fresh < 0.03
    assert fresh > -0.08


@pytest.mark.slow
@pytest.mark.parametrize("max_gap", [None, 0.4])
@pytest.mark.parametrize("kind", ["two", "rare", "number"])
def test_a_label_of_noise_cannot_be_read_from_the_output(kind, max_gap):
    rng = np.random.default_rng(1)
    table = applicants(1200, rng)
    y = label_of(kind, np.zeros(1200), rng)
    with pytest.warns(UserWarning, match="No column predicts the label beyond chance"):
        Z = Unaudited("sex", max_gap=max_gap).fit_transform(table, y)
    tree = DecisionTreeRegressor(min_samples_leaf=60, max_leaf_nodes=4, random_state=0)
    assert tree.fit(Z, y).score(Z, y) < 0.025


@pytest.mark.parametrize("kind", ["two", "rare", "three", "number"])
def test_a_useless_column_is_seldom_cut(kind):
    rng = np.random.default_rng(0)
    label = read_label(label_of(kind, np.zeros(800), rng), 800)
    assert sum(bool(find_cuts(rng.normal(size=800), label)) for _ in range(50)) <= 3


def test_a_narrow_bump_is_cut_out():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    y = rng.random(2000) < np.where(np.abs(x - 0.5) < 0.05, 0.65, 0.3)
    np.testing.assert_allclose(find_cuts(x, read_label(y, 2000)), [0.45, 0.55], atol=0.03)


def test_a_rare_flag_that_matters_is_cut_off_in_a_long_table():
    flag = np.arange(20_000) < 20
    y = flag | (np.random.default_rng(0).random(20_000) < 0.2)
    assert find_cuts(1.0 * flag, read_label(y, 20_000)) == [0.5]


@pytest.mark.parametrize("seed", range(20))
def test_no_range_is_rare(seed):
    rng = np.random.default_rng(seed)
    values = rng.geometric(rng.uniform(0.1, 0.99), rng.integers(MIN_PEOPLE, 200)).astype(float)
    assert (
        np.bincount(np.searchsorted(find_cuts(values, None), values, "right")).min() >= MIN_PEOPLE
    )


def test_what_is_stored_does_not_depend_on_a_few_extreme_values():
    def stored(extremes):
        table = pd.DataFrame(
            {"savings": [*range(96), *extremes], "gift": [*np.zeros(96), *extremes]}
        )
        encoder = TableEncoder().fit(table, reader=ColumnReader())
        return encoder.mean_.tolist(), encoder.scale_.tolist(), Bins().fit(table).cuts_

    assert stored([200, 300, 400, 9_000_000]) == stored([210, 320, 430, 48_213_977])


def test_rare_categories_are_treated_as_unseen_ones():
    table = pd.DataFrame({"job": ["a"] * 10 + ["b"] * 5 + ["c"] * 4 + ["d"]})
    new = pd.DataFrame({"job": ["c", "never seen"]})
    bins = Bins().fit(table)
    assert bins.describe().value[bins.codes(new)[:, 0]].tolist() == [OTHER, OTHER]
    assert bins.shares_[bins.pools()].tolist() == [0.25]
    with pytest.warns(UnseenValuesWarning, match="'job': 2 of 2 rows"):
        encoded = TableEncoder().fit(table).transform(new)
    assert encoded.to_dict("list") == {"job=a": [0, 0], "job=b": [0, 0]}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [FairEncoder, FairScorecard])
def test_no_rare_category_is_saved_or_reported(kind, tmp_path):
    rng = np.random.default_rng(0)
    table = applicants(800, rng)[["pay", "sex"]].assign(job=rng.choice(["clerk", "cook"], 800))
    table.loc[:39, "job"] = [f"Meier {chr(65 + k // 4)}" for k in range(40)]
    odds = 2 * table.pay + 2 * (table.job == "cook")  # so that the job earns points
    y = (rng.random(800) < expit(odds.to_numpy())) | (table.index < 40)
    model = kind("sex", max_gap=0.3).fit(table, y)
    model.save(tmp_path / "model.json")
    model.save_report(tmp_path / "report.html")
    for path in tmp_path.iterdir():
        assert "Meier" not in path.read_text("utf-8")
    if kind is FairScorecard:
        points = model.points(table).job
        assert not points[:40].any() and points[40:].all()


def panel(rng, visits, people=600):
    "Each person on several rows. Twenty have a job, and four a sex and a result, in their own words."
    table = applicants(people, rng)[["pay", "sex"]].assign(person=np.arange(people))
    table["job"] = rng.choice(["clerk", "cook"], people).astype(object)
    table.loc[:19, "job"] = [f"Meier {chr(65 + k)}" for k in range(20)]
    table.loc[20:23, "sex"] = "x-Meier"
    table["result"] = np.where(rng.random(people) < expit(2 * table.pay), "Pass", "Fail")
    table.loc[24:27, "result"] = "ask Meier"
    table = table.loc[table.index.repeat(visits)].reset_index(drop=True)
    return table, table.pop("result")


@pytest.mark.slow
@pytest.mark.parametrize("visits", [1, 8])
@pytest.mark.parametrize("kind", [FairEncoder, FairScorecard])
def test_a_few_peoples_words_are_never_saved(kind, visits, tmp_path, one_probe):
    table, y = panel(np.random.default_rng(0), visits)
    model = kind("sex", ids="person", max_gap=0.5, pos_label="Pass").fit(table, y)
    model.save(tmp_path / "model.json")
    model.save_report(tmp_path / "report.html")
    model.check(table, y).save(tmp_path / "check.html")
    assert sorted(model.compared_) == ["f", "m"]
    for path in tmp_path.iterdir():
        assert "Meier" not in path.read_text("utf-8"), path.name


def test_more_rows_of_the_same_people_change_no_range_and_no_scale():
    rng = np.random.default_rng(0)
    once = applicants(600, rng).drop(columns="sex")
    y = label_of("two", once.pay, rng).to_numpy()
    ids = np.repeat(np.arange(600), 8)
    often = once.iloc[ids]

    bins = Bins().fit(often, read_label(y[ids], len(ids)), ids=ids)
    expected = Bins().fit(once, read_label(y, 600))
    assert (bins.cuts_, bins.categories_) == (expected.cuts_, expected.categories_)

    encoder = TableEncoder().fit(often, y[ids], ColumnReader(), ids)
    expected = TableEncoder().fit(once, y, ColumnReader())
    assert (encoder.cuts_, encoder.categories_) == (expected.cuts_, expected.categories_)
    np.testing.assert_allclose([encoder.mean_, encoder.scale_], [expected.mean_, expected.scale_])


def test_each_month_of_a_person_counts_where_their_labels_differ():
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(300), 24)
    arrears = rng.normal(size=len(ids))
    label = read_label(rng.random(len(ids)) < expit(1.5 * arrears - 4), len(ids))
    assert find_cuts(arrears, label, ids)[-1] > 1
    assert len(find_cuts(arrears, label, ids)) >= 3


def test_no_range_is_one_persons():
    ids = np.arange(3000).clip(max=2960)  # the last person has 40 rows
    savings = np.where(ids == 2960, 9e6, ids % 100)
    label = read_label((ids == 2960) | (ids % 97 == 0), 3000)
    for guide in (label, None):
        assert not [cut for cut in find_cuts(savings, guide, ids) if cut > 100]
    assert find_cuts(savings, label)[-1] > 100


def test_repeated_rows_cost_the_encoder_no_variance():
    kept = []
    for visits in (1, 12):
        table, _ = panel(np.random.default_rng(0), visits)
        table = table.assign(sex=table.sex == "m", debt=np.cos(table.person))
        model = Unaudited("sex", ids="person").fit(table)
        kept.append(model.projection_.explained_variance_ratio_.sum())
    assert kept[1] > 0.9 * kept[0]


def test_a_certificate_does_not_name_a_few_peoples_label():
    table, y = panel(np.random.default_rng(0), visits=8)
    found = certify(1 * (table.pay > 0), table.sex, y=y, ids=table.person, fairness="eod")
    assert set(found.pairs.label) == {"y=Fail", "y=Pass", "rare y, class 3"}


def test_an_encoder_of_people_with_many_rows_keeps_its_levels():
    table, y = panel(np.random.default_rng(0), visits=20)
    table = table.assign(sex=np.where(table.sex == "m", "m", "f"), debt=np.cos(table.person))
    model = Unaudited("sex", ids="person", max_gap=0.5, pos_label="Pass").fit(table, y)
    level = np.unique(model.transform(table), axis=0, return_inverse=True)[1]
    assert len(model.quantizer_.centres_) > 10
    assert table.person.groupby(level).nunique().min() >= MIN_PEOPLE
    assert roc_auc_score(y == "Pass", (y == "Pass").groupby(level).transform("mean")) > 0.75


def test_a_few_stray_rows_do_not_hide_a_stand_in(one_probe):
    rng = np.random.default_rng(0)
    table, y = panel(rng, visits=12)
    is_married_woman = (table.sex == "f") & (table.person % 2 == 0)
    table["title"] = np.where(is_married_woman | (rng.random(len(table)) < 0.005), "Mrs", "none")
    card = FairScorecard("sex", ids="person", max_gap=0.5, pos_label="Pass").fit(table, y)
    assert "Mrs" in card.stand_ins_.value.tolist()


def test_a_check_sizes_a_group_by_its_people(one_probe):
    table, y = panel(np.random.default_rng(0), visits=8)
    card = FairScorecard("sex", ids="person", min_group_size=30, max_gap=0.5, pos_label="Pass")
    found = card.fit(table, y).check(table)  # the four people of a third sex have 32 rows
    assert found.decide() == card.decide() == "pass"
    assert found.certificate.uncovered == ["rare group 1 of sex"]


def test_no_rate_on_a_card_is_one_persons(one_probe):
    table, y = panel(np.random.default_rng(1), visits=8)
    table.loc[table.person.between(30, 33), "pay"] = np.nan
    card = FairScorecard("sex", ids="person", max_gap=0.5, pos_label="Pass").fit(table, y)
    (empty,) = card.points_.query(f"column == 'pay' and value == '{EMPTY}'").itertuples()
    assert empty.rows >= MIN_PEOPLE
    assert empty.unconstrained_points == 0 and np.isnan(empty.label_rate)
    others = card.points_.query(f"column == 'pay' and value != '{EMPTY}'")
    assert empty.points in (0, *others.points)  # it keeps its place, and learns nothing of its own

    in_top_band = card.transform(table)[:, 0] == len(card.bands_)
    chosen = table.person[in_top_band].iloc[-1]
    kept = (~in_top_band | (table.person == chosen)) & y.isin(["Pass", "Fail"])
    for columns in (table, table.drop(columns="sex")):
        top = card.check(columns[kept], y[kept]).bands.iloc[-1]
        assert top.rows >= MIN_PEOPLE and np.isnan(top.label_rate)
    assert card.bands_["share of rare group 1 of sex"].isna().all()


@pytest.mark.slow
def test_a_stand_in_moves_no_output_by_default():
    rng = np.random.default_rng(0)
    table = applicants(800, rng)[["pay", "idle0", "idle1", "sex"]]
    spouse = np.where(table.sex == "m", "Husband", "Wife")
    table["role"] = np.where(rng.random(800) < 0.5, spouse, "Single")
    y = label_of("two", table.pay.to_numpy() + (table.role == "Husband").to_numpy(), rng)
    model = Unaudited("sex").fit(table, y)
    swapped = table.replace({"role": {"Husband": "Wife", "Wife": "Husband"}})
    np.testing.assert_array_equal(model.transform(table), model.transform(swapped))
    assert model.stand_ins_.value.tolist() == ["Husband", "Wife"]
