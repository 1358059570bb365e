"A bound, a variance and an axis each mean one thing, and groups are compared where they can be."

import pickle
from functools import partial

import fairlearn.metrics
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, PowerTransformer
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier

from mbfpca import MbFPCA, MomentFairPCA, audit, certify, compare, fair_scorer, mmd2, tradeoff
from mbfpca.auditing._compare import variance_kept
from mbfpca.auditing._leakage import LeakError
from mbfpca.experiments import evaluate
from mbfpca.fairness import fairness_gaps
from mbfpca.fairness._attributes import read_attributes
from mbfpca.reports import plot_tradeoff
from mbfpca.rows._container import Rows, split


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    group = pd.Series(np.arange(300) % 2)
    X = rng.normal(size=(300, 5)) * [1, 1.6, 1.3, 1, 1] + np.outer(group, [4, 0, 0, 0, 0])
    return X, group, pd.Series(X[:, 0] + X[:, 1] + rng.normal(size=300) > 2)


@pytest.mark.slow
def test_a_bound_on_the_curve_is_that_model(table):
    X, group, _ = table
    curve = tradeoff(X, group, leakage=False)
    test = split(Rows(X, read_attributes(group, len(X))), 0.3, np.random.default_rng(0))
    assert len(curve) == 10 and curve.evaluations[0] == 1  # it starts at PCA
    for point in curve[::4].itertuples():
        again = MbFPCA(2, tau=point.tau).fit(X[~test], sensitive_features=group[~test])
        np.testing.assert_allclose(again.components_, point.model.components_, atol=1e-8)


@pytest.mark.parametrize(
    "scaler", [MinMaxScaler(), PowerTransformer(), FunctionTransformer(lambda Z: -3 * Z)]
)
def test_a_scaler_does_not_change_a_planes_variance(table, scaler):
    X = table[0]
    fitted = make_pipeline(PCA(2), scaler).fit(X)
    assert variance_kept(fitted, Rows(X)) == pytest.approx(
        fitted[0].explained_variance_ratio_.sum()
    )


def test_a_step_that_blanks_a_column_is_no_scaler(table):
    X = table[0]
    blank = FunctionTransformer(lambda Z: Z * [0, 1, 1, 1, 1]).fit(X)
    assert variance_kept(blank, Rows(X)) == pytest.approx(X[:, 1:].var(0).sum() / X.var(0).sum())


def test_methods_share_a_curves_axes_or_are_refused():
    methods = pd.DataFrame({"variance": [0.5], "mmd2": [0.2], "leakage": [0.9]})
    curve = methods.assign(tau=0.3, feasible=True)
    ax = plot_tradeoff(methods, ax=plot_tradeoff(curve, ax=Figure().add_subplot()))
    assert ax.figure.axes == [ax]
    assert ax.lines[1].get_xydata().tolist() == ax.collections[0].get_offsets().tolist()
    ax = plot_tradeoff(curve.drop(columns="leakage"), ax=Figure().add_subplot())
    with pytest.raises(ValueError, match="leakage=True"):
        plot_tradeoff(methods, ax=ax)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(random_state=0)])
@pytest.mark.parametrize("positive", [True, False])
def test_the_scorers_of_a_classifier(table, model, positive):
    X, group, y = table
    margin = model.fit(X, y).decision_function(X)
    gap = max(abs((margin > t)[::2].mean() - (margin > t)[1::2].mean()) for t in margin)
    scorer = fair_scorer(group, metric="roc_auc", weight=0.5, pos_label=positive)
    scorer = pickle.loads(pickle.dumps(scorer))
    assert scorer(model, X, y) == pytest.approx(roc_auc_score(y, margin) - gap / 2)
    gaps = fairness_gaps(y, model.predict(X), group)
    assert fair_scorer(group, metric="gap")(model, X, y) == -gaps["dp_gap"]


@pytest.mark.slow
def test_leakage_is_scored_before_the_final_model(table):
    X, group, y = table
    scoring = {name: fair_scorer(metric=name) for name in ("leakage", "roc_auc")}
    found = []
    with config_context(enable_metadata_routing=True):
        for step in (PCA(2), MbFPCA(2, tau=1e-3)):
            pipeline = make_pipeline(step, LogisticRegression())
            params = {"sensitive_features": group}
            scores = cross_validate(pipeline, X, y, scoring=scoring, params=params, cv=2)
            found.append(-scores["test_leakage"].mean())
    assert found[0] > 0.95 and found[1] < 0.7


