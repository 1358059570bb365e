"A table model passes only what was shown, says so alike everywhere, and shares no person's data."

import html
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mbfpca import FairEncoder, FairScorecard, MbFPCA, datasets, load
from mbfpca.auditing._leakage import LeakError
from mbfpca.tables.models._fair_encoder import fit_projection
from mbfpca.tables.reports._report import model_page

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def borrowers(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=["pay", "debt", "rent"])
    table["sex"] = rng.choice(["f", "m"], n)
    table["home"] = rng.choice(["owns", "rents", "shares"], n)
    odds = table.pay - table.debt + (table.home == "owns")
    return table, pd.Series(rng.random(n) < expit(odds), name="repaid")


def words_of(page):
    return html.unescape(re.sub(r"<[^>]+>", " ", page.html))


@pytest.fixture(scope="module")
def card():
    return FairScorecard("sex", max_gap=0.2).fit(*borrowers())


@pytest.fixture(scope="module")
def encoder():
    return FairEncoder("sex").fit(*borrowers(2500))


def assert_says(model, decision):
    assert model.decide() == decision
    assert model.verdict.startswith(f"{decision.capitalize()}. ")
    page = model.report_page()
    assert page.summary[0].startswith(f"Decision: {decision}. ")
    assert decision == "pass" or page.colour != "good"
    if isinstance(model, FairScorecard):
        assert model.to_sql("t").startswith(f"-- {decision.capitalize()}. ")


def test_a_certified_card_passes_everywhere(card):
    assert_says(card, "pass")
    text = words_of(card.report_page())
    assert text.count("20.0") == 1 and "by over 20.0 percentage points" in text
    assert "both chose this model" in text
    assert "did not see" not in text


def test_a_card_that_needed_no_adjusting_says_so_and_reports_no_audit(card):
    page = card.report_page()
    assert page.headline == "Certified for sex: a scorecard of the chance of repaid = True"
    text = words_of(page)
    assert "Nothing was adjusted" in text
    assert not re.search("MMD|[Ll]eakage|classifier|test_size|, no limit", text)
    assert "max_gap=0.2, protected='sex'" in text


def test_the_first_page_compares_bands_with_bands_at_the_same_selection_rate(one_probe):
    table, y = borrowers(4000)
    table["pay"] += 0.8 * (table.sex == "m")
    card = FairScorecard("sex", max_gap=0.1, cut_offs=[0.5], drop="rent").fit(table, y)
    read, selected, cost, *_ = model_page(card, source="loans.csv").sections
    assert re.search("loans.csv.*'rent': dropped", read.table.to_csv(), re.DOTALL)

    least, most = card.selection_.sort_values("rate").itertuples()
    assert selected.table["Least selected"].item() == f"{least.group}: {least.rate:.1%}"
    assert selected.table["Most selected"].item() == f"{most.group}: {most.rate:.1%}"

    # Two bands reach a far lower AUC than the score behind them, and fairness is not the cause.
    free = FairScorecard("sex", max_gap=0.9, cut_offs=[0.5], drop="rent").fit(table, y)
    assert card.adjusted_ and not free.adjusted_
    assert f"{card.auc_:.3f}, against {free.auc_:.3f}" in cost.text


def test_an_uncertified_card_says_so_in_sql_that_still_runs():
    table, y = borrowers(400)
    table["sex"] = table.sex.replace({"f": "first\rsecond\nthird"})
    card = FairScorecard("sex", max_gap=0.02).fit(table, y)
    assert_says(card, "inconclusive")
    assert "third" in card.to_sql("t")
    with sqlite3.connect(":memory:") as database:
        table.to_sql("t", database)
        found = pd.read_sql(card.to_sql("t"), database)
    np.testing.assert_array_equal(found.band, card.transform(table)[:, 0])


@pytest.mark.slow
def test_a_report_that_passes_by_audit_gives_its_rule_and_variance_and_no_gap(encoder):
    assert_says(encoder, "pass")
    text = words_of(encoder.report_page())
    assert "AUC is over 0.6" in text
    assert f"{encoder.projection_.explained_variance_ratio_.sum():.1%} of the variance" in text
    assert not re.search("certified_gap|nothing is proved|The certificate", text)


@pytest.mark.slow
def test_a_default_fit_that_must_leak_raises_and_a_numeric_tau_fails():
    table = borrowers(600)[0].drop(columns="home")
    table.loc[table.sex == "m", ["pay", "debt", "rent"]] *= 4
    with pytest.raises(LeakError, match=r"least leakage.*Pass `max_auc=") as error:
        FairEncoder("sex", stand_ins="keep").fit(table)
    assert "min_variance" not in str(error.value)
    assert_says(FairEncoder("sex", tau=0.5, stand_ins="keep").fit(table), "fail")


