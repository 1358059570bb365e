"The audit finds planted leaks, and clears independent groups at the stated rate."

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mbfpca import audit, mmd2

LEAKS = {
    "linear": lambda Z, g: Z + np.outer(g, [1.2, 0, 0]),
    "in the variance": lambda Z, g: Z * (1 + np.outer(g, [2, 0, 0])),
    "XOR": lambda Z, g: np.column_stack(
        [np.abs(Z[:, 0]) * np.sign(Z[:, 1]) * (2 * g - 1), Z[:, 1:]]
    ),
    "in a column of tiny scale": lambda Z, g: (Z + np.outer(g, [2, 0, 0])) * [1e-9, 1e3, 1],
    "between two large columns": lambda Z, g: np.column_stack([Z, Z[:, 0] + 1e-5 * g]),
}


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return rng.normal(size=(1000, 3)), rng.integers(2, size=1000)


@pytest.mark.parametrize("kind", LEAKS)
def test_a_planted_leak_is_found(noise, kind):
    Z, group = noise
    found = audit(LEAKS[kind](Z, group), group, permutations=99)
    assert found.leak_found and found.leakage > 0.7 and "leaks" in found.verdict


def test_a_small_mmd_does_not_clear_a_leak(noise):
    Z, group = noise
    found = audit(LEAKS["in a column of tiny scale"](Z, group), group, permutations=99)
    assert found.p_value > 0.025 and found.mmd2 < 0.005 and found.leak_found


def test_a_leak_in_one_small_group_survives_sampling():
    rng = np.random.default_rng(0)
    Z, group = rng.normal(size=(60_000, 3)), rng.choice(["a", "b"], 60_000)
    Z[:60, 0], group[:60] = Z[:60, 0] + 2.5, "c"
    found = audit(Z, group, max_rows=2000, permutations=99)
    assert found.leakage > 0.85 and "group 'c'" in found.verdict
    assert "worst group: c" in set(found.to_frame().detail)
    assert "sample, by group, of 2,000 of the 60,000 rows" in found.to_html()


def test_independent_groups_are_cleared_95_times_in_100():
    rng = np.random.default_rng(0)
    found = [
        audit(
            rng.normal(size=(90, 2)), np.arange(90) % (2 + k % 2), random_state=k, permutations=79
        )
        for k in range(100)
    ]
    assert sum(each.leak_found for each in found) <= 5
    assert all("not proof of fairness" in each.verdict for each in found if not each.leak_found)


def test_the_figures_are_the_stated_ones(noise):
    Z, group = noise
    Z = LEAKS["linear"](Z, group)
    found = audit(Z, group, y=Z[:, 0] > 0.6, permutations=99)
    assert found.p_value == 1 / 100
    assert found.mmd2 == pytest.approx(mmd2(Z[group == 0], Z[group == 1]), rel=1e-9)
    assert found.downstream["accuracy"] > 0.98
    assert found.downstream["dp_gap"] == pytest.approx(0.45, abs=0.08)  # 2Φ(0.6) − 1
    for same in (pd.DataFrame(Z), sparse.csr_array(Z)):
        again = audit(same, group, y=Z[:, 0] > 0.6, permutations=99)
        pd.testing.assert_frame_equal(again.to_frame(), found.to_frame())


def test_a_group_too_small_to_test_is_named_as_text(noise):
    group = np.where(noise[1], "a", "b").astype(object)
    group[:2] = "<i>c</i>"
    found = audit(noise[0], group, permutations=39)
    assert found.untested == ["<i>c</i>"] and "Too small to test: &lt;i&gt;c" in found.to_html()
    assert "<i>" not in found.to_html()