@pytest.mark.parametrize("tau", [0.01, pytest.param("auto", marks=pytest.mark.slow)])
def test_each_label_compares_the_groups_that_have_it(tau):
    batch = np.repeat(list("cabcabb"), 60)
    kind = np.repeat([0, 0, 0, 0, 1, 1, 2], 60)  # c lacks 1, and only b has 2
    X = np.random.default_rng(0).normal(size=(420, 6)) + np.outer(batch == "a", 3 * np.eye(6)[0])
    with pytest.warns(UserWarning, match="'c' has no row with the label y=1.*'a' .* y=2"):
        model = MbFPCA(2, tau=tau, fairness="eod").fit(X, kind, sensitive_features=batch)
    assert model.constraints_ == [f"{g} vs rest | y=0" for g in "abc"] + ["a vs b | y=1"]
    Z = model.transform(X)
    assert model.mmd2_[3] == pytest.approx(mmd2(Z[240:300], Z[300:360], model.bandwidth_), rel=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_certificate_does_not_leave_out_a_group_that_lacks_a_label():
    group = np.arange(3000) % 3
    y = (np.arange(3000) % 2) * (group != 2)
    assert certify(np.zeros((3000, 1)), group, y=y, fairness="eod").gap == 1


@pytest.mark.parametrize("judge", [compare, partial(evaluate, splits=2)])
def test_one_seed_gives_one_table_though_the_method_has_none(judge, table, one_probe):
    X, group, y = table
    methods = {"random": make_pipeline(GaussianRandomProjection(2))}
    first, again, other = (
        judge(methods, X, group, y=y, random_state=seed).drop(columns="seconds")
        for seed in (0, 0, 1)
    )
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)
    assert methods["random"][0].random_state is None


def test_one_seed_gives_one_audit_though_a_probe_has_none(table, one_probe):
    X, group, _ = table
    first, again = (audit(X, group, probes={"own": ExtraTreeClassifier()}) for _ in range(2))
    pd.testing.assert_frame_equal(first.probes, again.probes)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_is_encoded_unless_the_method_does_it(table, one_probe, frame):
    X, group, _ = table
    raw = frame({"pay": X[:, 0], "town": np.where(X[:, 1] > 0, "Ulm", "Bonn").tolist()})
    encoder = make_column_transformer(("passthrough", ["pay"]), (OneHotEncoder(), ["town"]))
    found = compare([PCA(2), make_pipeline(encoder, PCA(2))], raw, group).drop(columns="seconds")
    np.testing.assert_allclose(found.iloc[0], found.iloc[1], atol=1e-4)


class Refuses(PCA):
    def fit(self, X, y=None):
        raise LeakError("The least leakage reached was 0.9.")


class GivesUpComponents(PCA):
    def fit(self, X, y=None):
        super().fit(X).components_[1:] = 0
        return self


@pytest.mark.parametrize("judge", [compare, evaluate])
def test_a_fit_that_raises_has_no_figures_and_zeros_keep_nothing(judge, table, one_probe):
    X, group, y = table
    methods = {"refuses": Refuses(2), "zeros": GivesUpComponents(3), "one": PCA(1)}
    options = {"splits": 1} if judge is evaluate else {}
    with pytest.warns(UserWarning, match=r"Refuses.* NaN.*0\.9"):
        found = judge(methods, X, group, y=y, **options)
    if judge is evaluate:
        assert found.missed.tolist() == [True, False, False]
        figures = found[["%Var", "honest %Acc", "honest ΔDP", "leakage"]]
    else:
        figures = found.drop(columns="seconds")
        legend = plot_tradeoff(found, ax=Figure().add_subplot()).get_legend()
        assert legend.get_texts()[0].get_text() == "refuses (no result)"
    assert figures.iloc[0].isna().all()
    np.testing.assert_allclose(figures.iloc[1], figures.iloc[2], atol=1e-3)


def test_the_scorer_of_leakage_ignores_components_of_zeros(table, one_probe):
    X, group, y = table
    scorer = fair_scorer(group, metric="leakage")
    zeros, one = (scorer(model.fit(X), X, y) for model in (GivesUpComponents(3), PCA(1)))
    assert zeros == pytest.approx(one, abs=1e-3) and one < -0.9


def test_any_number_may_be_a_label(table, one_probe):
    "A survey would write 99 for no answer. Only the models of raw tables know of surveys."
    X, group, _ = table
    y = np.r_[99, np.arange(299) % 40]
    assert "r2" in audit(X, group, y=y, permutations=39).downstream
    model = MbFPCA(2, tau=0.1, label_weight=0.5).fit(X, y, sensitive_features=group)
    assert model.feasible_


def test_a_probe_that_is_reliably_wrong_fails_the_audit(one_probe, tmp_path):
    "Where the means are exactly equal, the gap in one fold is the opposite of that in the others."
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=400)
    Z = MomentFairPCA(99).fit_transform(rng.normal(size=(400, 100)), sensitive_features=group)
    found = audit(Z, group, permutations=39)
    assert found.decide() == "fail" and found.leakage > 0.7
    found.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert 'class="bad"' in page and "reliably wrong" in page


@pytest.mark.parametrize("n_groups", [2, 5])
def test_the_gaps_are_those_of_fairlearn(n_groups):
    rng = np.random.default_rng(0)
    group = np.arange(1000) % n_groups
    y = rng.integers(2, size=1000)
    selected = (y + group / 4 + rng.normal(size=1000) > 1).astype(int)
    measures = [
        fairlearn.metrics.demographic_parity_difference,
        fairlearn.metrics.equal_opportunity_difference,
        fairlearn.metrics.equalized_odds_difference,
        fairlearn.metrics.demographic_parity_ratio,
    ]
    expected = [measure(y, selected, sensitive_features=group) for measure in measures]
    np.testing.assert_allclose(list(fairness_gaps(y, selected, group).values()), expected)
