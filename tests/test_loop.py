"The loop that rules out what the probes read."

import numpy as np
import pytest
from scipy import sparse

from mbfpca import MbFPCA
from mbfpca.estimators._bound import Target, search_penalty_weights
from mbfpca.manifold._lbfgs import Iterate


def weight_on(model, columns):
    return (model.components_[:, columns] ** 2).sum()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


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


@pytest.mark.slow
def test_the_default_floor_gives_way_to_end_a_gross_leak_and_a_named_one_does_not(rng):
    group = rng.integers(2, size=1400)
    X = rng.normal(size=(1400, 4)) * np.column_stack([1 + 5 * group, np.ones((1400, 3))])
    with pytest.warns(UserWarning, match="keeps only"):
        assert weight_on(MbFPCA(2).fit(X, sensitive_features=group), 0) < 0.05
    with pytest.warns(UserWarning) as caught:
        assert weight_on(MbFPCA(2, min_variance=0.58).fit(X, sensitive_features=group), 0) > 0.5
    assert any("spread or shape" in str(warning.message) for warning in caught)


def test_discrete_columns_that_must_stay_are_blamed(rng):
    group = rng.integers(2, size=1400)
    X = 1.0 * (rng.random((1400, 3)) < 0.15 + 0.7 * group[:, None])
    with pytest.warns(UserWarning) as caught:
        MbFPCA(2).fit(X, sensitive_features=group)
    assert any("Discrete columns" in str(warning.message) for warning in caught)


def test_a_narrow_range_of_a_quantity_gets_a_warning_that_names_it(rng):
    age, X = rng.random(8000), rng.normal(size=(8000, 2))
    X[(age > 0.5) & (age < 13 / 24)] *= 0.2
    with pytest.warns(UserWarning, match="told apart.*percentiles 5[01] to 5[45]"):
        MbFPCA(2, continuous=True).fit(X, sensitive_features=age)


def test_a_noisy_search_ends_once_larger_weights_stop_helping():
    def plateau(V, rho):
        return Iterate(V, -1 + 1e-3 * np.log(rho[0]), np.array([2e-3]), rho, 1)

    noisy, smooth = (
        search_penalty_weights(plateau, Target(np.array([1e-3]), noisy=each), np.eye(2), np.ones(1))
        for each in (True, False)
    )
    assert len(noisy.rounds) <= 3 < len(smooth.rounds) and not noisy.converged
