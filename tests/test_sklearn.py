"The estimators behave as scikit-learn expects."

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from mbfpca import FPCA, FairEncoder, FairEraser, FairQuantizer, MbFPCA, MomentFairPCA, fair_scorer


class AlternateRows:
    "scikit-learn's checks pass no groups, so even rows are one and odd rows the other."

    def fit(self, X, y=None):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sensitive_features=np.arange(rows) % 2)


class CheckedMbFPCA(AlternateRows, MbFPCA):
    pass


class CheckedFPCA(AlternateRows, FPCA):
    pass


class CheckedQuantizer(AlternateRows, FairQuantizer):
    pass


class CheckedEraser(AlternateRows, FairEraser):
    pass


class CheckedMoments(AlternateRows, MomentFairPCA):
    pass


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' tables are tiny
@parametrize_with_checks(
    [
        CheckedMbFPCA(1),
        CheckedMbFPCA(1, tau=0.01),
        CheckedFPCA(1),
        CheckedMoments(1),
        CheckedQuantizer(),
        CheckedEraser(),
    ]
)
def test_estimator_checks(estimator, check, global_seed):
    check(estimator)


class CheckedEncoder(FairEncoder):
    "scikit-learn's checks pass small arrays, which become a table here with a column of groups."

    def fit(self, X, y=None):
        table = as_named_table(
            validate_data(self, X, ensure_all_finite="allow-nan", ensure_min_samples=2)
        )
        # An encoder keeps nothing that fewer than five training rows share, and some checks have ten.
        table = pd.concat([table.assign(group=np.arange(len(table)) % 2)] * 3, ignore_index=True)
        super().fit(table)
        validate_data(self, X, skip_check_array=True)
        return self

    def _audit(self, *arguments):
        "The checks' tables are too small for one."

    def transform(self, X):
        check_is_fitted(self)
        return super().transform(
            as_named_table(validate_data(self, X, reset=False, ensure_all_finite="allow-nan"))
        )

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = True, False
        return tags


def as_named_table(X):
    return pd.DataFrame(X).add_prefix("x")


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([CheckedEncoder("group", 1, tau=0.5)])
def test_the_encoder_passes_the_checks_that_a_table_can(estimator, check, global_seed):
    check(estimator)


def test_the_encoders_tags_are_true(people):
    tags = FairEncoder("sex").__sklearn_tags__().input_tags
    assert tags.allow_nan and tags.string and not tags.two_d_array and not tags.sparse
    with pytest.raises(ValueError, match="must be a pandas or polars DataFrame"):
        FairEncoder("sex").fit(people.to_numpy())


def pipeline(step):
    return Pipeline([("fair", step), ("model", LogisticRegression())])


@pytest.mark.parametrize("routing", [False, True])
def test_a_grid_search_delivers_the_groups(method, data, routing):
    X, group = data
    groups = {"sensitive_features" if routing else "fair__sensitive_features": group}
    search = GridSearchCV(
        pipeline(method()), {"fair__n_components": [1, 2]}, cv=2, error_score="raise"
    )
    with config_context(enable_metadata_routing=routing):
        search.fit(X, X[:, 2] > 0, **groups)
    direct = method(search.best_params_["fair__n_components"]).fit(X, sensitive_features=group)
    np.testing.assert_array_equal(search.best_estimator_["fair"].components_, direct.components_)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.slow
def test_accuracy_picks_no_fairness_and_the_fair_scorer_does(data, routing):
    X, group = data
    y, group = pd.Series(X[:, 0] + X[:, 2] > 1.5), pd.Series(group)
    groups = {"sensitive_features" if routing else "fair__sensitive_features": group}
    chosen = []
    with config_context(enable_metadata_routing=routing):
        for scoring in ("accuracy", fair_scorer(None if routing else group)):
            search = GridSearchCV(
                pipeline(MbFPCA(3)), {"fair__tau": [0.9, 5e-3]}, cv=3, scoring=scoring
            )
            chosen.append(search.fit(X, y, **groups).best_params_["fair__tau"])
    assert chosen == [0.9, 5e-3]


def test_names_and_index_are_kept(method, data):
    X, group = data
    frame = pd.DataFrame(X, np.arange(400)[::-1] + 7, list("abcdef"))
    model = method(2).set_output(transform="pandas")
    Z = model.fit_transform(frame, sensitive_features=group)
    assert list(model.feature_names_in_) == list("abcdef")
    assert Z.index.equals(frame.index) and list(Z) == list(model.get_feature_names_out())
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).transform(frame), Z)


def test_components_follow_the_conventions_of_pca(method, data):
    X, group = data
    model = method(3).fit(X, sensitive_features=group)
    V, Z = model.components_, model.transform(X)
    np.testing.assert_allclose(V @ V.T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(np.cov(Z.T), np.diag(model.explained_variance_), atol=1e-10)
    np.testing.assert_allclose(model.explained_variance_ratio_, Z.var(0) / X.var(0).sum())
    np.testing.assert_allclose(model.transform(model.inverse_transform(Z)), Z, atol=1e-12)
    assert (np.diff(model.explained_variance_) <= 0).all()
    assert (V.max(axis=1) == np.abs(V).max(axis=1)).all()


def test_progress_is_shown_on_request_only(data, capsys):
    X, group = data
    MbFPCA().fit(X, sensitive_features=group)
    assert capsys.readouterr() == ("", "")
    MbFPCA(verbose=True).fit(X, sensitive_features=group)
    assert "MMD²" in capsys.readouterr().err
