"Awkward but valid data gets the right answer."

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA

from mbfpca import FPCA, MbFPCA, MomentFairPCA, mmd2
from mbfpca.fairness._kernel import median_bandwidth


def plain_mmd2(Z, member, sigmas):
    w = np.where(member, 1 / member.sum(), -1 / (~member).sum())
    squared = cdist(Z, Z, "sqeuclidean")
    return np.mean([w @ np.exp(-squared / (2 * s**2)) @ w for s in np.atleast_1d(sigmas)])


def assert_sound(model, X, group):
    "What the model reports is true, and it did what its method promises."
    V, Z = model.components_, (X - X.mean(axis=0)) @ model.components_.T
    np.testing.assert_allclose(V @ V.T, np.eye(len(V)), atol=1e-10)
    np.testing.assert_allclose(
        model.explained_variance_, Z.var(axis=0, ddof=1), rtol=1e-6, atol=1e-12
    )
    bulk = X[
        np.abs(X - np.median(X, axis=0)).max(axis=1) < 100
    ]  # an outlier's own direction may be given up
    assert model.explained_variance_.sum() > 0.2 * PCA(len(V)).fit(bulk).explained_variance_.sum()
    gap = np.linalg.norm(Z[group == 0].mean(axis=0) - Z[group == 1].mean(axis=0))
    if isinstance(model, MbFPCA):
        measured = plain_mmd2(Z, group == 0, model.bandwidth_)
        np.testing.assert_allclose(model.mmd2_, measured, rtol=1e-6, atol=1e-12)
        assert model.feasible_ == (measured <= model.tau_[0] * (1 + 1e-6))
        assert model.feasible_
    elif isinstance(model, FPCA):  # rounding the relaxed projector can widen its gap
        assert gap < 3 * model.delta
    else:
        assert gap < 1e-9 * Z.std()


def overlap(first, second):
    return ((first.components_ @ second.components_.T) ** 2).sum() / len(first.components_)


AWKWARD = {
    "duplicate rows": lambda X, g: (np.tile(X[:100], (4, 1)), np.tile(g[:100], 4)),
    "mostly identical rows": lambda X, g: (X * (np.arange(400) < 80)[:, None], g),
    "constant columns": lambda X, g: (np.column_stack([X, np.zeros(400), np.full(400, 7.1)]), g),
    "collinear columns": lambda X, g: (np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2]]), g),
    "more columns than rows": lambda X, g: (
        np.hstack([X[:44], X[44:].reshape(-1)[: 44 * 42].reshape(44, 42)]),
        np.arange(44) % 2,
    ),
    "very unequal groups": lambda X, g: (
        X[(g == 0) | (g.cumsum() <= 20)],
        g[(g == 0) | (g.cumsum() <= 20)],
    ),
    "a far outlier": lambda X, g: (np.vstack([X, [0, 0, 1e4, 0, 0, 0]]), np.append(g, 0)),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_tables(method, data, kind):
    X, group = AWKWARD[kind](*data)
    if kind == "duplicate rows" and method is MbFPCA:  # the probes recognise the copies
        with pytest.raises(ValueError, match="300 of 400 rows repeat another"):
            method(2).fit(X, sensitive_features=group)
    else:
        assert_sound(method(2).fit(X, sensitive_features=group), X, group)


@pytest.mark.slow
def test_the_order_of_rows_and_the_names_of_groups_do_not_matter(method, data):
    X, group = data
    model, order = method().fit(X, sensitive_features=group), np.lexsort([X[:, 0], group])
    assert overlap(model, method().fit(X[order], sensitive_features=group[order])) > 0.999
    for named in (group == 0, np.where(group, "a", "b"), pd.Categorical(group), list(group + 0.5)):
        assert overlap(model, method().fit(X, sensitive_features=named)) > 1 - 1e-6


@pytest.mark.parametrize("unit", [1e-100, 1e-9, 1e9, 1e100])
def test_units_do_not_matter(method, data, unit):
    X, group = data
    model = method().fit(X, sensitive_features=group)
    scaled = method()
    if isinstance(model, FPCA):  # its settings are in the units of X
        scaled.set_params(delta=model.delta * unit, mu=model.mu / unit)
    scaled.fit(X * unit, sensitive_features=group)
    assert overlap(model, scaled) > 0.9999
    np.testing.assert_allclose(
        scaled.explained_variance_, model.explained_variance_ * unit**2, rtol=1e-3
    )


def test_float32_far_from_the_origin(method, data):
    X, group = (data[0] + 1e5).astype(np.float32), data[1]
    model = method().fit(X, sensitive_features=group)
    assert_sound(model, X.astype(float), group)
    Z = model.transform(X)
    assert Z.dtype == np.float32
    np.testing.assert_allclose(
        Z, (X - X.mean(axis=0, dtype=float)) @ model.components_.T, atol=1e-5
    )


