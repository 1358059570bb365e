"Scattered repeats that fix the group are people, and nothing else is."

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mbfpca import FairScorecard, certify, datasets
from mbfpca.auditing._certificate import Certificate, void_if_copied
from mbfpca.fairness._attributes import read_attributes
from mbfpca.rows._container import Rows


def cause(table, group, ids=None):
    rows = Rows(table, read_attributes(group, len(table)), ids=ids)
    return void_if_copied(Certificate(0.1), rows).cause


def drawn_groups(rng, n):
    return rng.choice(3, n, p=rng.dirichlet([8, 4, 2])) % rng.integers(2, 4)


@pytest.mark.parametrize("seed", range(20))
def test_a_panel_is_found_by_its_column_until_it_has_ids(seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(60, 600)
    person = rng.permutation(np.repeat(np.arange(people), rng.integers(2, 30, people)))
    names = [person, person / 7, [f"c-{k}" for k in person], person.astype("datetime64[D]")]
    table = pd.DataFrame({"balance": rng.normal(size=len(person)), "who": names[seed % 4]})
    group = drawn_groups(rng, people)[person]
    assert "'who'" in cause(table, group) and "'balance'" not in cause(table, group)
    assert not cause(table, group, ids=person)
    statement = np.arange(len(person))
    assert "one row for each id" in cause(table, group, ids=statement)
    assert "'who'" in cause(table, group, ids=statement)


@pytest.mark.parametrize("seed", range(10))
def test_copies_are_found_by_the_whole_row(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(8, size=(2000, 7)))
    group = drawn_groups(rng, 2000)
    assert not cause(table, group)
    for person in (rng.integers(2000, size=2000), np.arange(2600) % 2000):
        assert "copies of others" in cause(table.iloc[person], group[person])


@pytest.mark.parametrize("seed", range(10))
def test_different_people_are_not_accused(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([300, 3000, 10_000])
    group = drawn_groups(rng, n)
    age = rng.integers(18, 80, n)
    post = rng.integers(n // 10, size=n)
    coarse = rng.integers(3, size=(n, 4))
    pay = (rng.normal(size=n) + 4 * group).round(2)
    cases = [
        (coarse, group),
        (np.column_stack([coarse, np.eye(3)[group]]), group),
        ((group == 0)[:, None] ^ (rng.random((n, 20)) < 0.1), group),  # closely related answers
        ({"pay": pay, "bonus": pay * (rng.random(n) < 0.05)}, group),
        ({"town": coarse[:, 0], "age": age, "days": (365 * age).astype(str)}, age > 40),
        ({"post": post}, rng.random(n) < rng.beta(0.2, 0.2, n)[post]),
        ({"code": rng.permutation(40)[post % 40]}, (post % 40).astype(str)),
    ]
    assert [cause(pd.DataFrame(table), groups) for table, groups in cases] == [""] * len(cases)
    person = rng.permutation(np.repeat(np.arange(n), rng.integers(1, 4, n)))
    for table, groups in cases:
        panel = pd.DataFrame(table).iloc[person].assign(who=person)
        assert not cause(panel, groups[person], ids=person)


@pytest.mark.parametrize(
    ("name", "protected"),
    [("adult", "sex"), ("adult", "race"), ("compas", "race"), ("german", "personal_status")],
)
def test_a_public_table_is_accused_only_once_it_is_doubled(name, protected):
    table = datasets.load_frame(name)
    group = table.pop(protected).to_numpy()
    assert not cause(table, group)
    assert cause(pd.concat([table[:5000]] * 2), np.tile(group[:5000], 2))


@pytest.mark.parametrize(
    "container", [np.asarray, pd.DataFrame, sparse.csr_array, sparse.coo_matrix]
)
def test_a_copied_output_proves_nothing_until_it_has_ids(container):
    rng = np.random.default_rng(0)
    person = np.tile(np.arange(2000), 5)
    Z = container(rng.integers(6, size=(2000, 2))[person])
    group = rng.integers(2, size=2000)[person]
    certificate = certify(Z, group)
    assert certificate.gap == 1 and certificate.decide(1) == "inconclusive"
    assert certify(Z, group, ids=person).gap < 0.3
    assert certify(Z, group, ids=np.arange(len(person))).gap == 1


@pytest.mark.parametrize(("levels", "copies"), [(4, 32), (10, 4), (20, 2)])
def test_exact_copies_are_found_in_an_output_of_few_values(levels, copies):
    rng = np.random.default_rng(0)
    for _ in range(20):
        band = pd.DataFrame({"band": rng.permutation(400) % levels})
        group = rng.permutation(400) % 2
        assert not cause(band, group)
        assert "copies of others" in cause(pd.concat([band] * copies), np.tile(group, copies))


@pytest.mark.slow
def test_a_dropped_column_counts_in_a_fit_and_in_a_check():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(400), 10)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], 400)[person], "who": person})
    table["pay"] = rng.normal(size=4000)
    y = table.pay + rng.normal(size=4000) > 0
    weight = 1.0 * (table.index > 0)
    with pytest.warns(UserWarning, match="'who'.*`ids`.*out of the table"):
        card = FairScorecard("sex", max_gap=0.3, drop="who").fit(table, y, weight)
    assert card.decide() == "inconclusive"
    assert card.check(table, y, weight).decide() == "inconclusive"
    assert card.check(table.drop(columns="who"), y, weight).decide() == "pass"
    assert FairScorecard("sex", max_gap=0.3, ids="who").fit(table, y).decide() == "pass"

    table["statement"] = np.arange(4000)
    with pytest.warns(UserWarning, match="'who'.*one row for each id"):
        card = FairScorecard("sex", max_gap=0.3, drop="who", ids="statement").fit(table, y)
    assert card.decide() == card.check(table, y).decide() == "inconclusive"
