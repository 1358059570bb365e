"The certificate is never false, says whom it covers, and is honest when it fails."

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import Unaudited
from scipy import sparse, stats

from mbfpca import FairEncoder, FairScorecard, audit, certify, load
from mbfpca.auditing._certificate import _gap_lower_bound, prove, sampled_cells
from mbfpca.fairness._attributes import Protection, read_attributes
from mbfpca.rows._container import Rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def population(n, seed=0):
    rng = np.random.default_rng(seed)
    male, (pay, debt, rent, noise) = rng.random(n) < 0.6, rng.normal(size=(4, n))
    X = pd.DataFrame(
        {"sex": np.where(male, "m", "f"), "pay": pay + 0.6 * male, "debt": debt, "rent": rent}
    )
    return X, X.pay - debt + noise > 0


def true_gap(model, X):
    shares = pd.crosstab(model.transform(X)[:, 0], X.sex.to_numpy(), normalize="columns")
    return (shares.f - shares.m).abs().sum() / 2


@pytest.mark.slow
@pytest.mark.parametrize(("levels", "groups", "draws"), [(2, 2, 1000), (8, 2, 400), (3, 5, 400)])
def test_the_certificate_covers_known_distributions(levels, groups, draws, monkeypatch):
    """A true risk of 5% passes 99 times in 100, and one of 10% under 8 times in 100.

    Two levels and two groups come nearest to the risk, so they get the most draws.
    """
    monkeypatch.setattr("mbfpca.auditing._certificate.EXACT_PAIRS", 0)  # see the next test
    allowed = stats.binom.ppf(0.99, draws, 0.05)
    assert stats.binom.cdf(allowed, draws, 0.10) < 0.08
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(levels, 5), groups)
    truth = np.abs(chances[:, None] - chances).sum(axis=2).max() / 2
    sizes = 100 * np.arange(1, groups + 1)
    group = np.repeat(np.arange(groups), sizes)
    certificates = []
    for _ in range(draws):
        parts = [rng.choice(levels, n, p=p) for n, p in zip(sizes, chances, strict=True)]
        certificates.append(certify(np.concatenate(parts), group))
    bounds = np.array([certificate.gap for certificate in certificates])
    assert np.sum(bounds < truth) <= allowed
    assert sum(certificate.least_gap > truth for certificate in certificates) <= allowed
    assert bounds.mean() < truth + 0.15


def test_the_gap_needs_the_exact_bound_of_the_worst_pairs_alone(monkeypatch):
    group = np.repeat(np.arange(5), 100 * np.arange(1, 6))
    outputs = np.random.default_rng(0).integers(3, size=(5, len(group)))
    of_every_pair = [certify(Z, group).gap for Z in outputs]
    monkeypatch.setattr("mbfpca.auditing._certificate.EXACT_PAIRS", 0)
    assert [certify(Z, group).gap for Z in outputs] == of_every_pair


def test_the_audit_shows_the_same_certificate():
    Z, group = np.repeat([0, 1, 0, 1], [300, 200, 100, 150]), np.repeat([0, 1], [500, 250])
    normal = 0.2 + 1.645 * np.sqrt(0.24 * (1 / 500 + 1 / 250))
    assert (
        audit(Z, group, permutations=39).certified_gap
        == certify(Z, group).gap
        == pytest.approx(normal, abs=0.004)
    )


@pytest.mark.slow
def test_the_whole_fit_covers_a_known_population():
    "The limit is spent, so the true gaps come near it."
    everyone = population(100_000, seed=99)[0]
    fits = [
        Unaudited("sex", max_gap=0.15, tau=0.5, random_state=k).fit(*population(1500, k))
        for k in range(20)
    ]
    gaps, bounds = np.array([(true_gap(fit, everyone), fit.certified_gap_) for fit in fits]).T
    assert np.sum(gaps > bounds) <= 2 and np.mean(bounds == 0.15) > 0.6 and gaps.max() > 0.075


@pytest.mark.slow
def test_a_gap_is_shown_only_where_it_is_real():
    rng = np.random.default_rng(0)
    group = np.arange(400) % 4
    least = [certify(rng.integers(12, size=400), group).least_gap for _ in range(400)]
    assert np.count_nonzero(least) <= stats.binom.ppf(0.99, 400, 0.05)
    assert certify(group == 0, group).decide(0.5) == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("many", ["groups", "attributes"])
