"The eraser hides a group in X's own columns, and a wide MbFPCA searches the same way."

import tracemalloc
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

from mbfpca import FairEraser, MbFPCA, load, mmd2
from mbfpca.estimators import _mbfpca, _removal
from mbfpca.estimators._leaks import Leakage, LeakWarning

quiet = pytest.mark.filterwarnings("ignore::mbfpca.estimators._leaks.LeakWarning")


def planted(n=600, p=10, seed=0):
    "The group shifts column 0, and widens column 1."
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n)
    X = rng.normal(size=(n, p)) + 3
    X[:, 0] += 2 * group
    X[:, 1] = (X[:, 1] - 3) * (1 + 3 * group)
    return X, group


def erased(X, group, *args, **settings):
    return FairEraser(*args, **settings).fit_transform(X, sensitive_features=group)


def largest_gap(E, group, weight=None):
    weight = np.ones(len(E)) if weight is None else weight
    means = [np.average(E[group == g], 0, weight[group == g]) for g in np.unique(group)]
    return np.ptp(means, axis=0).max()


def spread_ratio(E, group):
    "The largest ratio of the groups' spreads in any column. It is 4 as planted."
    spreads = np.array([E[group == g].std(axis=0) for g in (0, 1)])
    return (spreads.max(axis=0) / spreads.min(axis=0)).max()


def test_one_direction_is_leace_and_warns_of_the_spread():
    X, group = planted()
    gap = X[group == 1].mean(axis=0) - X[group == 0].mean(axis=0)
    reader = np.linalg.solve(np.cov(X.T), gap)
    leace = X - np.outer((X - X.mean(axis=0)) @ reader / (gap @ reader), gap)
    with pytest.warns(LeakWarning, match="n_remove"):
        model = FairEraser(1).fit(X, sensitive_features=group)
    np.testing.assert_allclose(model.transform(X), leace, atol=1e-10)
    assert model.leaks_ and np.isclose(model.variance_kept_, leace.var(0).sum() / X.var(0).sum())


