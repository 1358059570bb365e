"`label_weight`, the quantiser, and the encoder from a raw table."

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from mbfpca import FairEncoder, FairQuantizer, MbFPCA, certify, datasets, load


@pytest.fixture
def task():
    "The label lies in the narrowest column, and partly in one that reveals the group."
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=1200)
    X = rng.normal(size=(1200, 6)) * [3, 2.5, 2, 1, 1, 0.7]
    X[:, 3] += 2 * group
    return X, X[:, 5] + 0.2 * X[:, 3], group


@pytest.mark.parametrize("source", [np.asarray, sparse.csr_array, da.from_array])
@pytest.mark.parametrize(
    ("kind", "fairness"),
    [("number", "dp"), ("two", "dp"), ("four", "dp"), ("two", "eop"), ("two", "eod")],
)
def test_the_label_is_kept_and_the_group_is_not(task, source, kind, fairness):
    X, score, group = task
    y = {
        "number": score,
        "two": score > 0,
        "four": np.array(list("abcd"))[np.digitize(score, [-0.5, 0.2, 0.9])],
    }[kind]
    ours, control = (
        MbFPCA(2, label_weight=w, fairness=fairness).fit(source(X), y, sensitive_features=group)
        for w in (0.8, 0)
    )
    r2 = [
        LinearRegression().fit(model.transform(X), score).score(model.transform(X), score)
        for model in (ours, control)
    ]
    assert r2[0] > 0.75 and r2[1] < 0.1 and ours.feasible_


def test_a_weight_of_zero_ignores_the_label(task):
    X, score, group = task
    plain, zero = (MbFPCA().fit(X, y, sensitive_features=group) for y in (None, score))
    np.testing.assert_array_equal(plain.components_, zero.components_)
    with pytest.raises(ValueError, match="requires y"):
        MbFPCA(label_weight=0.5).fit(X, sensitive_features=group)


def test_a_label_hidden_from_the_kernel_by_scale_gets_a_warning(task):
    X, _, group = task
    X[:, 3] /= 100
    with pytest.warns(UserWarning, match="narrower than the kernel"):
        MbFPCA(2, tau=1e-2, label_weight=0.8).fit(X, X[:, 3], sensitive_features=group)


@pytest.mark.slow
def test_the_search_does_not_narrow_the_useful_component_until_the_kernel_is_blind(one_probe):
    people = datasets.load_frame("adult").drop(columns="fnlwgt")[:15_000]
    rich = people.pop("income") == ">50K"
    encoder = FairEncoder("sex")
    Z = encoder.fit_transform(people, rich)
    useful = LinearRegression().fit(Z, rich).coef_
    assert (Z @ useful).std() / np.linalg.norm(useful) > 2 * encoder.projection_.bandwidth_.min()


def test_levels_hide_what_the_rows_reveal():
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=30_000)
    X = rng.normal(size=(30_000, 2)) + np.outer(group, [1, 0])
    ours, control = (
        FairQuantizer(4, fairness_weight=w)
        .fit(X[:15_000], sensitive_features=group[:15_000])
        .transform(X[15_000:])
        for w in (10, 0)
    )
    assert certify(ours, group[15_000:]).gap < 0.1 and certify(control, group[15_000:]).gap > 0.4
    assert np.corrcoef(ours[:, 1], X[15_000:, 1])[0, 1] > 0.8


@pytest.mark.slow
def test_the_encoder_works_in_cross_validation_without_routing(people, one_probe):
    pipeline = make_pipeline(FairEncoder("sex"), LogisticRegression())
    assert cross_val_score(pipeline, people.drop(columns="hired"), people.hired, cv=2).mean() > 0.85


@pytest.mark.slow
def test_polars_gives_what_pandas_gives(people, one_probe):
    X = people.drop(columns="hired").assign(city=people.city.mask(people.index < 9))
    ours = FairEncoder("sex").fit(pl.from_pandas(X), pl.Series(people.hired))
    np.testing.assert_allclose(
        ours.transform(pl.from_pandas(X).drop("sex")),
        FairEncoder("sex").fit_transform(X, people.hired),
    )


