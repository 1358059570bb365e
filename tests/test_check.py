"A report tells a model's cost truly, and `check` monitors it."

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import r2_score, roc_auc_score

from mbfpca import FairScorecard, load

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SAVED = Path(__file__).parent / "saved"


def applicants(n, seed, intercept=0.0):
    "Men are paid more. The label rests on pay and debts, and `idle` plays no part."
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], n), "idle": rng.normal(size=n)})
    table["pay"] = (rng.normal(size=n) + 0.6 * (table.sex == "m")).round(2)
    table["debts"] = rng.integers(4, size=n)
    odds = intercept + table.pay - (table.debts - 1.5)
    return table, pd.Series(rng.random(n) < expit(odds), name="repaid")


def section(page, heading):
    (found,) = [each for each in page.sections if each.heading == heading]
    return found


@pytest.fixture(scope="module")
def card():
    return FairScorecard("sex", max_gap=0.25).fit(*applicants(3000, 0))


@pytest.fixture(scope="module")
def ratio_card():
    model = FairScorecard("sex", max_gap=None, min_ratio=0.6, cut_offs=[0.3, 0.6], pos_label=True)
    return model.fit(*applicants(4000, 0))


def test_a_rare_label_does_not_hide_the_unconstrained_gap():
    table, y = applicants(12_000, 0, intercept=-4.3)
    assert y.mean() < 0.06
    model = FairScorecard("sex", max_gap=0.06).fit(table, y)
    new = applicants(40_000, 1)[0]
    points = model.points_.unconstrained_points.to_numpy()
    score = points[model.encoder_.codes(model.reader_.transform(new))].sum(axis=1)
    order = np.argsort(-score, kind="stable")
    for cut_off in model.cost_.itertuples():
        selected = pd.Series(new.index.isin(order[: round(cut_off.selected * len(new))]))
        gap = np.ptp(selected.groupby(new.sex).mean())
        assert cut_off.unconstrained_gap == pytest.approx(gap, abs=0.04)  # three standard errors
    assert model.cost_.unconstrained_gap.max() > 0.08 > model.cost_.gap.max()
    # The audit's classifier selects almost nobody, so its gap and its accuracy would mislead.
    assert not re.search("dp_gap|accuracy", model.report_page().html)


def test_the_report_lists_the_points_and_gives_the_direction(card):
    page = card.report_page()
    assert card.label_.direction in " ".join(page.summary)
    points = card.points_.query("column != 'idle' and rows > 0").points
    assert section(page, "The points").table.Points.astype(int).tolist() == points.tolist()


def test_a_check_measures_the_bands_and_the_label(card):
    new, y = applicants(3000, 1)
    weight = pd.Series(np.linspace(1, 3, 3000))
    band = pd.Series(card.transform(new)[:, 0])
    found = card.check(new, y, weight)
    totals = weight.groupby(band).sum()
    np.testing.assert_allclose(found.bands.share, totals / weight.sum())
    np.testing.assert_allclose(found.bands.label_rate, (weight * y).groupby(band).sum() / totals)
    assert found.auc == pytest.approx(roc_auc_score(y, band, sample_weight=weight))
    assert found.band_drift < 0.05
    assert card.check(new.drop(columns="sex"), y, weight).auc == found.auc
    json.dumps(found.summary(), allow_nan=False)

    assert card.check(new).auc is None
    assert card.check(new[y], y[y]).auc is None
    assert card.check(new[new.debts > 1]).band_drift > 0.25


def test_a_check_of_a_quantity_gives_r2():
    table = applicants(2000, 0)[0]
    spent = 100 * (table.pay - table.debts + np.random.default_rng(1).normal(size=2000))
    model = FairScorecard("sex", max_gap=0.4).fit(table[:1000], spent[:1000])
    found = model.check(table[1000:], spent[1000:])
    assert found.r2 == pytest.approx(r2_score(spent[1000:], model.predict(table[1000:])))
    assert "R²" in found.page().html and found.decide() == "pass"
    assert model.check(table[1000:], spent[1000:] + spent.std() / 2).decide() == "fail"


@pytest.mark.parametrize("seed", range(6))
def test_a_check_fails_only_where_it_shows_something(card, seed):
    rng = np.random.default_rng(seed)
    new, y = applicants(6000, seed + 1)
    assert card.check(new, y).page().colour == "good"
    assert card.check(new.drop(columns="sex"), y).decide() == "inconclusive"
    few = rng.integers(5, 25)
    assert card.check(new[:few], y[:few]).decide() == "inconclusive"

    for label in (y & (rng.random(6000) < 0.75), rng.permutation(y)):
        found = card.check(new, label)
        assert found.decide() == "fail" and "outcome rates" in found.verdict
    assert card.check(new.assign(pay=new.pay + 1).drop(columns="sex")).decide() == "fail"