@pytest.mark.parametrize(
    "model",
    [
        MbFPCA(),
        MbFPCA(solver="minibatch"),
        MbFPCA(tau=1e-3, solver="repms"),
        FPCA(),
        MomentFairPCA(),
    ],
    ids=repr,
)
def test_a_fit_repeats_and_touches_nothing(model, data):
    X, group = data
    X.flags.writeable = group.flags.writeable = False
    state = repr(np.random.get_state())  # noqa: NPY002
    first = model.fit(X, sensitive_features=group).components_
    np.testing.assert_array_equal(model.fit(X, sensitive_features=group).components_, first)
    assert repr(np.random.get_state()) == state  # noqa: NPY002
    assert_sound(model, X, group)


@pytest.mark.filterwarnings("ignore::UserWarning")  # some of these bounds cannot be met
@pytest.mark.parametrize("seed", range(20))
def test_any_fit_reports_the_truth(seed):
    rng = np.random.default_rng(seed)
    n, p, groups = rng.integers(150, 300), rng.integers(3, 10), rng.integers(2, 5)
    d, tau, fairness = (
        rng.integers(1, p),
        10 ** rng.uniform(-3.5, -1),
        rng.choice(["dp", "eop", "eod"]),
    )
    group, y = rng.integers(groups, size=n), rng.integers(2, size=n)
    X = (rng.standard_t(4, (n, p)) + rng.normal(size=(groups, p))[group]) @ rng.normal(size=(p, p))
    model = MbFPCA(d, tau=tau, fairness=fairness).fit(X, y, sensitive_features=group)

    sigma = np.sqrt(np.median(pdist(PCA(d).fit_transform(X), "sqeuclidean")) / 2)
    strata = {"dp": [y >= 0], "eop": [y == 1], "eod": [y == 0, y == 1]}[fairness]
    Z, sides = model.transform(X), range(groups if groups > 2 else 1)
    measured = np.array(
        [plain_mmd2(Z[rows], group[rows] == g, sigma) for rows in strata for g in sides]
    )
    np.testing.assert_allclose(model.bandwidth_, sigma, rtol=1e-9)
    np.testing.assert_allclose(model.mmd2_, measured, rtol=1e-7)
    assert model.feasible_ == (measured <= tau).all() and len(model.constraints_) == len(measured)


@pytest.mark.slow
def test_several_columns_are_their_intersections(method, data):
    X, group = data
    columns = pd.DataFrame({"sex": group, "old": X[:, 5] > 0})
    joint = method().fit(X, sensitive_features=2 * group + columns.old)
    assert overlap(joint, method().fit(X, sensitive_features=columns)) > 1 - 1e-6


def mostly_copies(share, noise):
    rng = np.random.default_rng(0)
    group = np.arange(600) % 2
    X = rng.normal(size=(600, 8)) + np.outer(group, 3 * np.eye(8)[0])
    X[: int(share * 600)] = 0
    return X + noise * rng.normal(size=X.shape), group


@pytest.mark.parametrize("share", [0.75, 0.95])
@pytest.mark.parametrize("noise", [1e-12, 1e-5])
def test_near_copies_give_the_bandwidth_of_copies(share, noise):
    squared = pdist(mostly_copies(share, 0)[0], "sqeuclidean")
    expected = np.sqrt(np.median(squared[squared > 0]) / 2)
    assert median_bandwidth(mostly_copies(share, noise)[0]) == pytest.approx(expected, rel=1e-4)


def test_a_few_far_outliers_leave_the_papers_bandwidth():
    X, _ = mostly_copies(0, 0)
    X[:9] *= 1e9
    expected = np.sqrt(np.median(pdist(X, "sqeuclidean")) / 2)
    assert median_bandwidth(X) == pytest.approx(expected, rel=1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bandwidth_at_the_noise_of_near_copies_gives_a_true_report():
    X, group = mostly_copies(0.99, 1e-9)
    model = MbFPCA(2, tau=1e-5, bandwidth=1e-9, max_iter=3)
    Z = model.fit(X, sensitive_features=group).transform(X)
    assert model.mmd2_[0] == pytest.approx(plain_mmd2(Z, group == 0, 1e-9), rel=1e-3)


def test_mmd2_with_a_far_outlier(data):
    X, group = data
    X[0] = 1e12
    np.testing.assert_allclose(
        mmd2(X[group == 0], X[group == 1], 2.0), plain_mmd2(X, group == 0, 2.0), rtol=1e-11
    )
