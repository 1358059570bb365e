"Bad input gets an error that names the cause, and a missed bound is never silent."

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from mbfpca import FPCA, FairScorecard, MbFPCA, MomentFairPCA, audit, compare, mmd2, tradeoff


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_name_their_column(method, data, value):
    X, group = data
    model = method().fit(X, sensitive_features=group)
    X[17, 3] = value
    for table, name in [
        (X, "3"),
        (sparse.csc_array(X), "3"),
        (pd.DataFrame(X, columns=list("abcdef")), "'d'"),
    ]:
        with pytest.raises(ValueError, match=f"NaN or infinity in column {name}"):
            method().fit(table, sensitive_features=group)
    with pytest.raises(ValueError, match="NaN or infinity in column 3"):
        model.transform(X)


def test_missing_values_of_pandas_name_their_column(method, data):
    X, group = data
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(b=pd.array([None, *range(399)], "Int64"))
    with pytest.raises(ValueError, match="NaN or infinity in column 'b'"):
        method().fit(frame, sensitive_features=group)


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (None, "sensitive_features is required"),
        ("sex", "one value for each row"),
        (["f", "m"] * 199, "wrong length"),
        (["f"] * 400, "only one group"),
        (["f", "m"] * 199 + ["f", None], "missing.*position 399"),
        (["f", "m"] * 199 + ["f", " "], "missing.*position 399"),
        ([0, 1] * 199 + [np.nan, 1], "missing.*position 398"),
        (pd.Categorical(["f", "m"] * 199 + [None, "f"]), "missing.*position 398"),
        (np.linspace(0, 1, 400), "continuous"),
        (np.arange(400) % 70 + 18, "continuous"),
    ],
    ids=range(10),
)
def test_bad_groups(method, data, groups, cause):
    with pytest.raises(ValueError, match=cause):
        method().fit(data[0], sensitive_features=groups)


@pytest.mark.parametrize("fairness", ["eop", "eod"])
def test_a_group_without_the_needed_label(data, fairness):
    X, group = data
    with pytest.raises(ValueError, match="needs y"):
        MbFPCA(fairness=fairness).fit(X, sensitive_features=group)
    with pytest.raises(ValueError, match="Group '0' has no row with the label y=1"):
        MbFPCA(fairness=fairness).fit(X, group, sensitive_features=group)


SETTINGS = [
    *(
        (cls, "n_components", v)
        for cls in (MbFPCA, FPCA, MomentFairPCA)
        for v in (0, 7, 1.5, None, True)
    ),
    *((MbFPCA, "tau", v) for v in (0, -1, np.nan, np.inf, "small", None, [1e-3, 1e-3])),
    *((MbFPCA, "bandwidth", v) for v in (0, -1, np.nan, "mean", [], [1, 0], None)),
    (MbFPCA, "fairness", "eo"),
    (MbFPCA, "solver", "sgd"),
    (MbFPCA, "solver", "repms"),
    (MbFPCA, "max_iter", 0),
    *((MbFPCA, part, "yes") for part in ("equal_means", "min_variance", "drop_proxies", "critic")),
    (MbFPCA, "min_variance", 1.5),
    (MbFPCA, "random_state", "seed"),
    (FPCA, "delta", -1),
    (FPCA, "mu", np.nan),
    (MomentFairPCA, "covariance_fraction", 0),
    (MomentFairPCA, "covariance_fraction", 1.1),
]


@pytest.mark.parametrize(("cls", "name", "value"), SETTINGS)
def test_settings_out_of_range(data, cls, name, value):
    with pytest.raises(ValueError, match=name):
        cls(**{name: value}).fit(data[0], sensitive_features=data[1])


