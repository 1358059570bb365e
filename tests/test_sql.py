"SQL gives Python's band, or NULL, or an error, in three databases and whatever their types."

import re
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from databases import DuckDB, PostgreSQL, SQLite, in_duckdb, in_postgresql, in_sqlite
from drawn import SEEDS, draw_table

from mbfpca import FairScorecard
from mbfpca.tables.columns._reader import ColumnProblems, read_numbers
from mbfpca.tables.columns._values import Notation, category_positions
from mbfpca.tables.models._sql import category_lookup, check_names, number_lookup

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ENGINES = [in_sqlite, in_duckdb, pytest.param(in_postgresql, marks=pytest.mark.slow)]
NULL = -999


@pytest.fixture(scope="module", params=ENGINES)
def database(request):
    with request.param() as opened:
        yield opened


def bins_in(database, lookup, values, kind="TEXT"):
    database.create(pd.DataFrame({"x": values, "k": range(len(values))}), {"x": kind, "k": "INT"})
    found = database.query(f"SELECT {lookup.select(range(99))} AS bin FROM t ORDER BY k")
    return [NULL if pd.isna(k) else k for k in found.bin]


def scrambled(pieces, n=1500):
    "Draw texts of up to five pieces, most of which mean nothing."
    rng = np.random.default_rng(0)
    return sorted({"".join(rng.choice(pieces, rng.integers(1, 6))) for _ in range(n)})


def is_refused(card, row):
    try:
        card.transform(row)
    except ColumnProblems:
        return True
    return False


@cache
def drawn_case(seed):
    "Fit a card, and score rows of which most have one cell blank, new, recased or on a cut."
    drawn = draw_table(seed)
    empty = "average" if seed % 3 == 2 else "error"
    card = FairScorecard("group", max_gap=0.3, empty=empty, **drawn.settings).fit(drawn.X, drawn.y)
    X = drawn.X.drop(columns="group")
    for name, column in card.reader_.transform(X).items():
        if name in card.encoder_.cuts_ and X[name].dtype.kind == "O":
            X[name] = column  # numbers as text are the user's to cast

    changes = []
    for name, column in X.items():
        values = [None]
        if column.dtype.kind in "if" and name in card.encoder_.cuts_:
            cuts = np.array(card.encoder_.cuts_[name])
            is_single = column.dtype == "float32"
            values += [] if is_single else [*cuts, *np.nextafter(cuts, -np.inf)]
        elif pd.api.types.infer_dtype(column) == "string":
            values += ["new", " ", *column.dropna().str.swapcase().unique()]
        changes += [(name, value) for value in values]
    X = X[: len(changes) + 10].astype(dict.fromkeys(X.select_dtypes("int"), float))
    X = X.astype(dict.fromkeys(X.select_dtypes("bool"), "boolean"))
    for k, (name, value) in enumerate(changes):
        X.loc[k, name] = value
    scored = X.drop([k for k in range(len(changes)) if is_refused(card, X[k : k + 1])])
    expected = np.full((len(X), 2), NULL)
    expected[scored.index] = np.c_[card.points(scored).sum(axis=1), card.transform(scored)]
    return card, X.assign(k=range(len(X))), expected.tolist()


@pytest.mark.parametrize(
    "seed", [seed if seed == 1 else pytest.param(seed, marks=pytest.mark.slow) for seed in SEEDS]
)
def test_each_row_has_pythons_score_and_band_or_null_where_python_refuses(database, seed, tmp_path):
    card, X, expected = drawn_case(seed)
    assert len({band for _, band in expected}) > 1
    assert ([NULL, NULL] in expected) == (card.empty == "error")
    query = f"SELECT score, band FROM ({card.to_sql('t', details=True)}) AS q ORDER BY k"
    database.load(X)
    assert database.query(query).fillna(NULL).to_numpy().tolist() == expected

    X.to_csv(tmp_path / "t.csv", index=False)
    if isinstance(database, DuckDB):
        database.load_csv(tmp_path / "t.csv")
    else:
        database.load(pd.read_csv(tmp_path / "t.csv", keep_default_na=False, na_values=""))
    assert database.query(query).fillna(NULL).to_numpy().tolist() == expected


