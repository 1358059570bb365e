"Rows keep their meaning: their order, their masks, their positive label, and whose they are."

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from mbfpca import MomentFairPCA, certify
from mbfpca.fairness import fairness_gaps
from mbfpca.fairness._attributes import Protection, positive_code, read_attributes
from mbfpca.rows._dask import paired

N = 200
COLUMNS = {
    "Z": np.arange(N) % 3,
    "sensitive_features": np.arange(N) % 2,
    "y": np.arange(N) // 2 % 2,
    "sample_weight": 1.0 + np.arange(N) % 5,
    "ids": np.arange(N),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", COLUMNS)
def test_any_argument_in_another_order_is_refused_until_it_is_aligned(name):
    given = {key: pd.Series(values) for key, values in COLUMNS.items()}
    shuffled = given[name].sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"different order.*\.loc\["):
        certify(**given | {name: shuffled}, fairness="eod")
    aligned = certify(**given | {name: shuffled.loc[range(N)]}, fairness="eod")
    assert aligned.gap == certify(**COLUMNS, fairness="eod").gap


@pytest.mark.parametrize(
    "index",
    [list("abcd"), [0, 1, 0, 1], pd.MultiIndex.from_product([[1, 2], ["a", "b"]])],
    ids=["text", "repeated", "levels"],
)
@pytest.mark.parametrize("position", range(3))
def test_the_gaps_refuse_another_order(index, position):
    given = [pd.Series([0, 1, 1, 0], index) for _ in range(3)]
    given[position] = given[position][::-1]
    with pytest.raises(ValueError, match="different order"):
        fairness_gaps(*given)


def test_indexes_with_other_labels_or_types_are_paired_by_position():
    X = pd.DataFrame({"pay": [1, 2, 3]})
    for index in ([2, 1, 7], list("cba"), pd.Index([0, 1, 2], dtype="Int64")):
        assert paired(X, y=pd.Series([0, 1, 1], index))[1]["y"].tolist() == [0, 1, 1]


@pytest.mark.parametrize("name", COLUMNS)
def test_a_masked_value_is_missing(name):
    masked = np.ma.array(COLUMNS[name], mask=np.arange(N) == 7)
    with pytest.raises(ValueError, match=r"missing|NaN"):
        certify(**COLUMNS | {name: masked}, fairness="eod")
    whole = certify(**COLUMNS | {name: np.ma.array(COLUMNS[name])}, fairness="eod")
    assert whole.gap == certify(**COLUMNS, fairness="eod").gap


def test_a_masked_group_is_unknown_and_a_masked_prediction_is_refused():
    masked = np.ma.array(COLUMNS["sensitive_features"], mask=np.arange(N) < 20)
    (pair,) = certify(COLUMNS["Z"], masked, unknown="ignore").pairs.itertuples()
    assert (pair.group, pair.people, pair.other, pair.other_people) == ("0", 90, "1", 90)
    with pytest.raises(ValueError, match="y_pred is missing"):
        fairness_gaps(COLUMNS["y"], masked, COLUMNS["Z"])


@pytest.mark.parametrize("source", [lambda X: X, da.from_array], ids=["memory", "dask"])
@pytest.mark.parametrize("dtype", [float, int])
def test_a_masked_feature_stops_a_fit_and_a_transform(data, source, dtype):
    X, group = data
    masked = source(np.ma.masked_greater((10 * X).astype(dtype), 25))
    with pytest.raises(ValueError, match="NaN"):
        MomentFairPCA(2).fit(masked, sensitive_features=group)
    model = MomentFairPCA(2).fit(X, sensitive_features=group)
    with pytest.raises(ValueError, match="NaN"):
        np.asarray(model.transform(masked))


@pytest.mark.parametrize(
    "labels", [[0, 1], [-1.0, 1.0], [False, True], ["NO", "Yes"], ["False", "true"], ["0", "1"]]
)
def test_plain_labels_name_their_positive_one(labels):
    assert positive_code(labels) == 1
    assert positive_code(labels[::-1]) == 0
    assert positive_code(labels, labels[0]) == 0


@pytest.mark.parametrize(
    "labels", [["approved", "denied"], [1, 2], [0, 2], [-1, 0, 1], ["Yes", "yes"], ["maybe", "yes"]]
)
def test_other_labels_are_asked_about_only_where_it_matters(labels):
    y = np.resize(np.repeat(labels, 2), N)
    group = COLUMNS["sensitive_features"]
    for call in (
        lambda: fairness_gaps(y, y, group),
        lambda: certify(y == y[0], group, y=y, fairness="eop"),
    ):
        with pytest.raises(ValueError) as error:
            call()
        assert str(error.value).endswith("Pass `pos_label` to name the positive one.")
    for fairness in ("dp", "eod"):
        assert certify(np.zeros(N), group, y=y, fairness=fairness).gap < 0.3


def test_a_certificate_names_no_rare_value(rng):
    faith = np.repeat(["none", "some", "Jedi"], [200, 200, 4])
    for least in (0, 10):
        certificate = certify(rng.integers(2, size=404), faith, min_group_size=least)
        shown = f"{certificate} {certificate.uncovered} {certificate.pairs.to_csv()}"
        assert "Jedi" not in shown and "rare group 1" in shown


@pytest.mark.parametrize("scale", [1e-6, 1, -1e9])
@pytest.mark.parametrize("zeros", [0, 0.5, 0.99])
def test_the_names_of_ranges_are_true_and_hold_no_persons_value(rng, scale, zeros):
    pay = scale * rng.lognormal(size=400) * (np.arange(400) >= 400 * zeros)
    (attribute,) = read_attributes(pd.Series(pay, name="pay"), 400, Protection(continuous=True))
    cuts = [float(name.split()[1]) for name in attribute.groups[1:]]
    np.testing.assert_array_equal(attribute.codes, np.searchsorted(cuts, pay, side="right"))
    assert attribute.groups[0].startswith("pay under") and attribute.sizes().all()
    assert not np.isin(cuts, pay[pay != 0]).any()
    assert zeros or np.abs(attribute.sizes() - 100).max() <= 10
