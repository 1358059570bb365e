"A scorecard's points can be defended, its rates hold for new people, and its limits are met or named."

import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mbfpca import FairScorecard, datasets, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def advised(message):
    "The settings and values that a message says to pass."
    advice = str(message).partition("Pass ")[2]
    return {name: literal_eval(value) for name, value in re.findall(r"`(\w+)=([^`]+)`", advice)}


def borrowers(n=3000, seed=0):
    "Only `pay` and `late` decide who repays. Group b is paid less, and more often lives in the north."
    rng = np.random.default_rng(seed)
    in_b = rng.random(n) < 0.4
    table = pd.DataFrame(
        {
            "group": np.where(in_b, "b", "a"),
            "pay": (rng.normal(size=n) - 0.5 * in_b).round(2),
            "late": rng.integers(4, size=n),
            "region": np.where(rng.random(n) < 0.3 + 0.4 * in_b, "north", "south"),
            "clerk": rng.choice([f"clerk {k}" for k in range(40)], n),
        }
    )
    return table, pd.Series(rng.random(n) < expit(2 + 1.3 * table.pay - table.late), name="repaid")


def least_ratio(band, group):
    rates = [pd.Series(band >= cut).groupby(group).mean() for cut in np.unique(band)[1:]]
    return min(rate.min() / rate.max() for rate in rates)


@pytest.fixture(scope="module")
def card():
    return FairScorecard("group", max_gap=0.12).fit(*borrowers())


def test_noise_gets_no_points_and_is_not_needed(card):
    assert "beyond chance" in card.columns_.set_index("column").note["clerk"]
    table = borrowers(100, 1)[0]
    without = table.drop(columns="clerk")
    np.testing.assert_array_equal(card.transform(without), card.transform(table))
    pd.testing.assert_frame_equal(card.explain(without), card.explain(table))


@pytest.mark.parametrize("seed", range(3))
def test_points_follow_the_risk_and_every_refusal_has_a_reason(seed, one_probe):
    "The columns lean towards either group, and their values have risks in no order."
    rng = np.random.default_rng(seed)
    n = 3000
    in_b = rng.random(n) < 0.4
    values = (rng.normal(size=(n, 4)) + np.outer(in_b, rng.uniform(-1, 1, 4))).round().clip(-3, 3)
    log_odds = rng.normal(size=(7, 4))[values.astype(int) + 3, np.arange(4)].sum(axis=1) - in_b
    table = pd.DataFrame(values, columns=list("abcd")).assign(group=in_b)
    table["a"] = table.a.mask(rng.random(n) < 0.1)
    table.loc[:9, "c"] = 10 + np.arange(10)  # rare categories
    card = FairScorecard("group", max_gap=0.08, categorical=["c", "d"])
    card.fit(table, rng.random(n) < expit(log_odds))
    assert card.adjusted_
    for _, column in card.points_.query("rows > 0").groupby("column"):
        by_risk = column.sort_values(["unconstrained_points", "points"])
        assert by_risk.points.is_monotonic_increasing
    refused = card.transform(table)[:, 0] < len(card.bands_)
    assert card.explain(table[refused]).reason_1.notna().all()


def test_a_card_that_is_fair_already_is_left_alone(card):
    loose = FairScorecard("group", max_gap=0.4).fit(*borrowers())
    assert loose.decide() == "pass"
    assert not loose.adjusted_
    assert card.auc_ < card.unconstrained_auc_ == loose.unconstrained_auc_ == loose.auc_


def test_the_points_come_with_their_evidence(card):
    assert (card.points_.groupby("column").rows.sum() == card.n_rows_["training"]).all()
    pay = card.points_.query("column == 'pay' and rows > 0")
    assert pay.label_rate.is_monotonic_increasing
    assert np.ptp(pay.points) < np.ptp(pay.unconstrained_points)  # parity costs pay its points
    assert card.points_.query("rows < 5").label_rate.isna().all()


def test_the_rates_are_those_of_new_people(card):
    table, y = borrowers(30_000, 1)
    found = y.groupby(card.transform(table)[:, 0]).mean().to_numpy()
    rate = card.bands_.label_rate
    assert card.bands_.rows.sum() == card.n_rows_["aside"]
    assert (abs(rate - found) < 3.5 * np.sqrt(found * (1 - found) / card.bands_.rows)).all()
    assert rate.is_monotonic_increasing