@pytest.mark.parametrize("any_case", [True, False])
@pytest.mark.parametrize(
    ("known", "notation"),
    [
        (["0", "007", "1.5", "10", "a b", "-0.5"], Notation([-1])),
        (["True", "False", "Köln", "ệ", "Österreich", "Izmir", "İt", "kg"], Notation(["?"])),
        (["Yes", "n", "01", "1", "1.50", "True"], Notation([10, 1.5], ",")),
        (["2020-01-31", "2020-01-31 01:30:00", "1"], Notation()),
        (["IT", "it", "na", "a%_", "Омск", "Y"], Notation(["NA", "none", -1000], ",", ".")),
    ],
)
def test_text_is_never_another_category_than_pythons(database, known, notation, any_case):
    cases = [str.lower, str.upper, str.title, str.swapcase]
    plain = [*known, "new", "Zürich", "99", *(case(name) for name in known for case in cases)]
    plain = [text for text in plain if "\u0307" not in text]  # `lower` takes the dot off an İ
    pieces = [*known, *"0017.,-+e \xa0\t\r?yT", "TRUE", "5", " 00:00", ":00", "Z"]
    odd = ["Ko\u0308ln", "\u212aG", "ê\u0323", "a\u202fb", "İzmir", "i\u0307t", "yEs", "nA", "NONE"]
    texts = [*plain, *odd, "nan", "1,5", "10,0", "-1.000", "-.5", *scrambled(pieces)]
    positions = category_positions(notation.blank(pd.Series(texts)), [*known, ""], any_case)
    expected = np.where(positions < 0, len(known) + 1, positions)
    lookup = category_lookup("x", known, notation, any_case)
    collations = ["", 'COLLATE "en-x-icu"'] if isinstance(database, PostgreSQL) else [""]
    for collation in collations:
        found = np.array(bins_in(database, lookup, texts, f"TEXT {collation}"))
        assert np.array(texts)[(found != expected) & (found != NULL)].tolist() == []
        assert NULL not in found[: len(plain)]
        assert (found == NULL).mean() < 0.25


@pytest.mark.parametrize(
    ("notation", "is_whole"),
    [(Notation(["?", -1], "."), False), (Notation([], ",", "."), False), (Notation(), True)],
)
def test_a_number_stored_as_text_is_never_misread(database, notation, is_whole):
    cuts = [-20, 0, 1, 1.25, 25, 1250, 1e5]
    lookup = number_lookup("x", cuts, notation, is_whole)
    if not isinstance(database, SQLite):
        with pytest.raises((duckdb.BinderException, psycopg.ProgrammingError)):
            bins_in(database, lookup, ["1.250"])
        return
    pieces = ["1", "25", "0", ".250", ",250", *".,-+−e()?$ \xa0"]
    texts = ["9", "100", "", "nan", "inf", "1e999", "0x1", "1_0", "٣", *scrambled(pieces, 400)]
    found = bins_in(database, lookup, texts)
    assert found[:3] == [4, 5, 8]
    for text, k in zip(texts, found, strict=True):
        if k != NULL:
            problems = []
            (number,) = read_numbers(pd.Series([text]), notation, "", problems)
            assert not problems, text
            assert k == (8 if np.isnan(number) else np.searchsorted(cuts, number, "right")), text


@pytest.mark.parametrize("kind", ["DOUBLE PRECISION", "DECIMAL(9, 3)", "DECIMAL(38, 18)"])
def test_a_typed_number_keeps_its_side_of_a_cut_and_ignores_the_marks(database, kind):
    lookup = number_lookup("x", [0.7, 2.35, 100], Notation([-9.9], ",", "."), False)
    values = ["0.699", "0.7", "1.250", "2.35", "-9.9", None]
    assert bins_in(database, lookup, values, kind) == [0, 1, 1, 2, 4, 4]


def test_nan_is_empty_and_infinity_has_no_bin(database):
    lookup = number_lookup("x", [1], Notation(), False)
    values = ["Infinity", "-Infinity", "NaN"]
    nan = NULL if isinstance(database, SQLite) else 2  # SQLite keeps it as text
    assert bins_in(database, lookup, values, "DOUBLE PRECISION") == [NULL, NULL, nan]


