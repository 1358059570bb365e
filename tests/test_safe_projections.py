"A projection outputs no rounding error, stores no person, and leaves its process alone."

import json
import subprocess
import sys
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from mbfpca import FPCA, FairQuantizer, MbFPCA, MomentFairPCA, load, mmd2
from mbfpca._format import checksum, to_json
from mbfpca.fairness._grid import FINE, KernelSums

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # most of these fits fall short

SOURCES = {
    "dense": np.asarray,
    "single": lambda X: X.astype(np.float32),
    "single, far from zero": lambda X: (X + 1000).astype(np.float32),
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, (100, -1)),
    "tiny units": lambda X: 1e-30 * X,
}


def of_rank_four(seed):
    "Seven columns: three free, a sum, the group twice over, and a constant."
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=400)
    free = rng.normal(size=(400, 3))
    total = free[:, 0] + free[:, 1]
    return np.column_stack([free, total, group, 1 - group, np.full(400, 7.1)]), group


def zero_columns(Z):
    return np.flatnonzero(~np.asarray(Z).any(axis=0)).tolist()


@pytest.mark.parametrize("source", SOURCES)
def test_components_past_the_rank_are_zero(method, source):
    X, group = of_rank_four(0)
    model = method(7).fit(SOURCES[source](X), sensitive_features=group)
    unlike_the_training_rows = np.random.default_rng(1).normal(size=X.shape)
    hides = getattr(model, "tau", None) == "auto"  # it then gives up the group's own direction
    for rows in (X, unlike_the_training_rows):
        assert zero_columns(model.transform(SOURCES[source](rows))) == [3] * hides + [4, 5, 6]
    assert not model.explained_variance_[4:].any()


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("model", [MbFPCA(4), MomentFairPCA(4), FPCA(4, delta=0)], ids=repr)
def test_a_rank_that_equal_means_use_up(model, source):
    X, group = of_rank_four(0)
    assert zero_columns(model.fit_transform(SOURCES[source](X), sensitive_features=group)) == [3]
    assert not getattr(model, "leaks_", False)


@pytest.mark.parametrize("source", ["dense", "single", "sparse"])
def test_wide_data_of_low_rank(source):
    X, group = of_rank_four(0)
    wide = SOURCES[source](X @ np.random.default_rng(1).normal(size=(7, 1100)))
    Z = MomentFairPCA(6).fit_transform(wide, sensitive_features=group)
    assert zero_columns(Z) == [3, 4, 5]


def test_nothing_is_left_of_the_group_itself():
    X, group = of_rank_four(0)
    assert zero_columns(MomentFairPCA(1).fit_transform(X[:, 4:], sensitive_features=group)) == [0]
    with pytest.raises(ValueError, match="least leakage reached is 1"):
        MbFPCA(1).fit(X[:, 4:], sensitive_features=group)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("unit", [1e-4, 1e-7, 1e-10])
def test_a_column_in_small_units_is_kept(unit, dtype):
    X, group = of_rank_four(0)
    small = np.random.default_rng(1).normal(size=400)
    table = np.column_stack([X, unit * small]).astype(dtype)
    Z = MbFPCA(8, tau=1.0).fit_transform(table, sensitive_features=group)
    assert zero_columns(Z) == [5, 6, 7]
    assert abs(np.corrcoef(Z[:, 4], small)[0, 1]) > 0.9


