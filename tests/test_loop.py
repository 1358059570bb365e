"A default fit meets `max_auc` on new people or raises, a number obeys, and `leakage_` is an audit's."

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from mbfpca import MbFPCA, MomentFairPCA, audit, datasets
from mbfpca.estimators._default import Policy
from mbfpca.estimators._leaks import LeakWarning

costly = pytest.mark.filterwarnings("ignore:To hide the groups")


def weight_on(model, columns):
    return (model.components_[:, columns] ** 2).sum()


def kept(model):
    return model.explained_variance_ratio_.sum() / model.history_[0]["variance"]


def width(model):
    return model.components_.any(axis=1).sum()


def length_auc(Z, group):
    return roc_auc_score(group, np.linalg.norm(Z, axis=1))


def linear_auc(Z, group):
    return cross_val_score(LogisticRegression(), Z, group, scoring="roc_auc", cv=3).mean()


def wider(rng, rows, ratios):
    "Normal columns, each wider in group 1 by its ratio."
    group = np.arange(rows) % 2
    return rng.normal(size=(rows, len(ratios))) * np.where(group[:, None], ratios, 1), group


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.slow
def test_a_faint_difference_in_every_column_costs_components_and_a_higher_limit_fewer(rng):
    X, group = wider(rng, 12_000, np.full(24, 1.12))
    widths = []
    for max_auc in (0.6, 0.68):
        with pytest.warns(UserWarning, match=r"keeps only \d+%.*of its 20 components.*`max_auc`"):
            model = MbFPCA(20, max_auc=max_auc).fit(X[:2000], sensitive_features=group[:2000])
        Z = model.transform(X[2000:])
        assert Z.shape[1] == 20 and model.leaks_ is False and model.feasible_
        assert length_auc(Z, group[2000:]) < max_auc + 0.02
        widths.append(width(model))
    assert 0 < widths[0] < widths[1] < 20


@costly
def test_the_error_of_the_means_is_counted_and_costs_components(rng):
    group = np.arange(4200) % 2
    X = rng.normal(size=(4200, 60)) + 0.4 * group[:, None]
    free = MbFPCA(40, max_auc=1).fit(X[:200], sensitive_features=group[:200])
    found = linear_auc(free.transform(X[200:]), group[200:])
    assert found > 0.65 and abs(free.leakage_ - found) < 0.07
    assert width(free) == 40 and free.leaks_ is False

    model = MbFPCA(40).fit(X[:200], sensitive_features=group[:200])
    assert linear_auc(model.transform(X[200:]), group[200:]) < 0.63


def test_where_nothing_can_be_kept_it_raises_with_the_least_leakage(rng):
    X, group = wider(rng, 600, [4, 4])
    model = MbFPCA(2)
    with pytest.raises(ValueError, match=r"least leakage reached is 0\.[78]\d.*`max_auc=0\.[789]"):
        model.fit(X, sensitive_features=group)
    assert not hasattr(model, "components_")


@pytest.mark.parametrize("rows", [60, 600])
def test_fair_data_loses_nothing_and_its_leakage_is_not_snapped(rng, rows):
    X, group = wider(rng, rows, np.ones(6))
    model = MbFPCA(4).fit(X, sensitive_features=group)
    np.testing.assert_allclose(model.components_, PCA(4).fit(X).components_, atol=1e-8)
    assert model.leaks_ is False and model.leakage_ > 0.5


def test_a_group_too_small_to_judge_costs_no_component(rng):
    X, group = wider(rng, 400, np.ones(12))
    group[:8] = 2
    X[:8] += 3
    with pytest.warns(UserWarning, match="Very small groups"):
        assert width(MbFPCA(8).fit(X, sensitive_features=group)) == 8
    with pytest.warns(UserWarning, match="Very small groups"):
        tiny = MbFPCA(2).fit(X[8:38], sensitive_features=group[8:38])
    assert tiny.leakage_ is None and tiny.leaks_ is None


def test_means_that_alone_differ_cost_what_the_closed_form_costs(rng):
    X, group = wider(rng, 1000, np.ones(12))
    X = X * np.linspace(2, 1, 12) + group[:, None]
    ours = MbFPCA(4).fit(X, sensitive_features=group)
    closed = MomentFairPCA(4).fit(X, sensitive_features=group)
    np.testing.assert_allclose(ours.explained_variance_, closed.explained_variance_, rtol=1e-6)


@pytest.mark.parametrize("solver", ["lbfgs", "minibatch"])
def test_spreads_that_cancel_are_mixed_by_either_solver(rng, solver):
    X, group = wider(rng, 4000, [3, 1 / 3, 1])
    X *= [1, 2.8, 0.5]
    model = MbFPCA(1, solver=solver).fit(X[:1000], sensitive_features=group[:1000])
    assert kept(model) > 0.85 and abs(length_auc(model.transform(X), group) - 0.5) < 0.1


def test_at_a_dead_end_it_minimises_the_mmd_before_it_refuses(rng, monkeypatch):
    monkeypatch.setattr(Policy, "steps", lambda self, current: [])
    X, group = wider(rng, 4000, [3, 1 / 3, 1])
    X *= [1, 2.8, 0.5]
    model = MbFPCA(1).fit(X[:1000], sensitive_features=group[:1000])
    assert kept(model) > 0.85 and abs(length_auc(model.transform(X), group) - 0.5) < 0.1


