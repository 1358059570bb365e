"The default fit, on planted leaks and on the embeddings that it was designed with."

from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mbfpca import MbFPCA, MomentFairPCA, audit, compare
from mbfpca.estimators._bound import Target, solve
from mbfpca.manifold._lbfgs import Iterate


def measured(methods, X, group, **split):
    "Each method's audited leakage. Ours must keep half of PCA's variance."
    table = compare(methods, X, group, **split)
    pca = PCA(methods["ours"].n_components, random_state=0).fit(X)
    assert table.variance["ours"] >= pca.explained_variance_ratio_.sum() / 2
    return table.leakage


def left_by_equal_means(X, group, d):
    "One classifier's AUC on the last rows. It shows a leak as well as a whole audit would."
    model = make_pipeline(MomentFairPCA(d), StandardScaler(), SVC(random_state=0))
    model.fit(X[:-SCORED], group[:-SCORED], momentfairpca__sensitive_features=group[:-SCORED])
    return roc_auc_score(group[-SCORED:], model.decision_function(X[-SCORED:]))


SCORED = 1800  # rows; on a few hundred, the best of ten probes nears 0.58 by chance alone
LEAKS = {  # each leaves the means equal, and gives the column's values for group 1
    "spread": lambda x, rng: 0.25 * x,
    "two bumps": lambda x, rng: 0.97 * np.sign(x) + 0.15 * rng.normal(size=len(x)),
    "skew": lambda x, rng: (x**2 - 1) / np.sqrt(2),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", LEAKS)
@pytest.mark.parametrize(("n", "p", "d"), [(1500, 3, 1), (2000, 20, 4)])
def test_it_hides_what_equal_means_leave(kind, n, p, d):
    rng = np.random.default_rng(0)
    rows = int(0.7 * n) + SCORED
    X, group = rng.normal(size=(rows, p)), rng.random(rows) < 0.4
    X[group, 0] = LEAKS[kind](X[group, 0], rng)
    X[:, 0] = 1.25 * X[:, 0] / X[:, 0].std()
    X[group, 1] += 1
    X = X @ np.linalg.qr(rng.normal(size=(p, p)))[0]
    leakage = measured({"ours": MbFPCA(d)}, X, group, test_size=SCORED / rows)["ours"]
    assert leakage < 0.58 and left_by_equal_means(X, group, d) > leakage + 0.07


@pytest.mark.parametrize("n", [100, 2000])
def test_it_is_as_good_as_equal_means_where_they_suffice(n):
    rng = np.random.default_rng(0)
    group = np.arange(n + 3000) % 2
    X = rng.normal(size=(n + 3000, 10)) * np.linspace(2, 1, 10) + group[:, None]
    ours, means = (
        cls(3).fit(X[:n], sensitive_features=group[:n]) for cls in (MbFPCA, MomentFairPCA)
    )
    assert ours.transform(X[n:]).var() > 0.95 * means.transform(X[n:]).var()
    assert np.linalg.norm(ours.components_.sum(axis=1)) < 1.05 * np.linalg.norm(
        means.components_.sum(axis=1)
    )


@pytest.mark.slow
def test_sentence_embeddings(shared):
    with np.load(shared / "tables" / "gap.npz") as gap:
        leakage = measured({"means": MomentFairPCA(32), "ours": MbFPCA(32)}, gap["X"], gap["group"])
    assert leakage["ours"] < leakage["means"] - 0.05


def fresh_leakage(model, X, group):
    "Fit on the first half, and audit the second."
    half = len(X) // 2
    model.fit(X[:half], sensitive_features=group[:half])
    return audit(model.transform(X[half:]), group[half:], permutations=39).leakage


def bumps_among_many(n=16_000):
    "One group has two bumps along a direction that is no column, and no principal axis."
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(n, 24)) * np.repeat([1.2, 0.8], [16, 8]), rng.integers(2, size=n)
    X[:, 0] = np.where(group == 1, 1.17 * np.sign(X[:, 0]) + 0.2 * rng.normal(size=n), X[:, 0])
    return X @ np.linalg.qr(rng.normal(size=(24, 24)))[0], group


@pytest.mark.slow
def test_the_critic_hides_a_shape_that_the_kernel_misses():
    X, group = bumps_among_many()
    model = MbFPCA(16)
    control = MbFPCA(16, critic=False, max_auc=1)
    ours = fresh_leakage(model, X, group)
    assert ours < 0.56 and fresh_leakage(control, X, group) > ours + 0.05
    assert model.components_.any(axis=1).all()


@pytest.mark.parametrize("kind", ["dense", "sparse", "dask", "four groups", "eop", "eod"])
def test_a_column_in_large_units_conceals_nothing(kind):
    rng = np.random.default_rng(0)
    group, y = rng.integers(4 if kind == "four groups" else 2, size=3000), rng.random(3000) < 0.7
    X = rng.normal(size=(3000, 5)) * [500, 1.5, 1, 1, 1]
    X[:, 1] *= np.where(group == 1, 1.7, 0.5)
    rows = {"sparse": sparse.csr_array, "dask": da.from_array}.get(kind, np.asarray)(X)
    fairness = kind if kind in ("eop", "eod") else "dp"
    model = MbFPCA(2, fairness=fairness).fit(rows, y, sensitive_features=group)
    assert (model.components_[:, 1] ** 2).sum() < 0.1 and model.components_.any(axis=1).all()
    assert (PCA(2).fit(X).components_[:, 1] ** 2).sum() > 0.9


@pytest.mark.parametrize(("value", "converged"), [(0.9995, True), (1.0005, False)])
def test_a_search_that_the_floor_stops_has_converged_if_it_meets_the_bound(value, converged):
    def inner(V, rho):
        return Iterate(V, -1.0, np.array([value]), rho, 1)

    problem = SimpleNamespace(solver="minibatch", max_iter=100)
    solution = solve(problem, Target(np.ones(1), max_cost=-2), np.eye(2), np.ones(1), inner)
    assert len(solution.rounds) == 1 and solution.converged == converged