def test_other_columns_at_transform_time(method, data):
    frame = pd.DataFrame(data[0], columns=list("abcdef"))
    model = method().fit(frame, sensitive_features=data[1])
    for other, cause in [
        (frame.drop(columns="c"), "missing:\n- c"),
        (frame.assign(z=1), "unseen at fit time:\n- z"),
        (frame.iloc[:, ::-1], "same order"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.transform(other)


def test_tables_that_cannot_be_projected(method, data):
    X, group = data
    for table, cause in [
        (np.full_like(X, 0.1), "no variance"),
        (X * 1e200, "too large"),
        (X * 1e-200, "too small"),
        (pd.DataFrame(X).assign(city="Ulm").rename(columns=str), "not numbers.*city"),
    ]:
        with pytest.raises(ValueError, match=cause):
            method().fit(table, sensitive_features=group)


def test_a_failed_fit_changes_nothing(method, data):
    X, group = data
    model = method()
    with pytest.raises(ValueError, match="sensitive_features is required"):
        model.fit(X)
    with pytest.raises(NotFittedError):
        model.transform(X)
    Z = model.fit_transform(X, sensitive_features=group)
    with pytest.raises(ValueError, match="sensitive_features is required"):
        model.fit(X[:, :3])
    np.testing.assert_array_equal(model.transform(X), Z)


def test_small_groups_are_warned_of_and_reordered_ones_refused(method, data):
    X, group = data
    with pytest.warns(UserWarning, match=r"small groups.*'rare group 1 of attribute 0' \(4\)"):
        method().fit(X, sensitive_features=["few"] * 4 + ["many"] * 396)
    with pytest.raises(ValueError, match="different order"):
        method().fit(pd.DataFrame(X), sensitive_features=pd.Series(group)[::-1])


def test_a_default_fit_of_every_column_gives_up_components(data):
    X, group = data
    with pytest.warns(UserWarning, match="max_auc"):
        model = MbFPCA(6).fit(X, sensitive_features=group)
    assert not model.leaks_
    assert not model.components_[-1].any()


def test_keeping_every_column_cannot_meet_tau(data):
    X, group = data
    with pytest.warns(ConvergenceWarning, match="least MMD².*fewer components") as caught:
        model = MbFPCA(6, tau=1e-3).fit(X, sensitive_features=group)
    assert not model.feasible_ and f"{model.mmd2_[0]:.2e}" in str(caught[0].message)
    assert caught[0].filename == __file__


def test_a_warning_points_at_the_caller_past_scikit_learns_wrapper(people, one_probe):
    hired = people.pop("hired")
    card = FairScorecard("sex", max_gap=0.5, empty="average").fit(people, hired)
    people.loc[0, "age"] = np.nan
    with pytest.warns(UserWarning, match="scored as average") as caught:
        card.transform(people)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("solver", ["lbfgs", "repms"])
def test_exact_solvers_refuse_millions_of_rows_unread(solver):
    unreadable = np.broadcast_to(np.nan, (5_000_000, 3))
    with pytest.raises(ValueError, match=r"limit of 50,000.*minibatch"):
        MbFPCA(tau=1e-3, solver=solver).fit(unreadable, sensitive_features=[])


def test_fpca_without_its_solver_says_how_to_install_it(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ImportError, match="pip install"):
        FPCA().fit(data[0], sensitive_features=data[1])


def test_the_functions_check_their_input(data):
    X, group = data
    for call, cause in [
        (lambda: mmd2(X * np.nan, X), "NaN"),
        (lambda: mmd2(X[:1], X, unbiased=True), "two rows"),
        (lambda: mmd2(np.zeros(600_000), X[:, 0]), "limit of 500,000"),
        (lambda: audit(X * [1, np.nan, 1, 1, 1, 1], group), "column 1"),
        (lambda: audit(X, group[1:]), "wrong length"),
        (lambda: audit(X, group, y=X[:, 0].astype(str)), "y looks continuous"),
        (lambda: compare([], X, group), "empty"),
        (lambda: compare([MbFPCA()], X, group, test_size=1), "test_size"),
        (lambda: tradeoff(X, group, taus=[0.1, 0]), "taus"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
