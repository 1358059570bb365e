"No row is ever paired with another's group or label."

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from mbfpca import FairScorecard, MbFPCA, MomentFairPCA, audit, certify, compare
from mbfpca.fairness import fairness_gaps
from mbfpca.rows._dask import paired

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
@pytest.mark.slow
def test_a_fit_and_an_audit_after_a_merge(merged, people, how, one_probe):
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


def test_labels_in_another_order_are_refused(people):
    labels = people.hired[::-1]
    with pytest.raises(ValueError, match="X and y have the same index"):
        MbFPCA(1, tau=0.1, fairness="eop").fit(
            people[COLUMNS], labels, sensitive_features=people.sex
        )
    with pytest.raises(ValueError, match="X and y have the same index"):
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


@pytest.mark.slow
def test_the_parts_of_a_parquet_folder_are_read_in_order(people, cli):
    people.to_csv("people.csv", index=False)
    dd.from_pandas(people[COLUMNS], 25).to_parquet("z.parquet", write_index=False)
    assert cli("audit z.parquet --groups people.csv --sensitive sex --max-auc 0.9")[0] == 1


def test_a_broadcast_join_keeps_each_row_with_its_group(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1600, 8))).add_prefix("x")
    columns = [*table, "u"]
    table = table.assign(key=rng.integers(100, size=1600), group=lambda t: t.x0 > 0)
    dd.from_pandas(table, 16).to_parquet(tmp_path)
    lookup = dd.from_pandas(pd.DataFrame({"key": range(100), "u": rng.normal(size=100)}), 2)
    merged = dd.read_parquet(tmp_path).merge(lookup, on="key", broadcast=True)
    X, others = paired(merged[columns], groups=merged.group)
    np.testing.assert_array_equal(X.compute().x0 > 0, others["groups"])
    for X, groups in [
        (merged[columns], table.group),
        (merged[columns].to_dask_array(), merged.group.to_dask_array()),
    ]:
        with pytest.raises(ValueError, match="cannot be paired"):
            paired(X, groups=groups)


@pytest.mark.usefixtures("global_seed")
def test_any_operation_that_reorders_or_changes_rows(people):
    frame = dd.from_pandas(people[COLUMNS].assign(rich=people.pay > 1), 4)
    fickle, lossy = (
        frame.map_partitions(lambda part, share: part.sample(frac=share), s, meta=frame)
        for s in (1, 0.5)
    )
    X, others = paired(fickle[COLUMNS], groups=fickle.rich)
    np.testing.assert_array_equal(X.compute().pay > 1, others["groups"])
    with pytest.raises(ValueError, match="other rows each time"):
        paired(lossy[COLUMNS], groups=lossy.rich)[0].compute()


def test_a_standardised_frame_takes_groups_from_memory(people):
    frame = dd.from_pandas(people[COLUMNS], 4)
    X, others = paired((frame - frame.mean()) / frame.std(), groups=people.sex)
    table = people[COLUMNS]
    np.testing.assert_allclose(
        X.compute()[COLUMNS], (table - table.mean()) / table.std(), atol=1e-12
    )
    pd.testing.assert_series_equal(others["groups"], people.sex)


def test_no_partition_answers_for_another(people, monkeypatch):
    "Dask tells long fused names apart by a short hash. Here all of those hashes collide."
    expected = MomentFairPCA(1).fit(people[COLUMNS], sensitive_features=people.sex)
    monkeypatch.setattr(dask.optimization, "hash", lambda name: 0, raising=False)
    frame = dd.from_pandas(people, 5).map_partitions(lambda part: part, token="long" * 30)
    frame = frame[frame.pay > -np.inf].repartition(divisions=[0, 30, 150, 399])
    ours = MomentFairPCA(1).fit(frame[COLUMNS], sensitive_features=frame.sex)
    np.testing.assert_allclose(ours.components_, expected.components_, atol=1e-9)


def numbered(rng, n=60):
    "A table in which `a` and `who` both say whose row it is, under an index of some kind."
    index = [np.arange(n), rng.permutation(n), rng.integers(5, size=n)][rng.integers(3)]
    who = rng.permutation(n)
    return pd.DataFrame({"a": 1.0 * who, "who": who, "key": rng.integers(6, size=n)}, index)


def lookup():
    return dd.from_pandas(pd.DataFrame({"key": range(6)}), 2)


def fickle(frame):
    "With another order in each computation."
    return frame.map_partitions(lambda part: part.sample(frac=1), meta=frame._meta)


OPERATIONS = {
    "nothing": lambda frame: frame,
    "shuffle": lambda frame: frame.shuffle("key"),
    "shuffle by tasks": lambda frame: frame.shuffle("key", shuffle_method="tasks"),
    "sort": lambda frame: frame.sort_values("a"),
    "set_index": lambda frame: frame.set_index(frame.a.rename("position")),
    "merge": lambda frame: frame.merge(lookup(), on="key", broadcast=False),
    "broadcast": lambda frame: frame.merge(lookup(), on="key", broadcast=True),
    "sample": lambda frame: frame.sample(frac=1, random_state=0),
    "sample and reset": lambda frame: frame.sample(frac=1, random_state=0).reset_index(drop=True),
    "fickle": fickle,
    "backwards": lambda frame: frame.partitions[::-1],
    "stack": lambda frame: dd.concat([frame[frame.key > 2], frame[frame.key <= 2]]),
    "repartition": lambda frame: frame.repartition(npartitions=2),
    "persist": lambda frame: frame.shuffle("key").persist(),
}