@pytest.mark.slow
def test_a_spread_goes_in_any_units():
    X, group = planted()
    units = 10.0 ** np.array([3, -4, 0, 1, 2, 0, -1, 0, 4, 0])
    E = erased(X, group, 2)
    assert spread_ratio(E, group) < 1.2 and (E[:, 2:].std(axis=0) > 0.9).all()
    np.testing.assert_allclose(erased(X * units, group, 2) / units, E, atol=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_copy_of_the_group_and_a_constant_come_out_constant(dtype):
    X, group = planted()
    X = np.column_stack([X[:, 2:], 0.3 + 1.7 * group, np.full(len(X), 1e9)]).astype(dtype)
    E = erased(X, group)
    assert E.dtype == dtype and not np.ptp(E[:, -2:], axis=0).any() and E[0, -1] == X[0, -1]


def test_fair_data_loses_nothing_and_can_be_saved(tmp_path):
    X, group = planted()
    FairEraser().fit(X[:, 2:], sensitive_features=group).save(tmp_path / "eraser.json")
    model = load(tmp_path / "eraser.json")
    assert model.n_remove_ == 0 and model.leaks_ is False
    np.testing.assert_allclose(model.transform(X[:, 2:]), X[:, 2:])


@pytest.mark.slow
def test_the_default_finds_two_bumps():
    rng = np.random.default_rng(0)
    group = np.arange(4000) % 2
    sources = rng.normal(size=(4000, 8))
    bumps = 0.95 * rng.choice([-1, 1], 4000) + 0.31 * sources[:, 0]  # of variance 1
    sources[:, 0] = np.where(group, bumps, sources[:, 0])
    spreads = np.array([[1], [8], [5], [3], [2], [1], [0.5], [0.3]])  # so that columns correlate
    mixing = spreads * np.linalg.qr(rng.normal(size=(8, 8)))[0]
    model = FairEraser().fit(sources @ mixing, sensitive_features=group)
    left = (model.transform(sources @ mixing) @ np.linalg.inv(mixing)).std(axis=0)
    assert left[0] < 0.3 and model.variance_kept_ > 0.7 and not model.leaks_


def test_two_bumps_among_the_leading_axes_of_many_columns_are_removed():
    rng = np.random.default_rng(1)
    group = np.arange(3000) % 2
    sources = rng.normal(size=(3000, 260))
    bumps = 0.95 * rng.choice([-1, 1], 3000) + 0.31 * sources[:, 4]  # of variance 1
    sources[:, 4] = np.where(group, bumps, sources[:, 4])
    mixing = np.linalg.qr(rng.normal(size=(260, 260)))[0] / np.sqrt(np.arange(1, 261))[:, None]
    model = FairEraser().fit(sources @ mixing, sensitive_features=group)
    left = (model.transform(sources @ mixing) @ np.linalg.inv(mixing)).std(axis=0)
    assert left[4] < 0.3 and model.n_remove_ == 1 and not model.leaks_


def test_too_few_rows_are_refused_before_any_probe_and_a_number_owns_the_leak(monkeypatch):
    X, group = planted(200, 60)
    X = np.delete(X, 1, axis=1)
    with pytest.warns(LeakWarning, match="rows"):
        model = FairEraser(1).fit(X, sensitive_features=group)
    fresh, fresh_group = planted(4000, 60, seed=1)
    E = model.transform(np.delete(fresh, 1, axis=1))
    found = cross_val_score(LinearDiscriminantAnalysis(), E, fresh_group, scoring="roc_auc").mean()
    assert model.leaks_ and found - 0.03 < model.leakage_ < found + 0.12

    monkeypatch.delattr(Leakage, "readings")
    with pytest.raises(ValueError, match=r"0\.7\d.*least 1,8\d\d rows.*max_auc.*n_remove.*MbFPCA"):
        erased(X, group)


@pytest.mark.slow
def test_a_leak_in_every_direction_is_refused_unless_the_limit_allows_it():
    group = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 7)) * (1 + 0.5 * group[:, None])
    with pytest.raises(ValueError, match=r"at most 1 .*rows are enough"):
        erased(X, group)
    model = FairEraser(max_auc=1).fit(X, sensitive_features=group)
    assert model.leakage_ > 0.75 and not model.leaks_


def test_shifted_ties_are_reported():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=800)
    X = 1.0 * (rng.random((800, 6)) < 0.3 + 0.2 * group[:, None])
    with pytest.warns(LeakWarning, match="discrete"):
        erased(X, group, 1)


@quiet
@pytest.mark.parametrize("shape", [(44, 60), (300, 12)])
def test_a_singular_covariance_gives_the_pseudo_inverse_and_the_count(shape):
    rng = np.random.default_rng(0)
    group = np.arange(shape[0]) % 2
    X = rng.normal(size=shape) + group[:, None]
    X[:, -1] = X[:, 0] - X[:, 1]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    gap = X[group == 1].mean(axis=0) - X[group == 0].mean(axis=0)
    reader = np.linalg.pinv(np.cov(X.T), 1e-10) @ gap
    new = rng.normal(size=shape)  # outside the span of X
    E = FairEraser(1).fit(X, sensitive_features=group).transform(new)
    np.testing.assert_allclose(E, new - np.outer(new @ reader / (gap @ reader), gap), atol=1e-6)
    rank = partial(np.linalg.matrix_rank, tol=1e-6)
    assert rank(erased(X, group, 4)) == rank(X) - 4


@quiet
def test_several_groups_and_weights():
    X, _ = planted()
    group = np.arange(len(X)) % 3
    weight = np.random.default_rng(1).uniform(0.2, 2, len(X))
    model = FairEraser(2).fit(X, sensitive_features=group, sample_weight=weight)
    assert model.n_remove_ == 2 and largest_gap(model.transform(X), group, weight) < 1e-10
    with pytest.raises(ValueError, match="equal means take 2"):
        erased(X, group, 1)