@costly
@pytest.mark.parametrize("weighted", [False, True])
def test_the_leak_is_that_of_the_weighted_people(rng, weighted):
    X, group = wider(rng, 1500, np.ones(3))
    X[:, 0] *= 2
    is_far = np.abs(X[:, 0]) > 1.4
    weight = np.where(is_far == group, 6, 1) if weighted else None
    model = MbFPCA(1).fit(X, sensitive_features=group, sample_weight=weight)
    assert (weight_on(model, 0) < 0.3) == weighted


@pytest.mark.parametrize("tau", ["auto", 1e-3])
@pytest.mark.parametrize("share", [0.7, 0.85])
def test_a_named_floor_wins_with_a_warning(rng, tau, share):
    X, group = wider(rng, 600, [5, 1, 1])
    with pytest.warns(UserWarning, match="variance floor.*`min_variance`"):
        model = MbFPCA(1, tau=tau, min_variance=share).fit(X, sensitive_features=group)
    assert kept(model) >= share and not model.feasible_


def test_a_named_floor_wins_over_equal_means(rng):
    X, group = wider(rng, 600, np.ones(4))
    X[:, 0] += 4 * group
    with pytest.warns(LeakWarning, match="variance floor"):
        model = MbFPCA(2, min_variance=0.9).fit(X, sensitive_features=group)
    assert kept(model) >= 0.9 and model.leaks_ is True and model.leakage_ > 0.8


def test_a_numeric_tau_keeps_its_components_and_reports_a_leak_where_it_checks(rng):
    X, group = wider(rng, 600, [3, 3])
    assert MbFPCA(2, tau=1.0).fit(X, sensitive_features=group).leakage_ is None
    with pytest.warns(LeakWarning, match="told apart"):
        model = MbFPCA(2, tau=1.0, critic=True).fit(X, sensitive_features=group)
    assert width(model) == 2 and model.feasible_ and model.leaks_ is True
    assert model.leakage_ == pytest.approx(length_auc(X, group), abs=0.04)


@pytest.mark.filterwarnings("ignore::UserWarning")  # the bound cannot be met
def test_no_component_is_left_of_a_solvers_error():
    split = datasets.load_split("compas")
    model = MbFPCA(10, tau=1e-3).fit(split.X_train, sensitive_features=split.group_train)
    variances = model.explained_variance_ratio_
    rank = np.linalg.matrix_rank(split.X_train - split.X_train.mean())
    assert width(model) == rank - 1 and variances[variances > 0].min() > 1e-6


def test_an_audit_reads_a_probe_that_is_reliably_wrong_backwards(rng):
    X, group = wider(rng, 300, np.ones(80))
    for g in (0, 1):
        X[group == g] -= X[group == g].mean(axis=0)
    assert linear_auc(X, group) < 0.35
    found = audit(X, group, permutations=39)
    assert found.decide() == "fail" and found.leakage > 0.65 and found.probes.reversed.any()


def test_a_narrow_range_of_a_quantity_is_a_leak_that_is_named(rng):
    age, X = rng.random(3000), rng.normal(size=(3000, 1))
    X[(age > 0.5) & (age < 13 / 24)] *= 0.05
    with pytest.raises(ValueError, match=r"least leakage.*percentiles 50 to 55"):
        MbFPCA(1, continuous=True).fit(X, sensitive_features=age)


@pytest.mark.slow
def test_a_ring_is_ruled_out(rng):
    group, X = rng.integers(2, size=6000), rng.normal(size=(6000, 16))
    angle = rng.uniform(0, 2 * np.pi, 6000)
    X[group == 1, 4:6] = np.sqrt(2) * np.c_[np.cos(angle), np.sin(angle)][group == 1]
    model = MbFPCA(10).fit(X * np.linspace(1.5, 1, 16), sensitive_features=group)
    assert weight_on(model, [4, 5]) < 0.1 and model.leakage_ < 0.56 and model.leaks_ is False


@pytest.mark.parametrize("columns", [12, 1500], ids=["narrow", "wide"])
def test_proxies_are_dropped_from_sparse_counts(rng, columns):
    group = rng.integers(2, size=3000)
    rates = np.tile(np.r_[np.linspace(1, 0.6, 12), np.full(columns - 12, 0.001)], (3000, 1))
    rates[:, 2] = rates[:, 5] = 0.02 + 2 * group
    model = MbFPCA(4).fit(sparse.csr_array(rng.poisson(rates)), sensitive_features=group)
    assert {2, 5} <= set(model.dropped_features_) and model.leakage_ < 0.58


def test_a_numeric_tau_counts_the_error_of_the_means_on_few_wide_rows(rng):
    group = np.arange(2200) % 2
    X = rng.normal(size=(2200, 60)) + 0.4 * group[:, None]
    with pytest.warns(LeakWarning, match="told apart"):
        model = MbFPCA(10, tau=5e-3, critic=True).fit(X[:200], sensitive_features=group[:200])
    found = linear_auc(model.transform(X[200:]), group[200:])
    assert found > 0.6 and abs(model.leakage_ - found) < 0.08
