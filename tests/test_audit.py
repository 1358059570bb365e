"The audit finds planted leaks, and clears independent groups at the stated rate."

import os
import subprocess
import sys
import tracemalloc
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from mbfpca import MomentFairPCA, audit, compare, mmd2, tradeoff
from mbfpca._checks import generator
from mbfpca._format import to_json
from mbfpca.auditing._audit import AuditSettings, _match_columns, histograms
from mbfpca.auditing._leakage import make_folds, permutation_test
from mbfpca.auditing._probes import NeuralProbe
from mbfpca.fairness._attributes import read_attributes
from mbfpca.fairness._groups import compare_groups
from mbfpca.reports import plot_groups
from mbfpca.rows._container import Attribute, Rows, split

LEAKS = {
    "linear": lambda Z, g: Z + np.outer(g, [1.2, 0, 0]),
    "in the variance": lambda Z, g: Z * (1 + np.outer(g, [2, 0, 0])),
    "XOR": lambda Z, g: np.column_stack(
        [np.abs(Z[:, 0]) * np.sign(Z[:, 1]) * (2 * g - 1), Z[:, 1:]]
    ),
    "in a column of tiny scale": lambda Z, g: (Z + np.outer(g, [2, 0, 0])) * [1e-9, 1e3, 1],
    "between two large columns": lambda Z, g: np.column_stack([Z, Z[:, 0] + 1e-5 * g]),
}


def draw_noise():
    rng = np.random.default_rng(0)
    return rng.normal(size=(1000, 3)), rng.integers(2, size=1000)


@pytest.fixture
def noise():
    return draw_noise()


@pytest.fixture(scope="module")
def planted():
    "The audit of each kind of leak, made once."

    @cache
    def audit_of(kind):
        Z, group = draw_noise()
        return audit(LEAKS[kind](Z, group), group, permutations=99)

    return audit_of


@pytest.fixture
def no_curve(monkeypatch):
    "Spares the learning curve, which a test below shows to change no figure."
    spare_the_curve(monkeypatch)


@pytest.mark.parametrize("kind", LEAKS)
def test_a_planted_leak_is_found(planted, kind):
    found = planted(kind)
    assert found.leak_found and found.leakage > 0.7 and "leaks" in found.verdict


@pytest.mark.parametrize("kind", ["two bumps", "small group", "weights"])
def test_the_neural_probe_reads_a_rotated_shape(kind):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(6000, 6))
    group = 1 * (rng.random(6000) < (0.05 if kind == "small group" else 0.5))
    weight = np.ones(6000)
    if kind == "two bumps":
        Z[:, 0] = np.where(group, 0.95 * np.sign(Z[:, 0]) + 0.3 * rng.normal(size=6000), Z[:, 0])
    elif kind == "small group":
        Z[:, 0] *= 1 + 2 * group
    else:
        weight[(np.abs(Z[:, 0]) > 0.7) == group] = 4
    Z = Z @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    probe = NeuralProbe().fit(Z[:2000], group[:2000], weight[:2000])
    scores = probe.decision_function(Z[2000:])[:, 1]
    assert roc_auc_score(group[2000:], scores, sample_weight=weight[2000:]) > 0.7


def test_a_small_mmd_does_not_clear_a_leak(planted):
    found = planted("in a column of tiny scale")
    assert found.p_value > 0.025 and found.mmd2 < 0.005 and found.leak_found


@pytest.mark.slow
def test_a_leak_in_one_small_group_survives_sampling():
    rng = np.random.default_rng(0)
    Z, group = rng.normal(size=(60_000, 3)), rng.choice(["a", "b"], 60_000)
    Z[:60, 0], group[:60] = Z[:60, 0] + 2.5, "c"
    found = audit(Z, group, max_rows=2000, permutations=99)
    assert found.leakage > 0.85 and "group 'c'" in found.verdict
    assert "worst group: c" in set(found.to_frame().detail)
    assert "sample, by group, of 2,000 of the 60,000 rows" in found.to_html()


def spare_the_curve(monkeypatch):
    monkeypatch.setattr(
        "mbfpca.auditing._audit.AuditSettings", partial(AuditSettings, curve_shares=())
    )


@pytest.mark.slow
def test_the_learning_curve_changes_no_figure_and_no_verdict(data, monkeypatch):
    full = audit(*data, permutations=39)
    spare_the_curve(monkeypatch)
    brief = audit(*data, permutations=39)
    assert (len(full.curve), len(brief.curve)) == (3, 1) and brief.verdict == full.verdict
    pd.testing.assert_frame_equal(brief.probes, full.probes)
    pd.testing.assert_frame_equal(brief.to_frame(), full.to_frame())


