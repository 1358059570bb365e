"An active bound is reached, and columns that say nothing of the group cost nothing."

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from mbfpca import MbFPCA, MomentFairPCA, mmd2
from mbfpca.estimators._bound import Target, search_penalty_weights
from mbfpca.manifold._lbfgs import Iterate


def shifted(rows=300, groups=2, seed=0):
    rng = np.random.default_rng(seed)
    group = np.arange(rows) % groups
    X = rng.normal(size=(rows, 7)) * np.linspace(3, 0.6, 7)
    X[:, :groups] += 3 * np.eye(groups)[group]
    return X, group


@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "repms"},
        pytest.param({"solver": "minibatch"}, marks=pytest.mark.slow),
        {"label_weight": 0.5},
    ],
    ids=str,
)
def test_a_bound_that_binds_is_spent(settings, groups):
    X, group = shifted(groups=groups)
    model = MbFPCA(2, tau=8e-3, **settings).fit(X, X[:, 0], sensitive_features=group)
    assert model.converged_ and 0.98 <= (model.mmd2_ / model.tau_).max() <= 1


def test_each_of_several_bounds_holds_and_the_worst_is_spent():
    X, group = shifted(groups=3)
    model = MbFPCA(2, tau=[5e-3, 2e-2, 1e-2]).fit(X, sensitive_features=group)
    assert 0.98 <= (model.mmd2_ / model.tau_).max() <= 1


def test_the_bound_is_spent_within_equal_means():
    X, group = shifted()
    X[:, 2] *= 0.3 + 1.5 * group
    model = MbFPCA(2, tau=8e-3, equal_means=True).fit(X, sensitive_features=group)
    assert 0.98 <= model.mmd2_[0] / 8e-3 <= 1
    np.testing.assert_allclose(model.transform(X)[group == 0].mean(axis=0), 0, atol=1e-10)


@pytest.mark.parametrize("value", [0, 0.1, 1.7e15, -1e200])
@pytest.mark.parametrize("model", [MbFPCA(), MbFPCA(tau=1e-3), MomentFairPCA()], ids=repr)
def test_a_constant_column_changes_nothing(model, value):
    X, group = shifted()
    expected = model.fit_transform(X, sensitive_features=group)
    model.fit(np.insert(X, 1, value, axis=1), sensitive_features=group)
    later = np.insert(X, 1, 2 * value + 1, axis=1)
    np.testing.assert_allclose(model.transform(later), expected, atol=1e-6)


@pytest.mark.parametrize("columns", [7, pytest.param(1030, marks=pytest.mark.slow)])
@pytest.mark.parametrize("source", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, 25)])
def test_a_constant_column_is_found_in_any_source(source, columns):
    X, group = shifted(60)
    X = np.column_stack([X, np.random.default_rng(1).normal(0, 0.01, (60, columns - 7))])
    X[:, 2] = 9 * (np.arange(60) >= 25)  # constant in each block, and not in all
    expected = MomentFairPCA().fit(X, sensitive_features=group).components_
    model = MomentFairPCA().fit(source(np.insert(X, 0, 1.7e18, axis=1)), sensitive_features=group)
    np.testing.assert_allclose(model.components_, np.insert(expected, 0, 0, axis=1), atol=1e-9)


def test_more_components_than_columns_that_vary():
    X, group = shifted()
    X[:, 2:] = 1.7e15
    model = MbFPCA(4, tau=2.0).fit(X, sensitive_features=group)
    np.testing.assert_allclose(model.explained_variance_.sum(), X[:, :2].var(axis=0, ddof=1).sum())
    assert not model.components_[2:].any() and not model.components_[:, 2:].any()


@pytest.mark.parametrize("value", [1.7e15, 1e300])
def test_mmd2_ignores_a_constant_column(value):
    X, _ = shifted()
    dated = np.insert(X, 0, value, axis=1)
    assert mmd2(dated[::2], dated[1::2]) == pytest.approx(mmd2(X[::2], X[1::2]))


@pytest.mark.parametrize(("scales", "groups"), [([50], 2), ([1e5], 3), ([1e6, 1e3], 2)])
def test_a_fair_column_on_a_large_scale_is_kept(scales, groups):
    rng = np.random.default_rng(0)
    group = rng.integers(groups, size=900)
    X = rng.normal(size=(900, len(scales) + 4)) * [*scales, 0.5, 0.3, 0.3, 0.3]
    X[:, len(scales)] += group
    model = MbFPCA(len(scales) + 1).fit(X, sensitive_features=group)
    weight = (model.components_**2).sum(axis=0)
    assert weight[: len(scales)].min() > 0.99
    assert weight[len(scales)] < 0.05 and not model.leaks_


def test_an_answer_that_another_round_outdoes_is_restarted(shared):
    with np.load(shared / "paper" / "compas.npz") as splits:
        X = splits["X_train"][7]  # here one step of the weight lands in a minimum that keeps 0.339
        group = splits["group_train"][7]
    model = MbFPCA(2, tau=1e-3).fit(X, sensitive_features=group)
    assert model.explained_variance_ratio_.sum() > 0.341
    evaluations = sum(iterate["evaluations"] for iterate in model.history_)
    assert evaluations < 350  # three searches at the full tolerance take about 500


@pytest.mark.parametrize(("incumbent_cost", "rounds"), [(-2.5, 1), (-1.5, 3), (np.inf, 4)])
def test_a_search_ends_once_it_cannot_beat_another(incumbent_cost, rounds):
    costs_and_values = iter([(-4, 3), (-3.9, 1.2), (-1.4, 1.01), (-1.3, 0.95)])

    def inner(V, rho):
        cost, value = next(costs_and_values)
        return Iterate(V, cost, np.array([value]), rho, 1)

    target = Target(np.ones(1), incumbent_cost=incumbent_cost)
    assert len(search_penalty_weights(inner, target, np.eye(2), np.ones(1)).rounds) == rounds


@pytest.mark.slow
def test_a_wide_check_reads_a_faint_difference_in_every_component():
    rng = np.random.default_rng(0)
    group = np.arange(1500) % 2
    X = rng.normal(size=(1500, 130)) * (1 + 0.07 * group[:, None])
    with pytest.warns(UserWarning, match="can still be told apart"):
        model = MbFPCA(130, tau=1.0, critic=True).fit(X, sensitive_features=group)
    assert model.leakage_ > 0.72  # the trees and the critic read about 0.63