def assert_paired(X, who):
    X, others = paired(X, who=who)
    for _ in range(2):
        rows = X.compute() if hasattr(X, "compute") else X
        np.testing.assert_array_equal(np.ravel(rows), others["who"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(OPERATIONS)))
@pytest.mark.usefixtures("global_seed")
def test_rows_are_paired_or_refused_after_any_operations(seed):
    rng = np.random.default_rng(seed)
    table = numbered(rng)
    source = dd.from_pandas(table, int(rng.integers(1, 4)), sort=bool(rng.integers(2)))
    before = OPERATIONS[rng.choice(list(OPERATIONS))](source)
    frame = list(OPERATIONS.values())[seed](before)
    with dask.config.set(scheduler="threads"):
        assert_paired(frame[["a"]], frame.who)
        assert_paired(frame[["a"]] + 0 * frame[["a"]].mean(), frame.who.astype(float))
        for X, who in [
            (frame[["a"]], before.who),
            (before[["a"]], frame.who),
            (frame[["a"]], table.who),
            (frame[["a"]], table.who.to_numpy()),
            (frame[["a"]], table.who.reset_index(drop=True)),
            (frame[["a"]], da.from_array(table.who.to_numpy(), 20)),
            (frame[["a"]], dd.from_pandas(table.who, 2)),
            (table[["a"]], frame.who),
            (frame[["a"]].values, table.who.to_numpy()),
            (frame[["a"]].values.persist(), frame.who.values.persist()),
            (frame[["a"]].to_dask_array(lengths=True) + 0, frame.who.to_dask_array(lengths=True)),
        ]:
            try:
                assert_paired(X, who)
            except ValueError as error:
                assert "cannot be paired" in str(error)


def test_what_is_in_a_proved_order_is_accepted():
    table = numbered(np.random.default_rng(0)).set_axis(range(60, 0, -1))
    unsorted = dd.from_pandas(table, 3, sort=False)
    assert_paired(unsorted[["a"]].abs(), table.who.to_numpy())
    assert_paired(unsorted.a, dd.from_pandas(table.who, 2, sort=False))
    assert_paired(table[["a"]], unsorted.who)
    assert_paired(
        da.from_array(table[["a"]].to_numpy(), 25), da.from_array(table.who.to_numpy(), 7)
    )
    shuffled = unsorted.shuffle("key")
    assert_paired(shuffled[["key"]].mul(0).add(shuffled.who, axis=0), shuffled.who)
    by_person = dd.from_pandas(table.set_index("who"), 3)
    assert_paired(by_person[["a"]], by_person.index)
    with pytest.raises(ValueError, match="same index in a different order"):
        paired(unsorted[["a"]], who=table.who[::-1])


def test_arrays_that_change_between_passes_are_refused():
    rows = da.from_array(np.arange(200.0).repeat(2).reshape(-1, 2), (50, 2))
    rows = rows.map_blocks(lambda block: np.random.default_rng().permutation(block))
    with pytest.raises(ValueError, match="other rows each time"):
        paired(rows[:, :1], who=rows[:, 1])[0].compute()


def test_every_entry_point_refuses_a_sorted_frame_beside_memory(people):
    people = people[::-1]
    frame = dd.from_pandas(people, 3)
    for call in [
        lambda: MomentFairPCA(1).fit(frame[COLUMNS], sensitive_features=people.sex.to_numpy()),
        lambda: audit(frame[COLUMNS], people.sex),
        lambda: certify(frame.city, people.sex),
        lambda: certify(people.city, people.sex, ids=frame.age),
        lambda: compare([MomentFairPCA(1)], people[COLUMNS], frame.sex),
        lambda: fairness_gaps(people.hired, frame.hired, people.sex),
        lambda: FairScorecard("sex").fit(people.drop(columns="hired"), frame.hired),
    ]:
        with pytest.raises(ValueError, match="from_pandas has sorted"):
            call()


@pytest.mark.usefixtures("global_seed")
def test_a_certificate_after_a_shuffle_sees_the_group_itself(people):
    frame = fickle(dd.from_pandas(people, 4).shuffle("city"))
    assert certify((frame.sex == "f").astype(float), frame.sex).gap == 1


def test_partitions_whose_columns_are_not_in_the_declared_order(people):
    frame = dd.from_pandas(people[COLUMNS], 3)
    turned = frame.map_partitions(
        lambda part: part[COLUMNS[::-1]], meta=frame, enforce_metadata=False
    )
    expected = MomentFairPCA(1).fit(people[COLUMNS], sensitive_features=people.sex)
    ours = MomentFairPCA(1).fit(turned, sensitive_features=people.sex)
    np.testing.assert_allclose(
        ours.transform(turned).compute(), expected.transform(people[COLUMNS])
    )