def test_a_small_difference_of_two_columns_is_kept():
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    X = np.column_stack([a, a + 1e-6 * b])
    Z = MbFPCA(2, tau=1.0).fit_transform(X, sensitive_features=np.arange(400) % 2)
    assert abs(np.corrcoef(Z[:, 1], b)[0, 1]) > 0.99


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(("share", "zeroed"), [(0.0, True), (2e-15, True), (1e-13, False)])
def test_an_old_file_loses_only_a_component_with_no_variance(version, share, zeroed, tmp_path):
    saved = Path(__file__).with_name("saved") / f"v{version}" / "moments.json"
    document = json.loads(saved.read_bytes())
    document.pop("pipeline", None)
    document["fitted"]["explained_variance_ratio_"][-1] = share
    path = tmp_path / "model.json"
    path.write_text(json.dumps(document | {"checksum": checksum(document)}))
    expected = np.array(document["fitted"]["components_"])
    if zeroed:
        expected[-1] = 0
    np.testing.assert_array_equal(load(path).components_, expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_two_frames_are_compared_by_column_name(frame, data):
    A = frame(dict(zip("abc", data[0][:200].T, strict=False)))
    B = frame(dict(zip("abc", data[0][200:].T, strict=False)))
    assert mmd2(A, B[["c", "a", "b"]]) == mmd2(A.to_numpy(), B.to_numpy())
    with pytest.raises(ValueError, match=r"only one has \['b', 'c'\]"):
        mmd2(A[["a", "b"]], B[["a", "c"]])


def test_the_output_is_inverted_by_column_name(data):
    model = MomentFairPCA(2).set_output(transform="pandas")
    Z = model.fit_transform(data[0], sensitive_features=data[1])
    np.testing.assert_allclose(model.inverse_transform(Z.iloc[:, ::-1]), model.inverse_transform(Z))


def test_masked_values_are_not_used(data):
    X, group = data
    masked = np.ma.masked_greater(X, 3)
    projection = MomentFairPCA(2).fit(X, sensitive_features=group)
    quantizer = FairQuantizer().fit(X, sensitive_features=group)
    with pytest.raises(ValueError, match="NaN"):
        mmd2(masked, X)
    with pytest.raises(ValueError, match="NaN"):
        quantizer.transform(masked)
    with pytest.raises(ValueError, match="NaN"):
        projection.inverse_transform(masked[:, :2])


@pytest.mark.parametrize("rows", [12, 400])
def test_a_quantizer_keeps_no_point_for_a_few_rows(data, rows):
    X = data[0][:rows]
    X[7] = 1e4
    model = FairQuantizer(16).fit(X, sensitive_features=np.arange(rows) % 2)
    assert np.unique(model.transform(X), axis=0, return_counts=True)[1].min() >= 5
    assert np.abs(model.levels_).max() < 1e4 / 4
    assert np.abs(model.centres_).max() < np.abs(X[7] @ model.metric_).max() / 4


def test_a_saved_projection_names_no_person(method, data):
    X = pd.DataFrame(data[0], [f"person{k}@example.org" for k in range(400)], list("abcdef"))
    X.iloc[3, 2] = 48.213977
    group = pd.Series(np.where(data[1], "m", "f"), X.index, object)
    group.iloc[5] = "ask Dr Smith"
    text = to_json(method(2).fit(X, sensitive_features=group))
    assert not [word for word in ("@example", "48.213977", "Smith") if word in text]


def test_a_grid_is_not_held_for_each_of_200_groups():
    Z = np.random.default_rng(0).normal(size=(100_000, 2))
    sigmas = np.array([0.05])
    assert KernelSums(np.full(2, 50_000), sigmas, float, FINE).placements(Z)
    assert not KernelSums(np.full(200, 500), sigmas, float, FINE).placements(Z)


def test_the_covariances_of_200_groups_are_refused():
    X = np.random.default_rng(0).normal(size=(2000, 300))
    groups = [f"group {k % 200}" for k in range(2000)]
    with pytest.raises(ValueError, match="past the limit"):
        MomentFairPCA(covariance_fraction=0.5).fit(X, sensitive_features=groups)


def test_no_warning_is_filtered_or_escapes(data):
    "A filter would hold for every thread."
    X, group = data
    with warnings.catch_warnings(record=True, action="always") as caught:
        FairQuantizer().fit(np.sign(X[:, :2]), sensitive_features=group)
        FPCA(max_iter=25).fit(X, sensitive_features=group)
    assert [str(each.message)[:17] for each in caught] == ["SCS stopped early"]


@pytest.mark.slow
def test_importing_and_fitting_leave_the_process_alone():
    "Importing pymanopt sets a variable in the environment, and turns on JAX's double precision."
    code = """
import logging, os, sys, warnings
import numpy as np, pandas, scipy.stats, sklearn.ensemble, numba

def state():
    return dict(os.environ), np.geterr(), list(warnings.filters), list(logging.root.handlers)

before = state()
from mbfpca import *
from mbfpca.manifold import autodiff, repms, stack
X = np.random.default_rng(0).normal(size=(300, 4))
MbFPCA().fit(X, sensitive_features=X[:, 0] ** 2 > 1)
assert "pymanopt" not in sys.modules
assert state() == before, (before[1:], state()[1:])
"""
    subprocess.run([sys.executable, "-c", code], check=True)
