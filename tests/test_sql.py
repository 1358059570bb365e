"SQL gives Python's band, or NULL, in three databases and whatever types they give the columns."

from functools import cache

import numpy as np
import pandas as pd
import pytest
from databases import DuckDB, SQLite, in_duckdb, in_postgresql, in_sqlite
from drawn import SEEDS, draw_table

from mbfpca import FairScorecard
from mbfpca.tables.columns._reader import read_numbers
from mbfpca.tables.columns._values import Notation, category_positions
from mbfpca.tables.models._sql import category_lookup, check_names, number_lookup

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ENGINES = [in_sqlite, in_duckdb, pytest.param(in_postgresql, marks=pytest.mark.slow)]
NULL = -1


@pytest.fixture(scope="module", params=ENGINES)
def database(request):
    with request.param() as opened:
        yield opened


def bins_in(database, lookup, values, kind="TEXT"):
    database.create(pd.DataFrame({"x": values, "k": range(len(values))}), {"x": kind, "k": "INT"})
    found = database.query(f"SELECT {lookup.select(range(99))} AS bin FROM t ORDER BY k")
    return [NULL if pd.isna(k) else k for k in found.bin]


def bands_in(database, card):
    return database.query(f"SELECT band FROM ({card.to_sql('t')}) AS q ORDER BY k").band.tolist()


def scrambled(pieces, n=1500):
    "Texts of up to five pieces, most of which mean nothing."
    rng = np.random.default_rng(0)
    return sorted({"".join(rng.choice(pieces, rng.integers(1, 6))) for _ in range(n)})


@cache
def drawn_card(seed):
    drawn = draw_table(seed)
    return FairScorecard("group", max_gap=0.3, **drawn.settings).fit(drawn.X, drawn.y)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_table_has_the_same_bands_however_it_is_imported(database, seed, tmp_path):
    card = drawn_card(seed)
    X = draw_table(seed).X[:200].assign(k=range(200))
    expected = card.transform(X)[:, 0].tolist()
    assert len(set(expected)) > 1
    database.load(X)
    assert bands_in(database, card) == expected
    database.create(X, {"k": "INT"})
    assert bands_in(database, card) == expected
    X.to_csv(tmp_path / "t.csv", index=False)
    if isinstance(database, DuckDB):
        database.load_csv(tmp_path / "t.csv")
    else:
        database.load(pd.read_csv(tmp_path / "t.csv"))
    assert bands_in(database, card) == expected


@pytest.mark.parametrize(
    ("notation", "unit"),
    [
        (Notation(["?", -1], "."), ""),
        (Notation([], "."), "$"),
        (Notation(["?"], ",", "."), "€"),
        (Notation([], ",", " "), "%"),
        (Notation([], ".", "'"), ""),
    ],
)
def test_text_is_a_number_where_python_reads_one(database, notation, unit):
    mark = notation.thousands or ","
    pieces = ["1", "25", "0", mark + "250", mark + "50", *".,-+−e()? \xa0", unit]
    texts = [*scrambled(pieces), f"({unit}1{mark}250)", "nan", "inf", "1e999", "0x1", "1_0", "٣"]
    cuts = [-20, 0, 1, 1.25, 25, 1250, 1e5]
    column = pd.Series(texts, name="x")
    numbers = read_numbers(column, notation, unit, []).to_numpy()
    is_empty = column.str.strip().isin(notation.words) | (notation.parse(column.str.strip()) == -1)
    expected = np.where(is_empty, len(cuts) + 1, NULL)
    expected = np.where(np.isnan(numbers), expected, np.searchsorted(cuts, numbers, "right"))
    found = np.array(bins_in(database, number_lookup("x", cuts, notation, {"unit": unit}), texts))
    # Three digits of exponent may get no bin.
    is_odd = column.str.contains(r"e[-+]?\d{3}")
    assert column[(found != expected) & ~(is_odd & (found == NULL))].tolist() == []
    assert (found != NULL).sum() > 50


@pytest.mark.parametrize("kind", ["REAL", "DOUBLE PRECISION", "DECIMAL(9, 3)"])
def test_a_typed_number_keeps_its_side_of_a_cut_and_ignores_the_marks(database, kind):
    lookup = number_lookup("x", [0.7, 2.35, 100], Notation([-9.9], ",", "."), {})
    values = ["0.699", "0.7", "1.250", "2.35", "-9.9", None]
    assert bins_in(database, lookup, values, kind) == [0, 1, 1, 2, 4, 4]


def test_the_last_digit_counts_and_infinity_has_no_bin(database):
    cut = 0.1 + 0.2
    database.load(pd.DataFrame({"x": [0.3, cut, 1e300, np.inf, -np.inf]}))
    found = database.query(
        f"SELECT {number_lookup('x', [cut], Notation(), {}).select([0, 1, 2])} FROM t"
    )
    assert found.iloc[:, 0].fillna(NULL).tolist() == [0, 1, 1, NULL, NULL]


def test_single_precision_that_an_import_has_widened_is_never_put_elsewhere(database):
    widened = np.float32([0.1, 0.7, 0.6]).tolist()  # the second falls below 0.7
    numbers = number_lookup("x", [0.1, 0.7], Notation(), {})
    assert bins_in(database, numbers, widened, "DOUBLE PRECISION") == [1, NULL, 1]
    categories = category_lookup("x", ["0.1", "0.7"], Notation())
    assert bins_in(database, categories, widened[:2], "DOUBLE PRECISION") == [NULL, NULL]


