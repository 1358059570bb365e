"Table 1's protocol takes any method, table and number of groups."

import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from mbfpca import FPCA, MbFPCA, compare, mmd2
from mbfpca.experiments import _evaluate, evaluate
from mbfpca.fairness._kernel import median_bandwidth

pytestmark = pytest.mark.usefixtures("one_probe")

TRAIN = np.arange(210)
TEST = np.arange(210, 300)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    group = np.arange(300) % 3
    X = rng.normal(size=(300, 5)) * [9, 3, 1, 1, 1] + 2 * (group == 2)[:, None]
    return X, group, rng.integers(2, size=300)


def test_it_is_the_obvious_loop(table):
    X, group, y = table
    (found,) = evaluate({"PCA": PCA(2)}, *table, splits=[(TRAIN, TEST)]).to_dict("records")
    scaled = StandardScaler().fit(X[TRAIN]).transform(X)
    Z = PCA(2).fit(scaled[TRAIN]).transform(scaled)
    third = group[TEST] == 2
    assert found["%Var"] == pytest.approx(100 * Z[TEST].var(0).sum() / scaled[TEST].var(0).sum())
    sigma = median_bandwidth(Z[TRAIN])
    assert found["MMD²"] == pytest.approx(mmd2(Z[TEST][third], Z[TEST][~third], sigma))
    accuracy = SVC(gamma=1, random_state=0).fit(Z[TEST], y[TEST]).score(Z[TEST], y[TEST])
    assert found["%Acc"] == pytest.approx(100 * accuracy)


@pytest.mark.parametrize("width", [20, 200])
def test_a_wide_output_does_not_look_fair(width):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=1500)
    X = rng.normal(size=(1500, width)) + np.outer(group, np.eye(width)[0])
    y = X[:, 0] + X[:, 1] > 0.5
    split = np.split(np.arange(1500), [1000])
    (found,) = evaluate({"rotation": PCA(width)}, X, group, y, splits=[split]).to_dict("records")
    ordinary = LogisticRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert found["honest %Acc"] > 100 * ordinary - 3
    assert found["honest ΔDP"] > 0.2 and found["leakage"] > 0.65


def test_the_honest_classifier_reads_a_curved_boundary(table):
    X, group, _ = table
    Z = X[:, :2] / [9, 3]
    found = evaluate({"PCA": PCA(2)}, Z, group, np.linalg.norm(Z, axis=1) > 1.2, splits=1)
    assert found["honest %Acc"].item() > 90


def test_leakage_is_that_of_compare_where_it_can_be_measured(table):
    X, group, y = table
    found = evaluate({"PCA": PCA(5)}, *table, splits=2, audited_splits=1).leakage
    expected = compare([make_pipeline(StandardScaler(), PCA(5))], X, group).leakage.item()
    assert found[0] == pytest.approx(expected, abs=0.01) and np.isnan(found[1])
    few = np.arange(300) >= 297
    with pytest.warns(UserWarning, match="leaves out"):
        assert evaluate({"PCA": PCA(2)}, X, few, y, splits=1).leakage.isna().all()


def test_shrinking_an_output_does_not_make_it_fair(table):
    shrink = FunctionTransformer(lambda Z: Z * [1e-3, 1e-5])
    methods = {"bare": PCA(2), "shrunk": make_pipeline(PCA(2), shrink)}
    methods["curved"] = make_pipeline(KernelPCA(2, kernel="rbf"), shrink)
    found = evaluate(methods, *table, splits=1).set_index("method").drop(columns="seconds")
    pd.testing.assert_series_equal(found.loc["bare"], found.loc["shrunk"], check_names=False)
    assert np.isnan(found["%Var"]["curved"]) and found["MMD²"]["curved"] > 0.1


@pytest.mark.slow
def test_it_takes_text_and_leaves_the_session_alone(table, tmp_path, monkeypatch):
    X, group, y = table
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X).assign(town=np.where(X[:, 2] > 0, "Ulm", "Bonn"))
    before = (list(warnings.filters), mpl.rcParams.copy())
    methods = {"PCA": PCA(2), "fair": MbFPCA(2, tau=0.05, fairness="eop")}
    found = evaluate(methods, frame, group, np.where(y, "paid", "due"), splits=2, pos_label="paid")
    assert found[["method", "split"]].value_counts().tolist() == [1] * 4
    assert found.notna().all(axis=None) and not found.missed.any()
    assert (warnings.filters, mpl.rcParams.copy()) == before and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_cache_holds_only_fpca_as_it_is_written(table, tmp_path, monkeypatch):
    class Changed(FPCA):
        pass

    def seconds():
        methods = {"FPCA": FPCA(2), "changed": Changed(2), "PCA": PCA(2)}
        return evaluate(methods, *table, splits=1, cache=tmp_path).seconds

    first = seconds()
    assert (seconds() == first).tolist() == [True, False, False]  # a recalled fit keeps its time
    monkeypatch.setattr(_evaluate, "FPCA_SOURCE", "edited")
    assert (seconds() != first).all()


@pytest.mark.parametrize("module", ["_sdp", "_summary"])
def test_an_edit_to_what_fpca_uses_changes_the_key(monkeypatch, module):
    read = _evaluate.Path.read_bytes
    monkeypatch.setattr(
        _evaluate.Path, "read_bytes", lambda path: read(path) + b"#" * (path.stem == module)
    )
    assert _evaluate.source_digest() != _evaluate.FPCA_SOURCE


def test_bad_input_is_named(table):
    X, group, y = table
    methods = {"PCA": PCA(2)}
    with pytest.raises(ValueError, match=r"methods"):
        evaluate([PCA(2)], *table)
    with pytest.raises(ValueError, match=r"splits"):
        evaluate(methods, *table, splits=0)
    with pytest.raises(ValueError, match=r"share no row"):
        evaluate(methods, *table, splits=[(TRAIN, TRAIN)])
    with pytest.raises(ValueError, match=r"missing values in .'town'"):
        evaluate(methods, pd.DataFrame(X).assign(town=[None, "Ulm"] * 150), group, y)
    with pytest.raises(ValueError, match=r"pos_label"):
        evaluate(methods, X, group, np.where(y, "paid", "due"))
