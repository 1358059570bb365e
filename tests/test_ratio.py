"The bound on the ratio of selection rates: its coverage, who is counted, and what is said."

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from mbfpca import Certificate, FairScorecard, certify
from mbfpca.auditing._certificate import void_if_copied
from mbfpca.auditing._sections import certificate_sections
from mbfpca.fairness._attributes import Protection, read_rows
from mbfpca.rows._container import GivenRows
from mbfpca.tables.models._choice import HoldoutTest
from mbfpca.tables.models._ratio import Counts, lower_bound, proves


def rows_of(band, groups, y=None, weight=None, ids=None, **protection):
    given = GivenRows(np.asarray(band, float)[:, None], groups, y, weight=weight, ids=ids)
    return read_rows(given, Protection(**protection))


def certified(rows, n_bands=2, min_ratio=0.8, max_gap=None, fairness="dp", seed=0):
    everyone = np.ones(len(rows), bool)
    test = HoldoutTest(rows, everyone, fairness, None, seed, max_gap, min_ratio)
    return test.prove(rows.X, n_bands)


def counted(**people_in_each_band):
    "Rows in which each group has the given number of people in band 1, 2 and so on."
    counts = people_in_each_band.values()
    band = np.concatenate([np.repeat(np.arange(len(each)) + 1, each) for each in counts])
    return rows_of(band, np.repeat(list(people_in_each_band), [sum(each) for each in counts]))


@pytest.mark.slow
@pytest.mark.parametrize(("m", "n"), [(1, 1), (3, 25), (25, 3), (12, 12)])
def test_the_bound_of_small_groups_is_seldom_false_whatever_the_rates(m, n):
    A = np.arange(m + 1)
    B = np.arange(n + 1)
    bounds = np.array([[lower_bound(Counts(a, m, b, n)) for b in B] for a in A])
    q = np.concatenate([np.geomspace(1e-4, 0.01, 20), np.linspace(0.01, 1, 200)])[:, None]
    risks = []
    for bound in np.unique(bounds[bounds > 0]):  # the risk is largest just below a bound
        chance_of_A = binom.pmf(A, m, (bound - 1e-9) * q)
        risks.append(((chance_of_A @ (bounds >= bound)) * binom.pmf(B, n, q)).sum(axis=1).max())
    assert 0.04 < max(risks) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("m", "n", "q"),
    [(2000, 2000, 0.002), (150, 4000, 0.02), (4000, 150, 0.02), (60, 400, 0.995), (200, 90, 0.5)],
)
def test_a_ratio_just_under_the_limit_seldom_passes_at_extreme_cut_offs(m, n, q):
    A = np.arange(m + 1)
    risk = 0.0
    a = 0
    for b in range(int(binom.ppf(1e-5, n, q)), int(binom.isf(1e-5, n, q)) + 1):
        # Count every outcome from the least that passes, which can only overstate the risk.
        while a > 0 and proves(Counts(a - 1, m, b, n), 0.8):
            a -= 1
        while a <= m and not proves(Counts(a, m, b, n), 0.8):
            a += 1
        risk += binom.pmf(b, n, q) * binom.pmf(A[a:], m, 0.8 * q).sum()
    assert 0 < risk <= 0.05 - 2e-5  # the counts that were skipped have the rest


@pytest.mark.slow
def test_both_bounds_cover_the_worst_of_several_groups_and_cut_offs():
    rng = np.random.default_rng(0)
    shares = {"a": [0.65, 0.28, 0.07], "b": [0.5, 0.4, 0.1], "c": [0.5, 0.4, 0.1]}  # 0.7 at both
    people = {"a": 150, "b": 600, "c": 40}
    too_high = too_low = 0
    for _ in range(40):
        rows = counted(**{name: rng.multinomial(people[name], shares[name]) for name in people})
        certificate = certified(rows, n_bands=3)
        too_high += certificate.ratio > 0.7
        too_low += certificate.most_ratio < 0.7
    assert max(too_high, too_low) <= binom.isf(0.01, 40, 0.05)


def test_the_least_bound_of_every_pair_and_cut_off_is_stated():
    people = {"a": [300, 500, 200], "b": [100, 140, 60], "c": [310, 400, 90]}
    rows = counted(**people)
    obvious = min(
        lower_bound(Counts(sum(one[k:]), sum(one), sum(other[k:]), sum(other)))
        for one in people.values()
        for other in people.values()
        for k in (1, 2)
        if one is not other
    )
    certificate = certified(rows, n_bands=3)
    assert certificate.ratio == obvious
    assert certificate.ratios.cut_off.tolist() == [2, 3]
    everyone = np.ones(len(rows), bool)
    for limit in (obvious - 1e-4, obvious, np.nextafter(obvious, 1), 1):
        assert HoldoutTest(rows, everyone, min_ratio=limit).passes(rows.X, 3) == (limit <= obvious)