def test_no_gap_is_shown_by_the_luckiest_of_many_pairs(many):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(150), 40).astype(str)
    if many == "attributes":  # the same people are in every pair
        who = rng.integers(2, size=(400, 20))
    groups = read_attributes(who, len(who), Protection(intersect=False))
    shown = 0
    for seed in range(200):
        level = rng.integers(2, size=len(who))
        strata = sampled_cells(Rows(level, groups), level >= 0, "dp", None, rng)
        shown += _gap_lower_bound(level, strata, np.random.default_rng(seed)) > 0
    assert shown <= stats.binom.ppf(0.99, 200, 0.05)


def test_a_real_gap_is_found_among_many_groups():
    group = np.repeat(np.arange(150), 100)
    Z = np.random.default_rng(0).random(15_000) < np.where(group == 77, 0.9, 0.1)
    assert certify(Z, group.astype(str)).decide(0.5) == "fail"


WHO = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 2)), columns=["sex", "race"])
UNKNOWN = WHO.assign(race=WHO.race.mask(WHO.index < 40))
AGED = WHO.assign(age=np.arange(400))
LABEL = pd.Series(["lost", "repaid"] * 200, name="outcome")
WEIGHT = 1 + np.arange(400) % 3
CLAUSES = ["is known", "on its own", "group and label", "counts once", "outcome = 'lost'"]


