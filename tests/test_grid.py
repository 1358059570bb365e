"Kernel sums on a grid, against the plain formula."

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mbfpca import MbFPCA, mmd2
from mbfpca.fairness._grid import COARSE, FINE, KernelSums, grid_sums, place
from mbfpca.fairness._kernel import PairSums

resolutions = pytest.mark.parametrize("resolution", [COARSE, FINE], ids=["coarse", "fine"])
SIZES = np.array([3000, 0, 1, 2999])


@resolutions
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("span", [1, 4, 12])
def test_every_kernel_value_is_within_the_stated_error(resolution, d, span):
    Z = span * np.random.default_rng(0).random((150, d))
    each = np.ones(150, int)  # a cell for each row, so that the sums are the kernel matrix
    K, _ = grid_sums(place(Z, 1.0, resolution), each, resolution, None, 1.0 * each)
    assert np.abs(K - np.exp(-cdist(Z, Z, "sqeuclidean") / 2)).max() < resolution.error


@resolutions
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("far", [0, 1e4, 1e12])
def test_weighted_sums_and_gradient_agree_with_pairs_whatever_the_outliers(resolution, d, far):
    rng = np.random.default_rng(0)
    Z, weight, W = rng.normal(size=(6000, d)), rng.random(6000), rng.normal(size=(4, 4))
    Z[:3] += far * rng.normal(size=(3, d))
    sigmas = np.array([1, 0.25])
    sums = KernelSums(SIZES, sigmas, np.float64, resolution)
    assert max(sums.placements(Z)[-1].shape) < 130 * resolution.steps
    (S, G), (plain_S, plain_G) = (f(Z, W + W.T, weight) for f in (sums, PairSums(SIZES, sigmas)))
    assert (np.abs(S - plain_S) <= resolution.error * np.outer(SIZES, SIZES)).all()
    assert np.linalg.norm(G - plain_G) < 20 * resolution.error * np.linalg.norm(plain_G)


@pytest.mark.parametrize(("rows", "d", "sigma"), [(100, 2, 1), (6000, 3, 1), (6000, 2, 1e-5)])
def test_pairs_take_few_rows_three_components_and_a_fine_bandwidth(rows, d, sigma):
    Z = np.random.default_rng(0).normal(size=(rows, d))
    assert not KernelSums(np.array([rows]), np.array([sigma]), np.float64, COARSE).placements(Z)


def test_a_numeric_tau_is_met_exactly_on_many_rows():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=12_000)
    X = rng.normal(size=(12_000, 5)) * [2, 1.7, 1.5, 1.4, 1] + group[:, None]
    model = MbFPCA(2, tau=1e-3).fit(X, sensitive_features=group)
    Z = model.transform(X)
    exact = mmd2(Z[group == 0], Z[group == 1], model.bandwidth_)
    np.testing.assert_allclose(model.mmd2_, exact, rtol=1e-9)
    assert 0.89e-3 < exact <= 1e-3 and model.converged_ and not model.mmd2_error_.any()
