"Both bounds hold under every combination of criterion, weights, ids and attributes."

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mbfpca.auditing._certificate import _gap_lower_bound, meets_max_gap, prove, sampled_cells
from mbfpca.fairness._attributes import Protection, read_attributes, read_rows
from mbfpca.rows._container import GivenRows, Rows, split

PEOPLE = 5000  # in the population, which is sampled with replacement
SAMPLED = 1200
DRAWS = 50
LOWER_DRAWS = 8  # of them, for `least_gap`, which always needs the exact bound

# The protected columns, how they are read, and the columns of each attribute that results.
ATTRIBUTES = {
    "one": (["sex"], Protection(), [["sex"]]),
    "intersected": (["sex", "race"], Protection(), [["sex", "race"]]),
    "apart": (["sex", "race"], Protection(intersect=False), [["sex"], ["race"]]),
    "unknown": (["told"], Protection(unknown="ignore"), [["told"]]),
    "quantity": (["age"], Protection(continuous=True), [["age"]]),
}


def population(persons, is_weighted):
    """Rows whose gap is largest among people with one row, heavy rows and positive labels.

    Counting rows for people, or ignoring the weights or the label, would understate it.
    """
    rng = np.random.default_rng(0)
    n_rows = np.ones(PEOPLE, int) if persons == "no ids" else rng.choice([1, 8], PEOPLE)
    person = np.repeat(np.arange(PEOPLE), n_rows)

    def coin():
        "One toss for each person. Where they vary, a third of the rows toss again."
        own = rng.integers(2, size=PEOPLE)[person]
        again = (rng.random(len(person)) < 1 / 3) & (persons == "varying")
        return np.where(again, rng.integers(2, size=len(person)), own)

    table = pd.DataFrame({name: coin() for name in ("sex", "race", "y", "heavy")})
    table["person"] = person
    table["age"] = 20 + 40 * table.sex
    table["told"] = table.sex.mask(coin() & coin() == 1)
    table["weight"] = 1 + 3 * table.heavy * is_weighted
    table["mass"] = table.weight / n_rows[person]
    gap = (0.2 + 0.8 * table.y) * (0.2 + 0.8 * table.heavy) * np.where(n_rows[person] == 1, 1, 0.1)
    table["Z"] = rng.random(PEOPLE)[person] < 0.5 + gap * (table.sex - 0.5)
    return table


def true_gap(table, attributes, fairness):
    strata = {
        "dp": [table],
        "eop": [table[table.y == 1]],
        "eod": [table[table.y == k] for k in (0, 1)],
    }
    gaps = []
    for rows, columns in product(strata[fairness], attributes):
        totals = (
            rows.assign(selected=rows.mass * rows.Z).groupby(columns)[["selected", "mass"]].sum()
        )
        gaps.append(np.ptp(totals.selected / totals.mass))
    return max(gaps)


def samples(table, columns, protection, has_ids, rng):
    "Samples of people, and which rows are counted. Every other one is split, as a fit's is."
    sizes = np.bincount(table.person)
    starts = sizes.cumsum() - sizes
    protected = table[columns]
    Z, y, weight = (table[name].to_numpy() for name in ("Z", "y", "weight"))
    for draw in range(DRAWS):
        chosen = rng.integers(PEOPLE, size=SAMPLED)
        ids = np.repeat(np.arange(SAMPLED), sizes[chosen])
        picked = starts[chosen][ids] + np.arange(len(ids)) - np.searchsorted(ids, ids)
        given = GivenRows(
            Z[picked], protected.take(picked), y[picked], weight[picked], ids if has_ids else None
        )
        rows = read_rows(given, protection)
        fresh = np.ones(len(rows), bool)
        if draw % 2:
            fresh = split(rows, 0.5, rng)
        yield rows, fresh


@pytest.mark.slow
@pytest.mark.parametrize("persons", ["no ids", "constant", "varying"])
def test_every_combination_keeps_its_risk(persons):
    "Each of 30 combinations is tested for a wrong estimand, and all together for a risk over 5%."
    rng = np.random.default_rng(1)
    false = {}
    for is_weighted in (False, True):
        table = population(persons, is_weighted)
        for kind, (columns, protection, attributes) in ATTRIBUTES.items():
            drawn = list(samples(table, columns, protection, persons != "no ids", rng))
            for fairness in ("dp", "eop", "eod"):
                truth = true_gap(table, attributes, fairness)
                too_low = 0
                too_high = 0
                for draw, (rows, fresh) in enumerate(drawn):
                    too_low += meets_max_gap(rows, fresh, fairness, None, draw, truth)
                    if draw < LOWER_DRAWS:
                        strata = sampled_cells(rows, fresh, fairness, None, rng)
                        too_high += _gap_lower_bound(1 * rows.X, strata, rng) > truth
                false[is_weighted, kind, fairness] = {"gap": too_low, "least_gap": too_high}
                # `meets_max_gap` stands for `prove`, which is slower. Nor is the bound met by being vacuous.
                rows, fresh = drawn[0]
                gap = prove(rows, fresh, fairness, None, 0).gap
                assert gap < truth + 0.5 and meets_max_gap(rows, fresh, fairness, None, 0, gap)
                assert not meets_max_gap(rows, fresh, fairness, None, 0, gap - 1e-6)
    false = pd.DataFrame(false).T
    print(false.sum().to_dict(), false.max().to_dict(), len(false) * DRAWS)
    for bound, draws in [("gap", DRAWS), ("least_gap", LOWER_DRAWS)]:
        assert false[bound].max() <= stats.binom.ppf(0.9999, draws, 0.05), false
        assert false[bound].sum() <= stats.binom.ppf(0.99, len(false) * draws, 0.05)


def test_a_split_gives_people_in_rare_combinations_their_share():
    "A fifth of the women are each alone in their combination of town and trade."
    town, trade = np.divmod(np.arange(400), 20)
    who = pd.DataFrame(
        {
            "sex": np.repeat(["f", "m"], [2000, 10_000]),
            "town": np.concatenate([town, np.zeros(11_600, int)]),
            "trade": np.concatenate([trade, np.zeros(11_600, int)]),
        }
    )
    rows = Rows(who, read_attributes(who, len(who), Protection(intersect=False)))
    aside = split(rows, 0.4, np.random.default_rng(0))
    assert abs(aside[:400].mean() - 0.4) < 0.1