def test_a_check_of_no_rows_is_refused(card):
    with pytest.raises(ValueError, match="no rows"):
        card.check(applicants(0, 1)[0])


@pytest.mark.parametrize("overrides", [0, 0.005])
def test_labels_of_the_selected_alone_do_not_stop_a_pass(overrides):
    card = FairScorecard("sex", max_gap=0.4, cut_offs=[0.32], unlabelled="ignore")
    card.fit(*applicants(3000, 0))
    new, y = applicants(20_000, 1)
    is_known = (card.transform(new)[:, 0] == 2) | (new.index < overrides * 20_000)
    found = card.check(new, y.astype("boolean").where(is_known))
    assert found.auc < 0.57 and found.decide() == "pass"


def test_the_rows_of_a_few_people_are_no_drift():
    def monthly(n, seed, flagged):
        table, y = applicants(n, seed)
        table = table.assign(person=table.index, flag=1 * (table.index < flagged), repaid=y)
        table["repaid"] &= table.flag == 0
        return table.loc[table.index.repeat(12)].reset_index(drop=True)

    table = monthly(2000, 0, flagged=40)
    repaid = table.pop("repaid")
    card = FairScorecard("sex", max_gap=0.3, ids="person").fit(table, repaid)
    assert card.check(monthly(300, 1, flagged=1)).moved == []
    assert card.check(monthly(3000, 1, flagged=1)).moved == ["flag"]


@pytest.mark.parametrize(("share", "decision"), [(0, "fail"), (0.02, "pass")])
def test_a_rare_flag_that_is_wiped_is_no_pass(share, decision):
    table, y = applicants(4000, 0)
    table["bankrupt"] = 1 * (table.index < 120)
    card = FairScorecard("sex", max_gap=0.25).fit(table, y & (table.bankrupt == 0))
    new = applicants(6000, 1)[0]
    found = card.check(new.assign(bankrupt=1 * (new.index < share * 6000)))
    assert found.drift.max() < 0.25 and found.decide() == decision


def test_small_drifts_that_add_up_in_the_bands_are_no_pass(card):
    new = applicants(20_000, 1)[0]
    found = card.check(
        new.assign(pay=new.pay - 0.45, debts=new.debts + (new.index % 2) * (new.debts < 3))
    )
    assert found.moved == [] and found.certificate.decide() == "pass"
    assert found.decide() == "fail" and "mix of bands" in found.verdict


def test_only_drift_in_a_used_column_stops_a_pass(card):
    new = applicants(6000, 1)[0]
    idle = card.check(new.assign(idle=new.idle + 9))
    assert idle.decide() == "pass" and "idle" not in idle.drift
    for pay in (new.pay + 9, new.pay / 10):
        found = card.check(new.assign(pay=pay))
        assert found.certificate.decide() == "pass"
        assert found.decide() == found.decide(0.5) == "fail"
        assert "'pay'" in found.page().headline


def test_a_check_names_its_model_and_keeps_its_groups(card, cli):
    card.save("card.json")
    checksum = json.loads(Path("card.json").read_bytes())["checksum"]
    new, y = applicants(3000, 1)
    few_women = new.assign(repaid=y)[(new.sex == "m") | (new.index < 20)]
    few_women.to_csv("new.csv", index=False)
    status, output, messages = cli("check card.json new.csv --label repaid --json --report c.html")
    page = Path("c.html").read_text("utf-8")
    assert status == 3
    assert json.loads(output)["checksum"] == checksum and checksum in page
    assert json.loads(output)["auc"] > 0.6
    assert not re.search("min.group.size|leave small|[Mm]erg", output + messages + page)


def test_the_ratio_is_stated_and_checked_again(ratio_card, card):
    stated = " ".join(ratio_card.report_page().summary)
    assert "at least 0.6 times as often" in stated and "low bands" in stated
    assert "No ratio is certified:" in section(card.report_page(), "Who is selected").text

    new = applicants(20_000, 1)[0]
    found = ratio_card.check(new)
    assert found.decide() == "pass" and found.audit is None
    band = ratio_card.transform(new)[:, 0]
    # The columns are as they were, and most of the top band's women are now men.
    moved_over = (band == 3) & (new.index % 4 > 0)
    assert ratio_card.check(new.assign(sex=new.sex.mask(moved_over, "m"))).decide() == "fail"
    assert ratio_card.check(new[band < 3]).certificate.ratio == 0


def test_an_old_card_is_reported_and_checked_with_what_it_has():
    old = load(SAVED / "v3/scorecard.json")
    rows = pd.read_csv(SAVED / "v3/rows.csv")
    page = old.report_page()
    assert len(section(page, "The points").table) and "training rows" in page.html
    found = old.check(rows, old.predict(rows))
    assert found.band_drift is None and found.auc == 1
    assert "saved without its mix of bands" in found.page().html