@pytest.mark.slow
def test_no_person_owns_a_component(people, one_probe):
    table = people[["kids", "city", "sex"]].assign(
        a=np.arange(400) == 1,
        b=1.0 * (np.arange(400) == 2),
        c=np.where(np.arange(400) == 3, 1e9, people.rent),
    )
    table.loc[4, "city"] = "Kiel"
    squares = FairEncoder("sex", 3).fit_transform(table) ** 2
    assert (squares.max(axis=0) / squares.sum(axis=0)).max() < 0.1


@pytest.mark.slow
def test_a_recoded_protected_column_is_named_and_unused(people, one_probe):
    with pytest.warns(UserWarning, match="'code' is a recoding of the protected column"):
        encoder = FairEncoder("sex", drop="hired").fit(
            people.assign(code=np.where(people.sex == "m", 7, 3))
        )
    notes = encoder.columns_.set_index("column").note
    assert (
        "recoding" in notes["code"]
        and notes["hired"] == "dropped on request"
        and notes["sex"] == "protected"
    )
    assert encoder.transform(people.drop(columns=["sex", "hired"])).shape == (400, 2)


@pytest.mark.slow
@pytest.mark.parametrize("fairness", ["dp", "eod"])
def test_a_certified_encoder_is_saved_whole(people, tmp_path, fairness):
    X = people.drop(columns="hired")
    with pytest.warns(UserWarning, match=r"could not be certified with 400 rows.*too few"):
        encoder = (
            FairEncoder(["sex"], max_gap=0.05, fairness=fairness)
            .set_output(transform="pandas")
            .fit(X, people.hired)
        )
    encoder.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.certified_gap_ == encoder.certified_gap_ > 0.05 and repr(loaded.audit_) == repr(
        encoder.audit_
    )
    pd.testing.assert_frame_equal(loaded.transform(X), encoder.transform(X), check_exact=True)
    pd.testing.assert_frame_equal(loaded.columns_, encoder.columns_)
    for name, model in {"a.html": loaded, "b.html": encoder}.items():
        model.audit_.save(tmp_path / name)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


@pytest.mark.slow
def test_the_command_line_certifies(cli, people):
    more = pd.concat([people] * 5, ignore_index=True)
    numbers = more.select_dtypes("number").columns
    more[numbers] += np.random.default_rng(0).normal(0, 0.5, (2000, len(numbers)))  # no copies
    more.to_csv("people.csv", index=False)
    status, output, _ = cli("fit people.csv --sensitive sex --label hired --max-gap 0.2 -o out")
    assert (
        status == 0
        and "With 95% confidence" in output
        and load("out/model.json").certified_gap_ <= 0.2
    )
    assert cli("transform out/model.json people.csv -o z.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("z.csv"), pd.read_csv("out/representation.csv"))
    assert len(pd.read_csv("z.csv").drop_duplicates()) <= 32


def test_the_quantiser_ignores_the_origin(data):
    Z, group = data[0][:, :2].round(2), data[1]
    near, far = (
        FairQuantizer(8).fit_transform(Z + offset, sensitive_features=group) for offset in (0, 1e9)
    )
    assert np.mean((far - 1e9 - Z) ** 2) == pytest.approx(np.mean((near - Z) ** 2), rel=0.25)


@pytest.mark.slow
def test_no_selection_rate_is_given_until_the_positive_class_is_known(people, one_probe):
    X = people.drop(columns="hired")
    y = people.hired.map({"yes": "approved", "no": "denied"})
    unsaid = FairEncoder("sex").fit(X, y)
    assert unsaid.selection_.empty and unsaid.alike_gap_ is None
    assert unsaid.columns_.column[0] == "age"
    assert unsaid.report_page().html
    assert len(FairEncoder("sex", pos_label="approved").fit(X, y).selection_)