def test_a_leak_in_the_held_out_rows_alone_is_judged_by_max_auc(one_probe, monkeypatch):
    table = borrowers(1200)[0].drop(columns="home")
    held_out = np.arange(1200) < 900
    monkeypatch.setattr("mbfpca.tables.models._chain.split", lambda *_: held_out)
    table.loc[held_out & (table.sex == "m"), "pay"] += 1  # an AUC of 0.76
    with pytest.raises(LeakError, match="held-out rows show"):
        FairEncoder("sex", 3).fit(table)

    lenient = FairEncoder("sex", 3, max_auc=0.85).fit(table)
    leakage = lenient.audit_.figures["leakage"]
    with pytest.raises(LeakError, match="held-out rows show"):  # over, by less than its error
        FairEncoder("sex", 3, max_auc=(leakage.low + leakage.value) / 2).fit(table)
    assert lenient.projection_.max_auc == 0.85
    assert_says(lenient, "pass")
    assert "is over 0.85" in words_of(lenient.report_page())
    found = lenient.check(table[held_out])
    assert found.decide() == "pass" and found.audit.decide() == "fail"


def test_max_gap_takes_the_place_of_max_auc(one_probe):
    table, y = borrowers(400)
    assert FairEncoder("sex", max_gap=0.3).fit(table, y).projection_.max_auc == 1
    with pytest.raises(ValueError, match=r"allows an AUC of 0\.755"):
        FairEncoder("sex", max_gap=0.3, max_auc=0.7).fit(table, y)


@pytest.mark.slow
def test_check_audits_a_model_with_no_limit(encoder, request):
    new = borrowers(2000, seed=1)[0]
    same = encoder.check(new)
    assert same.decide() == "pass"
    assert "nothing is proved" not in f"{same} {words_of(same.page())}".lower()
    assert encoder.check(pd.concat([new[:700]] * 3, ignore_index=True)).decide() == "inconclusive"
    request.getfixturevalue("one_probe")  # further probes could only make the rest easier
    first = np.asarray(encoder.transform(new))[:, 0]
    sorted_by_output = new.assign(sex=np.where(first > np.median(first), "m", "f"))
    assert encoder.check(sorted_by_output).decide() == "fail"
    assert encoder.check(new.drop(columns="sex")).decide() == "inconclusive"
    assert encoder.check(new.assign(sex=new.sex.mask(new.index < 3, "x"))).decide() != "pass"