@pytest.mark.slow
def test_independent_groups_are_cleared_95_times_in_100(no_curve):
    rng = np.random.default_rng(0)
    found = [
        audit(
            rng.normal(size=(90, 2)), np.arange(90) % (2 + k % 2), random_state=k, permutations=79
        )
        for k in range(100)
    ]
    assert sum(each.leak_found for each in found) <= 5
    assert sum(each.figures["leakage"].low > 0.5 for each in found) <= 5  # though it is a maximum
    assert all("not proof of fairness" in each.verdict for each in found if not each.leak_found)


@pytest.mark.slow
def test_the_figures_are_the_stated_ones(noise, no_curve):
    Z, group = noise
    Z = LEAKS["linear"](Z, group)
    found = audit(Z, group, y=Z[:, 0] > 0.6, permutations=99)
    assert found.p_value == 1 / 100
    assert found.mmd2 == pytest.approx(mmd2(Z[group == 0], Z[group == 1]), rel=1e-9)
    assert found.downstream["accuracy"] > 0.98
    assert found.downstream["dp_gap"] == pytest.approx(0.45, abs=0.08)  # 2Φ(0.6) − 1
    for same in (pd.DataFrame(Z), sparse.csr_array(Z)):
        again = audit(same, group, y=Z[:, 0] > 0.6, permutations=99)
        pd.testing.assert_frame_equal(again.to_frame(), found.to_frame())


@pytest.mark.slow
def test_a_group_too_small_to_test_is_listed_as_text(noise, one_probe):
    group = np.where(noise[1], "a", "b").astype(object)
    group[:2] = "c"
    found = audit(noise[0], pd.Series(group, name="<i>"), permutations=39)
    assert found.untested == ["rare group 1 of <i>"] and found.decide() == "inconclusive"
    assert "Too small to test: &#x27;rare group 1 of &lt;i&gt;&#x27;" in found.to_html()
    assert "<i>" not in found.to_html()


@pytest.mark.slow
@pytest.mark.parametrize("wild", [9999, 1e300, 5])
def test_one_wild_value_does_not_blind_it(noise, no_curve, wild):
    Z, group = noise
    Z[:, 1] = Z[:, 0] + 0.002 * group
    Z[3, 0] = wild
    found = audit(pd.DataFrame(Z, columns=list("abc")), group, permutations=39)
    assert found.leakage > 0.99
    assert ("in these columns: ['a']" in " ".join(found.notes)) == (wild > 5)


@pytest.mark.slow
def test_people_count_once_and_stay_on_one_side(noise, no_curve):
    Z, group = noise
    person = np.repeat(np.arange(250), 4)
    naive = audit(Z[person], group[person], permutations=39)
    careful = audit(Z[person], group[person], ids=person.astype(str), permutations=39)
    assert naive.decide() == "fail" and "`ids`" in naive.verdict
    assert not careful.leak_found and (careful.probes.high - careful.probes.low).min() > 0.15


@pytest.mark.slow
def test_a_users_probe_can_find_what_ours_miss(noise, no_curve):
    Z, group = noise
    Z[:, 0] = Z[:, 0].round(3) + 5e-4 * group  # the fourth decimal is the group
    digits = make_pipeline(FunctionTransformer(lambda Z: (Z[:, :1] * 2000).round() % 2), SVC())
    found = (
        audit(Z, group, probes={"digits": digits}, permutations=39).probes.set_index("probe").auc
    )
    assert found["digits"] > 0.99 and found.drop("digits").max() < 0.6


@pytest.mark.slow
def test_noise_with_tiny_groups_is_inconclusive_in_words_and_status(noise, cli):
    pd.DataFrame(noise[0]).add_prefix("z").assign(
        race=np.repeat(list("abcd"), [580, 400, 10, 10])
    ).to_csv("z.csv", index=False)
    status, output, _ = cli("audit z.csv --sensitive race --report page.html")
    assert status == 3 and output.startswith("Inconclusive.") and "over 0.6" in output
    assert "too few rows" in Path("page.html").read_text(encoding="utf-8")


def test_a_crash_is_never_taken_for_a_leak(people, cli, monkeypatch):
    people[["kids", "sex"]].to_csv("z.csv", index=False)
    monkeypatch.setattr("mbfpca.auditing._audit.run_probes", lambda *_: 1 / 0)
    status, _, messages = cli("audit z.csv --sensitive sex")
    assert status == 2 and "ZeroDivisionError" in messages