def test_single_precision_is_never_put_across_a_cut(database):
    rng = np.random.default_rng(0)
    cuts = sorted({float(f"{rng.lognormal(0, 6):.{k % 9 + 1}g}") for k in range(90)})
    singles = np.float32(cuts)
    expected = np.searchsorted(cuts, singles.astype(str).astype(float), "right")
    lookup = number_lookup("x", cuts, Notation(), False)
    for kind in ("REAL", "DOUBLE PRECISION"):
        found = np.array(bins_in(database, lookup, singles.tolist(), kind))
        assert ((found == expected) | (found == NULL)).all()
        assert (found == expected).mean() > 0.4


@pytest.mark.parametrize(
    ("known", "kind", "expected"),
    [
        (["No", "Yes"], "BOOLEAN", [0, 1]),
        (["0", "1"], "BOOLEAN", [0, 1]),
        (["00", "007"], "INTEGER", [0, 1]),
        (["01", "2.5"], "DECIMAL(9, 1)", [0, 1]),
        (["7", "007", "8"], "INTEGER", [NULL, NULL, 2]),
        (["07", "007", "80"], "REAL", [NULL, NULL, 2]),
        (["2020-01-31", "2021-01-31"], "TIMESTAMP", [0, 1]),
        (["2020-01-31 00:00:00", "2021-01-31 00:00:00"], "DATE", [0, 1]),
        (["0", "1", "2", "3+"], "counts", [0, 1, 2, 3]),
    ],
)
def test_categories_that_the_import_has_typed(database, known, kind, expected):
    if kind == "counts" and not isinstance(database, SQLite):
        database.connection.execute(f"CREATE TYPE counts AS ENUM {tuple(known)}")
    lookup = category_lookup("x", known, Notation([-9]), any_case=True)
    assert bins_in(database, lookup, known, kind) == expected


NAMES = ['a "b"\n--', "score", "cell", "t", "/* \\"]
VALUES = ["x'); --", "back\\", "two\nlines", "/* %s ? $1 :a"]


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=(1500, len(NAMES)))
    X = pd.DataFrame(levels, columns=NAMES).assign(sex=rng.choice(["f", "m"], 1500))
    X[NAMES[0]] = np.take(VALUES, levels[:, 0])
    X["idle"] = rng.integers(2, size=1500)
    y = levels.sum(axis=1) + rng.normal(size=1500) > 7.5
    return FairScorecard("sex", max_gap=0.3, empty="average").fit(X, y), X[:60]


def test_details_reconcile_point_by_point_and_names_stay_text(database, awkward):
    card, X = awkward
    X = X.drop(columns="idle").replace({VALUES[0]: "unseen"}).assign(k=range(len(X)))
    database.create(X, dict.fromkeys([*NAMES[1:], "k"], "INT"), name='new "rows"')
    found = database.query(card.to_sql('new "rows"', band='"tier"', details=True) + " ORDER BY k")
    points = card.points(X).add_prefix("points_")
    assert list(found) == [*X, '"tier"', '"tier"_score', *points, "unseen"]
    assert found[list(points)].to_numpy().tolist() == points.to_numpy().tolist()
    assert found['"tier"_score'].tolist() == points.sum(axis=1).tolist()
    assert found['"tier"'].tolist() == card.transform(X)[:, 0].tolist()
    assert found.unseen.tolist() == (X[NAMES[0]] == "unseen").tolist()


def test_the_query_has_the_checksum_and_one_case_for_each_column_with_points(awkward, tmp_path):
    card = awkward[0]
    query = card.to_sql("t")
    card.save(tmp_path / "model.json")
    checksum = re.search(r"^-- Checksum of the saved model: (\w+)$", query, re.MULTILINE)[1]
    assert f'"{checksum}"' in (tmp_path / "model.json").read_text("utf-8")
    assert query.count("CASE") == len(NAMES) + 1  # the last cuts the score
    assert "idle" not in query
    assert query.count("\n") < 30 + len(card.points_)


def test_names_that_a_database_would_confuse_are_refused(awkward):
    with pytest.raises(ValueError, match="'sex', which would hide"):
        awkward[0].to_sql("t", band="SEX")
    with pytest.raises(ValueError, match="differ only in case"):
        check_names(["pay", "Pay"], ["Pay"], "band")
