"The estimators behave as scikit-learn expects."

import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from mbfpca import (
    FPCA,
    FairEncoder,
    FairEraser,
    FairQuantizer,
    FairScorecard,
    MbFPCA,
    MomentFairPCA,
    fair_scorer,
)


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


each_table_model = pytest.mark.parametrize("kind", [FairEncoder, FairScorecard])

# A table model finds its protected column by name, so it refuses a bare array. These checks of
# scikit-learn's fit on one, and cannot apply.
FIT_ON_AN_ARRAY = {
    # Arrays of several types, layouts and shapes. Tables have their own tests, of `tables.columns`.
    "check_classifier_data_not_an_array",
    "check_complex_data",
    "check_dtype_object",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimator_sparse_tag",
    "check_estimators_dtypes",
    "check_estimators_empty_data_messages",
    "check_f_contiguous_array_estimator",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_n_features_in_after_fitting",
    "check_positive_only_tag_during_fit",
    "check_readonly_memmap_input",
    "check_transformer_data_not_an_array",
    "check_transformer_preserve_dtypes",
    # Labels and weights, which have their own tests too.
    "check_all_zero_sample_weights_error",
    "check_classifier_not_supporting_multiclass",
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_one_label_sample_weights",
    "check_classifiers_regression_target",
    "check_classifiers_train",
    "check_requires_y_none",
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weights_list",
    "check_sample_weights_not_an_array",
    "check_sample_weights_shape",
    "check_supervised_y_2d",
    # The conventions of a fit, which a test below checks on a table.
    "check_dict_unchanged",
    "check_dont_overwrite_parameters",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_estimators_pickle",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_fit_score_takes_y",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_n_features_in",
    "check_pipeline_consistency",
    "check_sample_weights_not_overwritten",
    "check_transformer_general",
}
CANNOT_APPLY = FIT_ON_AN_ARRAY | {
    "check_array_api_input",  # other libraries' arrays are no tables either
    "check_sample_weights_pandas_series",  # its DataFrame has no protected column
}


@each_table_model
def test_a_table_model_passes_every_check_that_can_apply(kind, global_seed):
    model = kind("sex")
    # scikit-learn lists no checks for an estimator that takes no arrays. They run with the true tags.
    tags = model.__sklearn_tags__()
    tags.input_tags.two_d_array = True
    with patch.object(kind, "__sklearn_tags__", return_value=tags):
        checks = [check for _, check in estimator_checks_generator(model)]

    applicable = [check for check in checks if check.func.__name__ not in CANNOT_APPLY]
    assert len(applicable) >= 14
    for check in applicable:
        check(clone(model))


@each_table_model
@pytest.mark.filterwarnings("ignore::UserWarning")  # 400 rows prove little
def test_a_table_model_keeps_the_conventions_of_a_fit(kind, people, one_probe):
    y = people.pop("hired")
    weight = pd.Series(np.resize([1.0, 2.0], len(people)))
    before = people.copy(), weight.copy()
    model = kind("sex", max_gap=0.5)
    settings = model.get_params()

    assert model.fit(people, y, weight) is model
    assert model.get_params() == settings and model.n_features_in_ == people.shape[1]
    assert all(name.endswith("_") or name.startswith("_") for name in vars(model).keys() - settings)
    assert people.equals(before[0]) and weight.equals(before[1])

    state = pickle.dumps(model)
    Z = model.transform(people)
    assert pickle.dumps(model) == state and len(np.unique(Z, axis=0)) > 1
    np.testing.assert_array_equal(pickle.loads(state).transform(people), Z)
    np.testing.assert_array_equal(model.transform(people[::-3]), Z[::-3])
    refitted = Pipeline([("fair", model)]).fit_transform(people, y, fair__sample_weight=weight)
    np.testing.assert_array_equal(refitted, Z)


@each_table_model
def test_a_table_models_tags_are_true(kind, people):
    tags = kind("sex").__sklearn_tags__().input_tags
    assert tags.allow_nan and tags.string and not tags.two_d_array and not tags.sparse
    with pytest.raises(ValueError, match="must be a pandas or polars DataFrame"):
        kind("sex").fit(people.to_numpy(), people.hired)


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