@pytest.mark.slow
def test_equal_opportunity_is_audited_among_the_positives(tmp_path):
    rng = np.random.default_rng(0)
    man = rng.random(5000) < 0.5
    y = rng.random(5000) < np.where(man, 0.75, 0.3)
    table = pd.DataFrame(rng.normal(size=(5000, 3)) + 2 * y[:, None], columns=list("abc"))
    table["sex"] = np.where(man, "m", "f")
    FairEncoder("sex", 1, fairness="eop").fit(table, y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.audit_.decide() == "fail"  # of everyone, through the base rates
    assert_says(model, "pass")
    assert model.check(table, y).decide() == "pass"


@pytest.mark.slow
def test_check_needs_the_weights_of_a_saved_fit(tmp_path):
    table, y = borrowers()
    weight = pd.Series(np.linspace(1, 2, len(y)), name="survey")
    FairScorecard("sex", max_gap=0.3).fit(table, y, weight).save(tmp_path / "card.json")
    card = load(tmp_path / "card.json")
    with pytest.raises(ValueError, match=r"had weights \('survey'\).*sample_weight"):
        card.check(table)
    assert "nobody weighs more" in str(card.check(table, sample_weight=weight).certificate)


@pytest.mark.slow
def test_copies_of_rows_give_no_certificate_until_they_have_ids(card):
    table, y = borrowers(400)
    person = np.tile(np.arange(400), 4)
    copies = table.iloc[person].reset_index(drop=True)
    y = y.iloc[person].reset_index(drop=True)
    with pytest.warns(UserWarning, match="copies.*ids"):
        blind = FairScorecard("sex", max_gap=0.5).fit(copies, y)
    assert_says(blind, "inconclusive")
    assert card.check(copies).decide(0.5) == "inconclusive"
    known = FairScorecard("sex", max_gap=0.5, ids="person").fit(copies.assign(person=person), y)
    assert known.decide() == "pass"


@pytest.mark.slow
def test_rows_that_repeat_by_chance_are_not_accused():
    people = datasets.load_frame("compas")
    y = people.pop("two_year_recid")
    assert people.duplicated().mean() > 0.2
    card = FairScorecard("sex", max_gap=0.2).fit(people, y)
    assert card.decide() == "pass"
    assert card.check(people).decide() != "fail"


@pytest.mark.parametrize("method", ["transform", "predict", "explain", "points", "check"])
@pytest.mark.parametrize("column", ["pay", "home"])
def test_a_used_column_that_is_mostly_empty_or_unseen_is_refused(card, method, column):
    new = borrowers(300, seed=1)[0]
    spoilt = np.nan if column == "pay" else new.home + " (new)"
    with pytest.raises(ValueError, match=column):
        getattr(card, method)(new.assign(**{column: new[column].mask(new.index >= 30, spoilt)}))


def test_a_card_asks_which_class_is_positive():
    table, y = borrowers(600)
    words = y.map({True: "approved", False: "denied"})
    with pytest.raises(ValueError, match="pos_label"):
        FairScorecard("sex", max_gap=0.4).fit(table, words)


def test_score_refuses_labels_in_another_order(card):
    table, y = borrowers(100, seed=1)
    assert card.score(table, y) > 0.6
    with pytest.raises(ValueError, match="order"):
        card.score(table, y[::-1])


SECRETS = ["Quigley", "example.org", "48213977", "4.82139", "73519", "7.3519", "91827", "9.1827"]


@pytest.mark.slow
@pytest.mark.parametrize("numeric_label", [False, True])
@pytest.mark.parametrize("kind", [FairScorecard, FairEncoder])
def test_shared_files_hold_no_persons_data(kind, numeric_label, tmp_path, one_probe):
    table, y = borrowers(2000)
    rng = np.random.default_rng(1)
    if numeric_label:
        y = (100 * (table.pay + y)).round()
        y[[7]] = 9182736.0
    table.loc[:39, "home"] = [f"with {k % 20} Quigley" for k in range(40)]
    table.loc[40:41, "home"] = ["Ann Quigley", "ann quigley"]
    table.loc[50:51, "sex"] = "x-Quigley"
    table["savings"] = rng.normal(2e4, 3e3, 2000).round()
    table.loc[17, "savings"] = 48213977
    weight = pd.Series(rng.uniform(1, 2, 2000), name="weight")
    weight[23] = 7.3519
    emails = pd.Index([f"person{k}@example.org" for k in range(2000)], name="email")
    model = kind("sex", min_group_size=5, max_gap=0.5 if kind is FairScorecard else None)
    model.set_params(label_kind="quantity" if numeric_label else "auto")
    model.fit(*(part.set_axis(emails) for part in (table, y, weight)))

    model.save(tmp_path / "model.json")
    shared = {
        "model": (tmp_path / "model.json").read_text("utf-8"),
        "report": words_of(model.report_page()),
    }
    if kind is FairScorecard:
        shared |= {"points": model.points_.to_csv(), "sql": model.to_sql("t")}
    found = []
    for name, text in shared.items():
        for secret in SECRETS:
            # Digits count only at the start of a number, and not within a long fraction.
            pattern = r"(?<![\w.])" * secret[0].isdigit() + re.escape(secret)
            hit = re.search(f"(?:{pattern}).{{0,60}}", text.replace(",", ""), re.IGNORECASE)
            if hit:
                found.append((name, hit[0]))
    assert found == []


def test_an_encoder_raises_where_its_held_out_rows_show_a_leak(people, one_probe, monkeypatch):
    def misses_the_leak(projection, names, encoded):
        projection.set_params(tau=10.0)
        fit_projection(projection, names, encoded)

    monkeypatch.setattr("mbfpca.tables.models._fair_encoder.fit_projection", misses_the_leak)
    with pytest.raises(ValueError, match="held-out rows show a leak"):
        FairEncoder("sex", 6, stand_ins="keep").fit(people)


@pytest.mark.parametrize(("within_reach", "tried"), [(0.5, [0.58]), (0.59, [0.58, 0.6])])
def test_an_encoder_aims_under_its_limit_and_settles_for_the_limit(
    people, one_probe, monkeypatch, within_reach, tried
):
    limits = []
    fit = MbFPCA.fit

    def fit_or_refuse(projection, *args, **kwargs):
        limits.append(projection.max_auc)
        if projection.max_auc < within_reach:
            raise LeakError("Out of reach.")
        return fit(projection, *args, **kwargs)

    monkeypatch.setattr(MbFPCA, "fit", fit_or_refuse)
    encoder = FairEncoder("sex", 1).fit(people)
    assert limits == pytest.approx(tried)
    assert encoder.projection_.max_auc == 0.6