def test_no_chance_is_0_or_1():
    table = borrowers(600)[0]
    is_sure = (table.pay > 0) & (table.late < 2)
    chance = FairScorecard("group", max_gap=0.3).fit(table, is_sure).predict_proba(table)
    assert 0 < chance.min() < 0.02


def test_it_says_which_way_it_runs():
    table, y = borrowers(600)
    y = y.map({True: "good", False: "bad"}).rename("loan")
    card = FairScorecard("group", max_gap=0.3, pos_label="bad").fit(table, y)
    assert (card.explain(table).outcome == "lower chance of loan = bad").all()
    assert "higher chance of loan = bad" in card.to_sql("t").replace("\n-- ", " ")
    verdict = card.set_params(min_ratio=0.5).fit(table, y).verdict
    assert "The ratio takes loan = bad to be what people want" in verdict


@pytest.mark.slow
def test_a_few_large_losses_earn_no_points_for_their_branches(one_probe):
    for seed in range(8):
        table, repaid = borrowers(6000, seed)
        rng = np.random.default_rng(100 + seed)
        table["branch"] = rng.integers(300, size=6000)
        loss = ~repaid * (rng.random(6000) < 0.15) * rng.lognormal(7, 1, 6000)
        card = FairScorecard("group", max_gap=0.3, categorical="branch").fit(table, loss)
        assert not card.points_.query("column == 'branch'").points.any()


@pytest.mark.slow
def test_a_long_tail_does_not_hide_a_column_that_matters(one_probe):
    for seed in range(6):
        table = borrowers(8000, seed)[0]
        rng = np.random.default_rng(100 + seed)
        table["product"] = rng.choice(["loan", "card", "lease"], 8000, p=[0.696, 0.3, 0.004])
        loss = rng.lognormal(0.7 * table.pay + 0.6 * (table["product"] == "card"), 1.5)
        card = FairScorecard("group", max_gap=0.3).fit(table, loss)
        assert card.points_.query("column == 'product'").points.any()


def test_cut_offs_give_no_card_that_ranks_backwards():
    rng = np.random.default_rng(0)
    in_b = rng.random(2000) < 0.5
    table = pd.DataFrame({"group": in_b})
    for name in ("late", "debts"):
        table[name] = 1 * (rng.random(2000) < 0.35 + 0.3 * in_b)
    y = rng.random(2000) < expit(1.5 - 2 * table.late - table.debts)
    card = FairScorecard("group", max_gap=0.02, cut_offs=[0.5]).fit(table, y)
    assert card.decide() != "pass"
    assert roc_auc_score(y, card.transform(table)[:, 0]) > 0.5


@pytest.mark.slow
def test_a_rare_category_and_a_repeated_column_earn_points():
    table, y = borrowers()
    table["bankrupt"] = np.where(table.index < 80, "yes", "no")
    table["twin"] = table.late
    card = FairScorecard("group", max_gap=0.2).fit(table, y & (table.bankrupt == "no"))
    used = card.columns_.set_index("column").used
    assert used["bankrupt"]
    assert used["late"] or used["twin"]


@pytest.mark.parametrize("monotonic", [None, {"pay": 1}])
def test_a_stand_in_range_shares_its_neighbours_points(monotonic, one_probe):
    table, y = borrowers()
    is_set_apart = (table.group == "a") & (table.index % 3 == 0)
    table["pay"] += 20 * is_set_apart
    card = FairScorecard("group", max_gap=0.4, monotonic=monotonic).fit(table, y | is_set_apart)
    *_, neighbour, highest = card.points_.query("column == 'pay' and rows > 0").points
    assert highest == neighbour > 0
    assert card.stand_ins_.used.tolist() == [False]


@pytest.mark.parametrize("max_gap", [None, 0.12])
@pytest.mark.slow
def test_the_ratio_holds_for_new_people_and_is_saved(max_gap, tmp_path):
    FairScorecard("group", max_gap=max_gap, min_ratio=0.8, pos_label=True).fit(
        *borrowers(5000)
    ).save(tmp_path / "c")
    card = load(tmp_path / "c")
    assert card.decide() == "pass"
    assert card.certificate_.ratio == 0.8
    assert card.certified_gap_ == (max_gap or 1)
    table, y = borrowers(60_000, 1)
    band = card.transform(table)[:, 0]
    assert least_ratio(band, table.group) > 0.8
    assert roc_auc_score(y, band) > 0.72