@pytest.mark.slow
def test_compare_faces_an_adversary_with_fresh_rows(one_probe):
    "Means that are equal on a few training rows still differ on new ones."
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=1500)
    X = rng.normal(size=(1500, 400)) + 0.6 * np.outer(group, rng.normal(size=400))
    rows = Rows(X, read_attributes(group, 1500))
    test = split(rows, 0.9, np.random.default_rng(0))  # the one that `compare` makes
    Z = MomentFairPCA(40).fit(X[~test], sensitive_features=group[~test]).transform(X)
    fresh = cross_val_score(LogisticRegression(), Z[test], group[test], scoring="roc_auc").mean()
    assert (
        np.abs(LogisticRegression().fit(Z[~test], group[~test]).coef_).max() < 0.01
    )  # the control
    assert (
        compare([MomentFairPCA(40)], X, group, test_size=0.9).leakage.iloc[0] > fresh - 0.05 > 0.6
    )


@pytest.mark.slow
def test_compare_takes_polars_and_nested_pipelines(data, one_probe):
    X, group = data
    nested = make_pipeline(make_pipeline(StandardScaler(), make_pipeline(MomentFairPCA())))
    ours = compare([nested], pl.DataFrame(X), pl.Series(group))
    expected = compare([make_pipeline(StandardScaler(), MomentFairPCA())], X, group)
    np.testing.assert_allclose(
        ours.drop(columns="seconds"), expected.drop(columns="seconds"), atol=5e-3
    )


@pytest.mark.slow
def test_progress_is_shown_on_request_only(data, capsys, no_curve):
    audit(*data, permutations=39)
    assert capsys.readouterr() == ("", "")
    audit(*data, permutations=39, verbose=True)
    assert "forest probe" in capsys.readouterr().err


@pytest.mark.parametrize(("low", "high"), [(67, 71), (40, 43)])
def test_a_flag_for_a_narrow_range_of_a_quantity_does_not_pass(low, high):
    age = np.random.default_rng(0).integers(18, 71, 2000)
    found = audit(1.0 * ((age >= low) & (age < high)), age, continuous=True, permutations=39)
    assert found.decide() == "fail" and "percentiles" in found.verdict


@pytest.mark.slow
def test_train_is_matched_by_name(noise, no_curve):
    Z, group = pd.DataFrame(LEAKS["XOR"](*noise), columns=list("abc")), noise[1]
    same, turned = (
        audit(Z[:90], group[:90], train=(Z[order][90:], group[90:]), permutations=39).leakage
        for order in (list("abc"), list("cab"))
    )
    assert same == turned > 0.95
    with pytest.raises(ValueError, match="same columns"):
        audit(Z, group, train=(Z.add_prefix("x"), group))


def test_the_weighted_permutation_test_keeps_its_level():
    "Heavy rows lie elsewhere than light ones, in both groups alike."
    rng, group, alarms = np.random.default_rng(0), np.arange(160) % 2, 0
    for _ in range(300):
        heavy = rng.random(160) < 0.3
        Z, weight = rng.normal(size=(160, 1)) + 3 * heavy[:, None], np.where(heavy, 4.0, 1)
        comparisons = compare_groups(Rows(Z, read_attributes(group, 160), weight=weight))
        alarms += permutation_test(Z, comparisons, np.array([2, 0.5]), 39, rng, weight)[0] <= 0.025
    assert alarms <= stats.binom.ppf(0.99, 300, 0.025)


@pytest.mark.slow
def test_matplotlib_waits_for_a_report_which_needs_no_backend(tmp_path):
    program = """
import sys
from mbfpca import audit
found = audit([0, 1, 1] * 200, ["f", "m"] * 300, permutations=39)
assert str(found) and "matplotlib" not in sys.modules
found.save(sys.argv[1])
assert "matplotlib.pyplot" not in sys.modules
"""
    page = tmp_path / "page.html"
    environment = os.environ | {"MPLBACKEND": "module://not_installed"}
    subprocess.run([sys.executable, "-c", program, page], env=environment, check=True)
    assert page.read_text("utf-8").count("<img") == 2
    again = audit([0, 1, 1] * 200, ["f", "m"] * 300, permutations=39)
    assert page.read_text("utf-8") == page_of(again, tmp_path)


def page_of(found, folder):
    found.save(folder / "page.html")
    return (folder / "page.html").read_text("utf-8")


@pytest.fixture
def levels():
    "A column of 30 values, which one table of counts probes, and unrelated groups."
    rng = np.random.default_rng(0)
    return rng.integers(30, size=(1500, 1)).astype(float), rng.choice(["f", "m"], 1500)


@pytest.mark.slow
def test_a_pass_states_its_rule_and_no_vacuous_gap(noise, no_curve, tmp_path):
    found = audit(*noise, permutations=39)
    assert found.decide() == "pass" and found.certified_gap > 0.9
    for text in (str(found), found.to_html(), page_of(found, tmp_path)):
        assert "The rule: " in text and "AUC is over 0.6" in text
        assert "certified_gap" not in text and "points" not in text


