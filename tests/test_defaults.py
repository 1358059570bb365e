"The default rule, on planted leaks and on the embeddings that it was designed with."

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from mbfpca import MbFPCA, MomentFairPCA, compare


def measured(X, group, d):
    methods = {"pca": PCA(d, random_state=0), "means": MomentFairPCA(d), "ours": MbFPCA(d)}
    table = compare(methods, X, group)
    assert table.variance["ours"] >= table.variance["pca"] / 2
    return table.leakage


LEAKS = {  # each leaves the means equal, and gives the column's values for group 1
    "spread": lambda x, rng: 0.25 * x,
    "two bumps": lambda x, rng: 0.97 * np.sign(x) + 0.15 * rng.normal(size=len(x)),
    "skew": lambda x, rng: (x**2 - 1) / np.sqrt(2),
}


@pytest.mark.parametrize("kind", LEAKS)
@pytest.mark.parametrize(("n", "p", "d"), [(1500, 3, 1), (2000, 20, 4)])
def test_it_hides_what_equal_means_leave(kind, n, p, d):
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(n, p)), rng.random(n) < 0.4
    X[group, 0] = LEAKS[kind](X[group, 0], rng)
    X[:, 0] = 1.25 * X[:, 0] / X[:, 0].std()
    X[group, 1] += 1
    leakage = measured(X @ np.linalg.qr(rng.normal(size=(p, p)))[0], group, d)
    assert leakage["ours"] < 0.58 and leakage["means"] > leakage["ours"] + 0.07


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


def test_it_keeps_half_the_variance_and_warns_when_tau_would_cost_more():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=400)
    X = rng.normal(size=(400, 6)) * [2, 1.7, 1.5, 1.2, 1, 0.7]
    X[:, 0] += 3 * group
    X[:, 1] *= 0.6 + 0.8 * group
    with pytest.warns(ConvergenceWarning, match="a numeric tau"):
        model = MbFPCA().fit(X, sensitive_features=group)
    assert not model.feasible_
    assert model.explained_variance_.sum() > PCA(2).fit(X).explained_variance_.sum() / 2


def test_sentence_embeddings(shared):
    with np.load(shared / "tables" / "gap.npz") as gap:
        leakage = measured(gap["X"], gap["group"], 32)
    assert leakage["ours"] < leakage["means"] - 0.05