def test_a_typed_nan_is_empty(database):
    if isinstance(database, SQLite):
        pytest.skip("SQLite stores NaN as NULL")
    assert bins_in(database, number_lookup("x", [1], Notation(), {}), ["NaN"], "REAL") == [2]
    assert bins_in(database, category_lookup("x", ["2"], Notation()), ["NaN"], "REAL") == [1]


def test_a_point_that_may_part_thousands_has_no_bin(database):
    lookup = number_lookup("x", [100], Notation(), {"whole": True})
    assert bins_in(database, lookup, ["1.060", "1.06", "0.125", "1060"]) == [NULL, 0, 0, 1]
    assert bins_in(database, lookup, ["1.060"], "DECIMAL(9, 3)") == [0]


@pytest.mark.parametrize(
    ("known", "notation"),
    [
        (["0", "007", "1.5", "10", "a b"], Notation([-1])),
        (["True", "False", "Köln", "ệ"], Notation(["?"])),
        (["Yes", "n", "01", "1", "1.50"], Notation([10, 1.5], ",")),
        (["2020-01-31", "2020-01-31 01:30:00", "1"], Notation()),
    ],
)
def test_text_is_never_another_category_than_pythons(database, known, notation):
    pieces = [*known, *"0017.,-+e \xa0\t?yT", "TRUE", "5", " 00:00", ":00", "Z"]
    odd = ["Ko\u0308ln", "\u212aöln", "ê\u0323", "a\u202fb", "fAlse", "nan", "1,5", "10,0"]
    texts = [*known, "new", *odd, *scrambled(pieces)]
    positions = category_positions(notation.blank(pd.Series(texts)), [*known, ""])
    expected = np.where(positions < 0, len(known) + 1, positions)
    found = np.array(bins_in(database, category_lookup("x", known, notation), texts))
    assert np.array(texts)[(found != expected) & (found != NULL)].tolist() == []
    assert NULL not in found[: len(known) + 1]
    assert (found == NULL).mean() < 0.2


@pytest.mark.parametrize(
    ("known", "kind", "expected"),
    [
        (["No", "Yes"], "BOOLEAN", [0, 1]),
        (["0", "1"], "BOOLEAN", [0, 1]),
        (["00", "007"], "INTEGER", [0, 1]),
        (["01", "2.5"], "DECIMAL(9, 4)", [0, 1]),
        (["7", "007", "8"], "INTEGER", [NULL, NULL, 2]),
        (["07", "007", "80"], "REAL", [NULL, NULL, 2]),
        (["2020-01-31", "2021-01-31"], "TIMESTAMP", [0, 1]),
        (["2020-01-31 00:00:00", "2021-01-31 00:00:00"], "DATE", [0, 1]),
    ],
)
def test_categories_that_the_import_has_typed(database, known, kind, expected):
    lookup = category_lookup("x", known, Notation([-9]))
    assert bins_in(database, lookup, known, kind) == expected


NAMES = ['a "b"\n--', "score", "written", "t", "/* \\"]
VALUES = ["x'); --", "back\\", "two\nlines", "/* %s ? $1 :a"]


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=(1500, len(NAMES)))
    X = pd.DataFrame(levels, columns=NAMES).assign(sex=rng.choice(["f", "m"], 1500))
    X[NAMES[0]] = np.take(VALUES, levels[:, 0])
    X["idle"] = 1
    y = levels.sum(axis=1) + rng.normal(size=1500) > 7.5
    return FairScorecard("sex", max_gap=0.3).fit(X, y), X[:60]


@pytest.mark.slow
def test_details_reconcile_point_by_point_and_names_stay_text(database, awkward):
    card, X = awkward
    X = X.replace({VALUES[0]: "unseen"}).assign(k=range(len(X)))
    database.create(X, {"k": "INT"}, name='new "rows"')
    found = database.query(card.to_sql('new "rows"', band='"tier"', details=True) + " ORDER BY k")
    points = card.points(X).add_prefix("points_")
    assert list(found) == [*X, '"tier"', '"tier"_score', *points, "unseen"]
    assert found[list(points)].to_numpy().tolist() == points.to_numpy().tolist()
    assert found['"tier"_score'].tolist() == points.sum(axis=1).tolist()
    assert found['"tier"'].tolist() == card.transform(X)[:, 0].tolist()
    assert found.unseen.tolist() == (X[NAMES[0]] == "unseen").tolist()


@pytest.mark.slow
@pytest.mark.parametrize("column", ["score", "idle"])
def test_a_row_that_python_refuses_has_no_band(database, awkward, column):
    card, X = awkward
    bad = X[:2].assign(k=[0, 1], **{column: ["unknown", "1"]})
    with pytest.raises(ValueError, match=column):
        card.transform(bad)
    database.create(bad, {"k": "INT"})
    found = database.query(card.to_sql("t", details=True) + " ORDER BY k")
    assert found.band.isna().tolist() == found.band_score.isna().tolist() == [True, False]
    assert found.unseen.tolist() == [1, 0]


@pytest.mark.slow
def test_names_that_a_database_would_confuse_are_refused(awkward):
    with pytest.raises(ValueError, match="'sex', which would hide"):
        awkward[0].to_sql("t", band="SEX")
    with pytest.raises(ValueError, match="differ only in case"):
        check_names(["pay", "Pay"], ["Pay"], "band")