@pytest.mark.slow
def test_copies_do_not_pass_until_their_people_are_named(noise, no_curve, tmp_path):
    person = np.repeat(np.arange(500), 2)
    copies = audit(noise[0][person], noise[1][person], permutations=39)
    alone = audit(noise[0][:500], noise[1][:500], permutations=39)
    unread = replace(alone, certificate=copies.certificate)
    assert alone.decide() == "pass" and unread.decide() == "inconclusive"
    assert unread.verdict.startswith("Inconclusive") and "`ids`" in unread.verdict
    assert copies.decide(max_auc=1) != "pass" and 'class="good"' not in page_of(unread, tmp_path)


def test_an_audit_holds_no_persons_data(levels, tmp_path):
    Z, group = levels
    Z[17] = 48213977
    group = group.astype(object)
    group[:2] = "Kim's own words"
    y = np.where(np.arange(1500) == 9, "left after a dispute", np.resize(["kept", "left"], 1500))
    index = [f"person{k}@example.org" for k in range(1500)]
    found = audit(pd.DataFrame(Z, index), pd.Series(group, index), y=y, permutations=39)
    shared = to_json(found) + str(found) + page_of(found, tmp_path)
    for private in ("48213977", "4.8214e", "own words", "dispute", "@example.org", "position"):
        assert private not in shared


@pytest.mark.parametrize("n", [12, 40, 300])
def test_no_bar_of_a_histogram_is_under_five_people(n):
    Z, group = np.random.default_rng(n).lognormal(size=(n, 1)), np.arange(n) % 2
    people = make_folds(Rows(Z), Attribute("sex", group, ["0", "1"]), group >= 0, n, generator(0))
    drawn = histograms(people, ["pay"])
    assert len(drawn) or n == 12
    for name, bins in drawn.groupby("group"):
        inner_edges = (bins.value.to_numpy()[1:] + bins.value.to_numpy()[:-1]) / 2
        place = np.digitize(Z[group == int(name), 0], inner_edges)
        assert np.bincount(place, minlength=len(bins))[bins.share > 0].min() >= 5
    people.rows.X[people.rows.X.argmax()] *= 1000
    np.testing.assert_array_equal(histograms(people, ["pay"]).value, drawn.value)


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_too_many_columns_are_refused_at_once(kind):
    Z = kind(np.eye(100, 50_000, dtype=np.float32))
    tracemalloc.start()
    with pytest.raises(ValueError, match="at most 10,000 columns, and this has 50,000"):
        audit(Z, np.arange(100) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 50_000 * 4  # not one copy of it


@pytest.mark.parametrize("kind", [object, "category", "string"])
def test_text_columns_are_named_with_their_cure(kind):
    Z = pd.DataFrame({"age": np.arange(40), "veteran": pd.Series(["Y", "N"] * 20, dtype=kind)})
    with pytest.raises(ValueError, match=r"hold text: 'veteran'.*get_dummies"):
        audit(Z, np.arange(40) % 2)


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2], [2020, 2021, "total"]])
def test_frames_are_matched_by_names_of_any_type(names):
    ours = pd.DataFrame([[1, 2, 3]], columns=names)
    assert _match_columns(ours.iloc[:, ::-1], ours, "columns").equals(ours)


def test_no_positive_label_is_guessed(levels):
    Z, group = levels
    Z[group == "m"] += 10
    y = np.where(Z[:, 0] + np.random.default_rng(1).normal(0, 8, 1500) > 25, "approved", "denied")
    gap = {
        label: audit(Z, group, y=y, pos_label=label, permutations=39).downstream["eop_gap"]
        for label in (None, "approved", "denied")
    }
    assert gap["approved"] != gap["denied"] and gap[None] == max(gap["approved"], gap["denied"])


@pytest.mark.slow
def test_a_tradeoff_of_equal_opportunity_asks_for_the_positive_label(data):
    X, group = data
    y = np.where(X[:, 1] > 0, "approved", "denied")
    curve = partial(tradeoff, X, group, fairness="eop", taus=[0.01], leakage=False)
    with pytest.raises(ValueError, match="pos_label"):
        curve(y=y)
    named = curve(y=y, pos_label="approved")
    assert named.train_mmd2[0] <= 0.01 and named.mmd2[0] != curve(y=y, pos_label="denied").mmd2[0]


def test_a_plot_refuses_groups_in_another_order(noise):
    with pytest.raises(ValueError, match="order"):
        plot_groups(pd.DataFrame(noise[0])[::-1], pd.Series(noise[1]))


def test_the_probes_have_nothing_to_warn_of(noise, no_curve, tmp_path):
    Z = noise[0][:120] * [1, 1, 0]  # a component with no variance is exactly zero
    with warnings.catch_warnings(action="error"):
        found = audit(Z, noise[1][:120], permutations=39)
        found.save(tmp_path / "page.html")
    assert {"linear", "neural"} <= set(found.probes.probe)