@quiet
def test_within_labels_and_with_unknown_groups():
    X, group = planted()
    y = np.arange(len(X)) % 2
    known = np.arange(len(X)) % 5 > 0
    model = FairEraser(3, fairness="eod", unknown="ignore")
    E = model.fit_transform(X, y, sensitive_features=np.where(known, group, np.nan))
    for label in (0, 1):
        rows = known & (y == label)
        assert largest_gap(E[rows], group[rows]) < 1e-10


@quiet
def test_a_quantity_beside_a_group():
    X, group = planted()
    age = np.random.default_rng(1).uniform(20, 70, len(X))
    X[:, 2] += age / 10
    attributes = pd.DataFrame({"group": group, "age": age})
    E = erased(X, attributes, 4, continuous="age", intersect=False)
    assert largest_gap(E, group) < 1e-10 and abs(np.corrcoef(E[:, 2], age)[0, 1]) < 0.15


@pytest.mark.slow
def test_every_container_and_a_saved_file_give_the_same(tmp_path):
    X, group = planted()
    frame = pd.DataFrame(X, np.arange(len(X)) + 7).add_prefix("x")
    model = FairEraser(2).set_output(transform="pandas").fit(frame, sensitive_features=group)
    E = model.transform(frame)
    assert E.columns.equals(frame.columns) and E.index.equals(frame.index)
    model.save(tmp_path / "eraser.json")
    pd.testing.assert_frame_equal(
        load(tmp_path / "eraser.json").transform(frame), E, check_exact=True
    )
    np.testing.assert_allclose(model.transform(dd.from_pandas(frame, 3)).compute(), E, atol=1e-10)
    for source in (sparse.csr_array(X), da.from_array(X, chunks=200)):
        np.testing.assert_allclose(erased(source, group, 2), E, atol=0.02)


@pytest.mark.parametrize("n_remove", [0, -1, 1.5, True, "all", 10])
def test_a_bad_number_is_refused(n_remove):
    with pytest.raises(ValueError, match="n_remove"):
        erased(*planted(), n_remove)


@pytest.mark.parametrize("max_auc", [0.4, 1.1, None])
def test_a_bad_limit_is_refused(max_auc):
    with pytest.raises(ValueError, match="max_auc"):
        erased(*planted(), max_auc=max_auc)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="limit"):
        erased(sparse.eye_array(9000, format="csr"), np.arange(9000) % 2)


@pytest.mark.slow
def test_memory_is_not_quadratic_and_blocks_find_the_leak(monkeypatch):
    monkeypatch.setattr(_removal, "STORED_ROWS", 2000)
    monkeypatch.setattr("mbfpca.auditing._probes.KERNEL_ROWS", 1000)  # another fixed sample
    X, group = planted(12_000)
    erased(*planted(), 2)  # compiles
    tracemalloc.start()
    E = erased(X, group, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 2  # a quarter of all the pairs' distances
    assert spread_ratio(E, group) < 1.2


@pytest.mark.slow
def test_a_wide_projection_meets_its_bound_by_either_route(monkeypatch):
    X, group = planted(400, 40)
    X *= np.linspace(2, 1, 40)
    ours = MbFPCA(37, tau=5e-3).fit(X, sensitive_features=group)
    monkeypatch.setattr(_mbfpca, "REMOVAL_MIN_COMPONENTS", 100)
    usual = MbFPCA(37, tau=5e-3).fit(X, sensitive_features=group)
    Z = ours.transform(X)
    assert mmd2(Z[group == 0], Z[group == 1], ours.bandwidth_) <= 5e-3
    assert ours.history_ != usual.history_
    assert ours.explained_variance_.sum() > 0.995 * usual.explained_variance_.sum()