def test_a_band_that_nobody_reaches_proves_nothing():
    rows = counted(a=[500, 500], b=[500, 500])
    assert certified(rows, n_bands=2).decide() == "pass"
    unreached = certified(rows, n_bands=3)
    assert (unreached.ratio, unreached.decide()) == (0, "inconclusive")
    assert "nothing is proved of the ratio" in str(unreached)
    assert "From band 3 upwards" in unreached.cause
    assert certified(counted(a=[9], b=[9]), n_bands=1).ratio == 1
    with pytest.raises(ValueError, match="numbered 1 to 1"):
        certified(rows, n_bands=1)


def test_a_group_with_nobody_to_count_proves_nothing():
    rows = counted(a=[500, 500], b=[500, 500], c=[5, 5])
    fresh = np.arange(len(rows)) < 2000
    certificate = HoldoutTest(rows, fresh, min_ratio=0.8).prove(rows.X, 2)
    assert certificate.ratio == 0
    assert "nobody in 'c'" in certificate.cause
    assert not HoldoutTest(rows, fresh, min_ratio=0.001).passes(rows.X, 2)


def test_weights_ids_labels_and_attributes_decide_who_is_compared():
    band = np.tile([1, 2], 2000)
    sex = np.repeat(["f", "m"], 2000)
    assert certified(rows_of(band, sex)).decide() == "pass"

    weight = np.where((sex == "f") & (band == 1), 3.0, 1.0)  # 25% against 50%
    weighted = certified(rows_of(band, sex, weight=weight))
    assert weighted.ratio < 0.5 < weighted.most_ratio < 0.8

    by_person = certified(rows_of(band, sex, ids=np.arange(4000) // 100))
    assert by_person.ratios.people.tolist() == [20]
    assert by_person.decide() == "inconclusive"

    positive = (np.arange(4000) // 2 % 4 == 0) ^ ((sex == "m") & (band == 2))
    for fairness in ("eop", "eod"):
        within = certified(rows_of(band, sex, y=positive), fairness=fairness)
        assert within.decide() == "fail"
        assert "among people with the" in str(within)

    age = np.where((band == 1) & (np.arange(4000) % 4 == 0), "old", "young")
    both = certified(rows_of(band, pd.DataFrame({"sex": sex, "age": age}), intersect=False))
    assert (both.ratio, both.decide()) == (0, "fail")
    assert both.ratios.attribute.tolist() == ["age"]


@pytest.mark.parametrize(
    ("max_gap", "min_ratio", "decision", "start"),
    [
        (None, 0.7, "pass", "With 95% confidence, any cut-off"),
        (0.2, 0.7, "pass", "With 95% confidence in each claim, no model"),
        (0.2, 0.8, "inconclusive", "Not certified at a ratio of 0.8:"),
        (0.1, 0.7, "inconclusive", "Not certified at 10.0 points:"),
        (0.1, 0.95, "fail", "Not certified at 10.0 points or at a ratio of 0.95:"),
        (0.01, 0.7, "fail", "Not certified at 1.0 points:"),
    ],
)
def test_the_decision_answers_for_every_limit(max_gap, min_ratio, decision, start):
    rows = counted(a=[1200, 800], b=[1000, 1000])
    certificate = certified(rows, min_ratio=min_ratio, max_gap=max_gap)
    assert certificate.decide() == decision
    assert certificate.missed == (decision != "pass") == bool(certificate.cause)
    assert str(certificate).startswith(start)
    assert certified(rows, min_ratio=0.1).decide(max_gap, min_ratio) == decision
    assert len(certificate_sections(certificate)) == 1 + (max_gap is not None)


def test_a_ratio_that_was_not_asked_for_is_not_decided():
    certificate = certify([0, 0, 1, 1] * 50, ["f", "m"] * 100)
    assert certificate.ratio is None
    with pytest.raises(ValueError, match="no ratio"):
        certificate.decide(min_ratio=0.8)
    with pytest.raises(ValueError, match="`min_ratio` must be"):
        certificate.decide(min_ratio=80)


def test_of_a_chosen_model_no_more_than_the_limits_is_stated():
    found = Certificate(0.02, ratio=0.9, min_ratio=0.8)
    assert (found.at_limits().gap, found.at_limits().ratio) == (1, 0.8)
    missed = replace(found, ratio=0.7, max_gap=0.05).at_limits()
    assert (missed.gap, missed.ratio) == (0.05, 0.7)
    assert Certificate(0.3).at_limits().gap == 0.3


def test_copied_rows_withdraw_the_ratio():
    person = np.tile(np.arange(400), 20)
    rows = rows_of(1 + person // 2 % 2, person % 2)
    features = rows.with_X(pd.DataFrame({"pay": np.random.default_rng(0).normal(size=400)[person]}))
    assert certified(rows).decide() == "pass"
    withdrawn = void_if_copied(certified(rows), features)
    assert (withdrawn.ratio, withdrawn.decide()) == (0, "inconclusive")
    assert not withdrawn.ratios.bound.any()


@pytest.mark.parametrize("classes", [(0, 1), (-1, 1), (False, True), ("no", "yes"), ("a", "b")])
def test_a_ratio_asks_which_class_people_want(classes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], 200), "pay": rng.normal(size=200)})
    with pytest.raises(ValueError, match=r"people want.*`pos_label`"):
        FairScorecard("sex", min_ratio=0.8).fit(table, rng.choice(classes, 200))
