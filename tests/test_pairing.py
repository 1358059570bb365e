"No row is ever paired with another's group or label."

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from mbfpca import MbFPCA, audit, compare
from mbfpca.fairness import fairness_gaps

COLUMNS = ["pay", "hours", "age"]


@pytest.fixture
def merged(people):
    left, right = (
        people[columns].assign(id=people.index) for columns in (COLUMNS, ["sex", "hired"])
    )
    return dd.from_pandas(left, 7).merge(
        dd.from_pandas(right[::-1].reset_index(drop=True), 4), on="id"
    )


@pytest.mark.parametrize("how", ["disk", "tasks"])
def test_a_fit_and_an_audit_after_a_merge(merged, people, how):
    settings = {"tau": 5e-3, "fairness": "eod"}
    expected = MbFPCA(1, **settings).fit(
        people[COLUMNS], people.hired, sensitive_features=people.sex
    )
    with dask.config.set({"dataframe.shuffle.method": how}):
        ours = MbFPCA(1, **settings).fit(
            merged[COLUMNS], merged.hired, sensitive_features=merged.sex
        )
        found = audit(merged[COLUMNS], merged.sex, y=merged.hired, permutations=39)
    assert list(ours.feature_names_in_) == COLUMNS
    np.testing.assert_allclose(ours.components_, expected.components_, atol=0.02)
    assert found.leakage > 0.9 and found.downstream["accuracy"] > 0.85


def test_what_cannot_be_paired_is_refused(merged, people):
    for X, groups in [
        (merged[COLUMNS], people.sex.to_numpy()),
        (merged[COLUMNS].to_dask_array(), merged.sex),
        (merged[COLUMNS], merged.shuffle("age").sex),
    ]:
        with pytest.raises(ValueError, match="cannot be paired"):
            MbFPCA(1).fit(X, sensitive_features=groups)


def test_labels_in_another_order_get_a_warning(people):
    labels = people.hired[::-1]
    with pytest.warns(UserWarning, match="X and y have the same index"):
        MbFPCA(1, tau=0.1, fairness="eop").fit(
            people[COLUMNS], labels, sensitive_features=people.sex
        )
    with pytest.warns(UserWarning, match="X and y have the same index"):
        compare([MbFPCA(1, tau=0.1)], people[COLUMNS], people.sex, y=labels)


def test_the_order_of_categories_does_not_choose_the_positive_label(people):
    labels, predicted = (
        people.hired.astype(pd.CategoricalDtype(["yes", "no"])),
        np.where(people.pay > 1, "yes", "no"),
    )
    assert fairness_gaps(labels, predicted, people.sex) == fairness_gaps(
        people.hired, predicted, people.sex
    )


def test_a_group_that_a_gap_leaves_out_is_named():
    with pytest.warns(UserWarning, match=r"positive rows.*\['c'\]"):
        assert fairness_gaps([1, 0, 1, 0, 0], [1, 0, 0, 0, 0], list("aabbc"))["eop_gap"] == 1


def test_the_parts_of_a_parquet_folder_are_read_in_order(people, cli):
    people.to_csv("people.csv", index=False)
    dd.from_pandas(people[COLUMNS], 25).to_parquet("z.parquet", write_index=False)
    assert cli("audit z.parquet --groups people.csv --sensitive sex --max-auc 0.9")[0] == 1