def test_cut_offs_fix_the_bands():
    card = FairScorecard(
        "group", max_gap=None, min_ratio=0.6, pos_label=True, cut_offs=[0.4, 0.8]
    ).fit(*borrowers())
    band = card.transform(borrowers(20_000, 1)[0])[:, 0]
    np.testing.assert_allclose(np.bincount(band)[1:] / len(band), [0.2, 0.4, 0.4], atol=0.05)


def test_cut_offs_that_ties_forbid_are_refused_with_some_that_work():
    table, y = borrowers(1000)
    table = table[["group", "late"]]
    card = FairScorecard("group", max_gap=0.3, cut_offs=[0.62])
    with pytest.raises(ValueError, match="same score") as error:
        card.fit(table, y)
    assert len(card.set_params(**advised(error.value)).fit(table, y).bands_) == 2


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_points_that_only_break_ties_are_not_called_adjusted(share):
    people = datasets.load_frame("compas")
    table = people[["sex", "age", "priors_count"]]
    card = FairScorecard("sex", max_gap=0.5, cut_offs=[share]).fit(table, people.two_year_recid)
    assert card.decide() == "pass"
    assert np.mean(card.transform(table) == 2) == pytest.approx(share, abs=0.04)
    assert not card.adjusted_
    assert card.auc_ == card.unconstrained_auc_


def test_a_useless_card_does_not_stand_in_for_a_tied_one():
    "Two flags matter. Only points that rank flagged people first can select a fifth."
    rng = np.random.default_rng(0)
    in_b = rng.random(3000) < 0.5
    table = pd.DataFrame({"group": in_b})
    table["late"] = 1 * (rng.random(3000) < 0.1 + 0.4 * in_b)
    table["debts"] = 1 * (rng.random(3000) < 0.05 + 0.3 * in_b)
    y = rng.random(3000) < expit(2 - 2 * table.late - 1.5 * table.debts)
    card = FairScorecard("group", max_gap=0.9, cut_offs=[0.2])
    with pytest.raises(ValueError, match="same score") as error:
        card.fit(table, y)
    card.set_params(**advised(error.value)).fit(table, y)
    assert roc_auc_score(y, card.transform(table)[:, 0]) > 0.7


@pytest.mark.parametrize("limit", [{"max_gap": 0.01}, {"max_gap": None, "min_ratio": 0.999}])
def test_a_suggested_limit_is_near_and_passes(limit, one_probe):
    table, y = borrowers(6000)
    table["pay"] += 0.5 * (table.group == "b")  # so the groups are alike
    card = FairScorecard("group", pos_label=True, cut_offs=[0.7], **limit)
    with pytest.warns(UserWarning, match="within reach") as caught:
        card.fit(table, y)
    ((name, suggested),) = advised(caught[-1].message).items()
    reached = card.certificate_.gap if name == "max_gap" else card.certificate_.ratio
    assert abs(suggested - reached) <= 0.05
    assert card.set_params(**{name: suggested}).fit(table, y).decide() == "pass"


def test_a_limit_that_leaves_next_to_nothing_is_remarked_on_and_no_far_one_is_named(one_probe):
    table, y = borrowers(4000)
    table["pay"] -= table.group == "b"
    card = FairScorecard("group", max_gap=None, min_ratio=0.92, pos_label=True)
    with pytest.warns(UserWarning, match="only for an output that keeps") as caught:
        card.fit(table[["group", "pay"]], y)
    assert not advised(caught[-1].message)
    assert card.auc_ < card.unconstrained_auc_ - 0.1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"min_ratio": 80}, "`min_ratio` must be"),
        ({"min_ratio": 1}, "ratio of 1"),
        ({"cut_offs": [80]}, "`cut_offs` must be"),
        ({"cut_offs": "0.8"}, "`cut_offs` must be"),
        ({"cut_offs": [0.5, 0.5]}, "different shares"),
        ({"cut_offs": [1]}, "under 1"),
        ({"cut_offs": []}, "1 to 7"),
    ],
)
def test_bad_limits_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        FairScorecard("group", **settings).fit(*borrowers(300))