@pytest.mark.parametrize(
    ("who", "settings", "stated"),
    [
        (WHO, {}, []),
        (WHO, {"unknown": "ignore", "sample_weight": WEIGHT, "y": LABEL}, []),
        (WHO.sex, {"intersect": False}, []),
        (UNKNOWN, {"unknown": "ignore"}, ["is known"]),
        (WHO, {"intersect": False}, ["on its own"]),
        (AGED, {"continuous": "age"}, ["on its own"]),
        (WHO, {"min_group_size": 150}, ["on its own"]),  # no intersection is that large
        (WHO, {"fairness": "eod", "y": LABEL, "sample_weight": WEIGHT}, ["group and label"]),
        (WHO, {"ids": np.arange(400) // 2}, ["counts once"]),
        (WHO, {"fairness": "eop", "y": LABEL, "pos_label": "lost"}, ["outcome = 'lost'"]),
    ],
)
def test_the_sentence_states_just_the_conditions_of_its_rows(who, settings, stated):
    certificate = certify(np.random.default_rng(1).integers(2, size=400), who, **settings)
    assert [clause for clause in CLAUSES if clause in str(certificate)] == stated
    assert ("nobody weighs more" in str(certificate)) == ("sample_weight" in settings)


def test_combinations_with_no_row_are_named_within_limits():
    who = pd.DataFrame([("f", "a"), ("m", "a"), ("m", "b")] * 50 + [("m", "secret")])
    assert certify(np.zeros(151), who).uncovered == ["f & b", "f & rare group 1 of attribute 1"]
    assert certify(np.zeros(151), who, intersect=False).uncovered == []
    diagonal = np.tile(np.arange(10)[:, None], (10, 9))  # of a billion combinations
    uncovered = certify(np.zeros(100), diagonal).uncovered
    assert len(uncovered) == 201 and uncovered[-1] == "every other combination with no row"


@pytest.mark.slow
def test_a_fit_its_file_and_its_check_state_the_same_conditions(tmp_path):
    X, y = population(2000)
    X["race"] = np.where(X.sex == "f", "a", np.resize(["a", "b"], 2000))
    X["age"] = np.arange(2000) % 60
    X.loc[:50, "race"] = None
    settings = {"max_gap": 0.5, "fairness": "eop", "unknown": "ignore", "continuous": "age"}
    weight = 1 + np.arange(2000) % 2
    card = FairScorecard(["sex", "race", "age"], **settings).fit(X, y, sample_weight=weight)
    card.save(tmp_path / "card.json")
    loaded = load(tmp_path / "card.json")
    checked = loaded.check(X, y, sample_weight=weight).certificate
    for certificate in (card.certificate_, loaded.certificate_, checked):
        assert certificate.conditions == card.certificate_.conditions
        assert certificate.uncovered == ["f & b"]
        assert all(clause in str(certificate) for clause in CLAUSES[:3])


BIG = [2**53, 2**53 + 1] * 100


@pytest.mark.parametrize(
    "Z",
    [
        BIG,
        -np.array(BIG),
        np.array(BIG, np.uint64) + 2**63,
        [10**30 + value for value in BIG],
        [[value, 0.5] for value in BIG],
        pd.DataFrame({"key": BIG, "share": 0.5}),
        pd.Series(BIG, dtype="Int64"),
        sparse.coo_array(np.array(BIG)[:, None]),
    ],
)
def test_large_whole_numbers_stay_apart_in_the_output(Z):
    assert certify(Z, ["f", "m"] * 100).gap == 1
    assert certify(Z, ["f", "f", "m", "m"] * 50).gap < 0.2
    with pytest.raises(ValueError, match="same as floats"):
        audit(Z, ["f", "m"] * 100)


def test_large_whole_numbers_stay_apart_as_groups_and_ids():
    Z = [0, 1] * 100 + [0]
    assert certify(Z, [*BIG, None], unknown="ignore").gap == 1
    (pair,) = certify(Z[:200], BIG, ids=[2**60 + k for k in range(200)]).pairs.itertuples()
    assert pair.people == pair.other_people == 100


def test_groups_are_not_chosen_by_their_luck():
    "Fifty groups have a gap of 0.5 with the largest. Those with most rows are those that hide it."
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(51), [2000] + [50] * 50).astype(str)
    Z = (rng.random(len(group)) < 0.5) & (group != "0")
    person = np.repeat(np.arange(len(Z)), np.where(Z | (group == "0"), 1, 10))
    with pytest.raises(ValueError, match="No two groups have 330 people"):
        certify(Z[person], group[person], ids=person, min_group_size=330)


def test_people_are_counted_and_not_rows():
    group, z = np.arange(600) % 2, np.arange(600) % 4 == 0  # the gap is 0.5
    person = np.repeat(np.arange(600), np.where(z, 1, 20))
    assert certify(z[person], group[person]).gap < 0.2  # the control
    found = audit(z[person], group[person], ids=person, max_rows=1000, permutations=39)
    assert found.certified_gap > 0.5 and found.downstream == {} and found.leakage > 0.7


def test_a_fit_splits_people_and_proves_nothing_without_ids():
    (X, y), person = population(300), np.repeat(np.arange(300), 5)
    X, y = X.iloc[person], y.iloc[person]
    with pytest.warns(UserWarning, match="copies of.*`ids`"):
        void = Unaudited("sex", max_gap=0.3, tau=0.5).fit(X, y).certificate_
    assert void.gap == 1 and void.decide() == "inconclusive"
    model = Unaudited("sex", max_gap=0.3, tau=0.5, ids="who").fit(X.assign(who=person), y)
    (pair,) = model.certificate_.pairs.itertuples()
    assert 5 * (pair.people + pair.other_people) == model.n_rows_["aside"] < 460


@pytest.mark.slow
def test_rare_heavy_rows_widen_the_bound():
    "A sixth of one group's weight lies in 0.2% of its rows, at a level of their own."
    rng = np.random.default_rng(0)
    group = np.arange(6000) % 2
    false = 0
    for seed in range(400):
        heavy = (rng.random(6000) < 0.002) & (group == 0)
        rows = Rows(1.0 * heavy, read_attributes(group, 6000), weight=np.where(heavy, 100.0, 1))
        false += prove(rows, np.arange(6000) < 1800, "dp", None, seed).gap < 0.2 / 1.198
    assert false <= stats.binom.ppf(0.99, 400, 0.05)


def test_known_sex_is_covered_where_race_is_unknown():
    rng = np.random.default_rng(0)
    sex, blank = rng.integers(2, size=4000), rng.random(4000) < 0.5
    groups = pd.DataFrame({"sex": sex, "race": np.where(blank, None, rng.choice(["A", "B"], 4000))})
    assert certify(blank * sex, groups, unknown="ignore").gap > 0.5


def test_stray_rows_are_named_and_can_be_left_out():
    X, y = population(2000)
    X.loc[0, "sex"] = "x"
    with pytest.warns(
        UserWarning, match=r"too small to certify.*'rare group 1 of sex'.*typing errors"
    ):
        assert Unaudited("sex", max_gap=0.2, tau=0.5).fit(X, y).certified_gap_ == 1
    certificate = Unaudited("sex", max_gap=0.2, tau=0.5, min_group_size=10).fit(X, y).certificate_
    assert (
        certificate.gap == 0.2
        and certificate.uncovered == ["rare group 1 of sex"]
        and "nothing of 'rare group 1 of sex'" in str(certificate)
    )


@pytest.mark.parametrize("people", [3, 5, 40, 300])
def test_no_group_is_advised_to_be_left_out(people):
    group = np.repeat(["a", "b", "small"], [4000, 4000, people])
    selected = np.arange(len(group)) % 10 < np.where(group == "small", 4, 5)
    cause = replace(certify(selected, group), max_gap=0.1).cause
    assert "min_group_size" not in cause
    assert ("'small'" in cause) == (people >= 5)


def test_a_quantitys_ranges_are_named():
    age = np.tile(np.arange(20, 100), 20)
    certificate = certify(age % 20 < 10, pd.Series(age, name="age"), continuous=True)
    assert "ranges 'age under 40', 'age 40 to under 60'" in str(certificate)


def test_the_rows_set_aside_teach_the_map_nothing(monkeypatch):
    (X, y), aside = population(600), np.arange(600) < 200
    monkeypatch.setattr("mbfpca.tables.models._chain.split", lambda *_: aside)
    X["town"] = np.resize(["a", "b", "c"], 600)
    other = X.assign(pay=X.pay.mask(aside, 3 * X.pay), town=X.town.mask(aside, "new"))
    first, second = (
        Unaudited("sex").fit(table, label) for table, label in [(X, y), (other, y ^ aside)]
    )
    np.testing.assert_array_equal(first.transform(X), second.transform(X))


@pytest.fixture(scope="module")
def signed():
    return FairEncoder("sex", max_gap=0.15, tau=0.5).fit(*population(3000))


def headline(save, folder):
    save(folder / "page.html")
    return re.search("<h1>(.*?)</h1>", (folder / "page.html").read_text("utf-8"), re.S)[1]


def test_everything_shows_one_certificate(signed, tmp_path):
    signed.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert (
        signed.audit_.certificate is signed.certificate_
        and str(signed.certificate_) in signed.audit_.verdict
    )
    assert headline(loaded.audit_.save, tmp_path) == str(signed.certificate_)
    assert loaded.report_page().summary[0].endswith(str(signed.certificate_))
    pd.testing.assert_frame_equal(loaded.certificate_.pairs, signed.certificate_.pairs)


def test_a_missed_limit_is_never_a_pass(tmp_path):
    model = FairEncoder("sex", max_gap=0.02, tau=0.5, fairness="eop").fit(*population(600))
    assert (
        headline(model.save_report, tmp_path).startswith("Not certified")
        and model.audit_.decide() != "pass"
    )
    # A note may offer a setting, as in "Pass `tau`". That is no verdict.
    assert not re.search(r"\bpass\b(?! `)", (tmp_path / "page.html").read_text("utf-8"), re.I)
    assert "positive label" in str(model.certificate_)


def test_next_quarter(signed, tmp_path):
    X = population(20_000, seed=1)[0]
    same, blind = signed.check(X), signed.check(X.drop(columns="sex"))
    assert same.decide() == "pass" and same.drift.max() < 0.05
    assert (
        blind.decide() == "inconclusive"
        and blind.certificate is None
        and blind.drift.equals(same.drift)
    )
    shifted = signed.check(X.assign(debt=X.debt + 3 * (X.sex == "f")))
    assert shifted.decide() == "fail" and shifted.drift.idxmax() == "debt"
    assert headline(shifted.save, tmp_path).startswith("Not certified")
    assert signed.check(X[:60]).decide() == "inconclusive"
    assert signed.check(X[X.sex == "m"]).certificate.gap == 1
