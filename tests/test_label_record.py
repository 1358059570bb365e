"The label is settled by the fit, and means the same afterwards."

import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import roc_auc_score

from mbfpca import (
    FairEncoder,
    FairQuantizer,
    FairScorecard,
    MbFPCA,
    MomentFairPCA,
    audit,
    compare,
    load,
)
from mbfpca.fairness._attributes import Protection, read_attributes
from mbfpca.rows._container import Rows, split
from mbfpca.tables.columns._label import no_answer_codes
from mbfpca.tables.columns._reader import ColumnReader
from mbfpca.tables.columns._roles import Roles, read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 1000
rng = np.random.default_rng(3)
X = pd.DataFrame(
    {
        "sex": rng.choice(["f", "m"], N),
        "skill": rng.normal(size=N),
        "town": rng.choice(["a", "b", "c"], N),
    }
)
GOOD = rng.random(N) < expit(2 * X.skill.to_numpy())
AMOUNT = 50 + 10 * X.skill.to_numpy() + rng.normal(0, 8, N)
THREE = np.where(GOOD, 0, rng.integers(1, 3, N))


def card(y, table=X, **settings):
    return FairScorecard("sex", max_gap=0.3, **settings).fit(table, y)


def settled(y, reader=None, **settings):
    roles = Roles(["sex"], [], [], Protection(), **settings)
    return read_table(X, y, None, roles, reader or ColumnReader())


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    "A card for one of three classes, saved and loaded, with its label."
    y = pd.Series(np.array([" won", "lost", "void"])[THREE], name="bid")
    path = tmp_path_factory.mktemp("label") / "card.json"
    card(y, pos_label="won", fairness="eod").save(path)
    return load(path), y


def test_one_class_is_told_from_the_rest(graded):
    model, y = graded
    assert model.label_.classes == [" won", "lost", "void"]
    assert model.classes_.tolist() == ["not won", " won"]
    assert roc_auc_score(GOOD, model.predict_proba(X)[:, 1]) > 0.7
    assert model.score(X, y) == np.mean((model.predict(X) == " won") == GOOD)
    assert "bid: the positive value is won" in model.report_page().html


@pytest.mark.parametrize("method", ["check", "score"])
def test_a_class_that_the_fit_never_saw_is_named(graded, method):
    model, y = graded
    with pytest.raises(ValueError, match=r"never saw.*'Won'"):
        getattr(model, method)(X, y.replace(" won", "Won"))


def test_a_check_does_not_pass_without_a_class_that_it_compares(graded):
    model, y = graded
    assert model.check(X, y).decide() == "pass"
    assert model.check(X[~GOOD], y[~GOOD]).certificate.decide() == "inconclusive"
    assert model.check(X[GOOD], y[GOOD]).certificate.decide() == "inconclusive"


@pytest.mark.parametrize(
    "values",
    [
        [1, 3, 4],
        [1.5, 3.25, 4.0],
        ["01", "02", "10"],
        ["$1", "$2", "$10"],
        [True, False, False],
        ["true", "false", "false"],
        [" b", "a ", "a "],
        np.float32([0.1, 0.2, 0.2]),
        pd.Categorical([7, 2, 5]),
        pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]).date,
    ],
)
def test_a_label_means_the_same_after_a_csv_file(values):
    y = pd.Series(values, name="y").take(THREE).reset_index(drop=True)
    rows, _, record = settled(y, pos_label=y[GOOD].iloc[0])
    assert np.array_equal(rows.y.codes == rows.y.values.index(record.positive), GOOD)
    for dtype in (None, str):
        again = pd.read_csv(StringIO(y.to_csv(index=False)), dtype=dtype).y
        assert np.array_equal(record.read(again, ColumnReader(), "error").codes, rows.y.codes)


def test_a_rare_class_is_not_named_and_is_still_read(one_probe, tmp_path):
    y = pd.Series(np.where(GOOD, "won", "lost"), name="bid")
    y[:2] = "ask Ms Meier"
    model = card(y, pos_label="won", fairness="eod")
    model.save(tmp_path / "card.json")
    model.save_report(tmp_path / "card.html")
    assert not any("Meier" in path.read_text("utf-8") for path in tmp_path.iterdir())

    record = load(tmp_path / "card.json").label_
    with pytest.warns(UserWarning, match="In 2 rows.*rare class"):
        assert np.array_equal(record.read(y, ColumnReader(), "error").codes, y == "won")
    long = pd.concat([y[2:]] * 3, ignore_index=True)
    partly_renamed = long.mask(long.index < 5, "gained")
    for changed in (y.replace("won", "gained"), y.mask(y.index == 5, "WON"), partly_renamed):
        with pytest.raises(ValueError, match="never saw"):
            record.read(changed, ColumnReader(), "error")


def test_a_few_whole_numbers_are_classes_and_a_scorecard_asks():
    with pytest.raises(ValueError, match="3 classes") as error:
        card(THREE + 1)
    assert re.findall(r"`(\w+)[=`]", str(error.value)) == ["pos_label", "label_kind"]
    assert card(THREE + 1, pos_label=1).classes_.tolist() == ["not 1", 1]


def test_a_model_of_a_quantity_is_no_classifier():
    unfitted = FairScorecard("sex", label_kind="quantity")
    assert is_regressor(unfitted) and not hasattr(unfitted, "predict_proba")
    model = card(AMOUNT)
    assert not is_classifier(model)
    assert model.score(X, [f"${amount}" for amount in AMOUNT]) == pytest.approx(
        model.score(X, AMOUNT)
    )
    for settings in ({"pos_label": 1}, {"fairness": "eod"}):
        with pytest.raises(ValueError, match="is a quantity"):
            card(THREE, label_kind="quantity", **settings)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "is_quantity"), [(4, False), (30, True)])
def test_one_rule_tells_classes_from_a_quantity(one_probe, count, is_quantity):
    y = pd.qcut(AMOUNT, count, labels=False)
    Z = np.column_stack([X.skill, AMOUNT])[:300]
    found = audit(Z, X.sex[:300], y=y[:300], permutations=39)
    assert ("r2" in found.downstream) == is_quantity
    assert ("r2" in compare([MomentFairPCA(1)], Z, X.sex[:300], y=y[:300])) == is_quantity
    assert settled(y)[2].is_quantity == is_quantity


@pytest.mark.parametrize(
    ("y", "code", "kind"),
    [
        (AMOUNT, -999, "auto"),
        (AMOUNT, 9999999, "quantity"),
        (AMOUNT, 2**31 - 1, "auto"),
        (1000 * AMOUNT.clip(1), -99, "auto"),
        (THREE, 99, "quantity"),
        (1 * GOOD, 9, "auto"),
    ],
)
def test_a_code_for_no_answer_is_refused_until_it_is_named(y, code, kind):
    coded = np.where(np.arange(N) == 5, code, y)
    with pytest.raises(ValueError, match=f"no answer: {code}"):
        settled(coded, label_kind=kind)
    rows, _, _ = settled(coded, ColumnReader([str(code)]), label_kind=kind, unlabelled="ignore")
    assert np.flatnonzero(rows.y.codes < 0).tolist() == [5]


def test_a_quantizer_refuses_a_code_and_a_projection_takes_any_number():
    y = np.where(np.arange(N) == 5, -999, AMOUNT)
    Z = np.c_[X.skill, AMOUNT]
    with pytest.raises(ValueError, match="-999"):
        FairQuantizer(2, label_weight=0.5).fit(Z, y, sensitive_features=X.sex)
    model = MbFPCA(1, tau=1.0, label_weight=0.5).fit(Z, y, sensitive_features=X.sex)
    assert np.isfinite(model.transform(Z)).all()


def test_real_values_are_no_codes():
    for values in ([-1, 0, 1], range(1, 10), range(-9, 100), [0, 50, 99], [0, 9]):
        assert no_answer_codes(list(values)) == []


def test_a_column_is_the_label_by_its_content_and_not_by_its_name():
    assert "skill" in settled(pd.Series(GOOD, name="skill"))[0].X
    assert "skill" not in settled((X.skill > 0).rename("good"))[0].X
    assert "town" not in settled(X.town.rename("place"), pos_label="a")[0].X


def test_a_card_with_no_points_says_why():
    table = X[["sex"]].assign(noise=np.random.default_rng(0).normal(size=N), copy=GOOD)
    with pytest.raises(
        ValueError, match=r"'noise': does not predict.*'copy': left out \(the label"
    ):
        card(GOOD, table)


@pytest.mark.slow
def test_an_old_encoder_says_that_it_cannot_check_the_label():
    folder = Path(__file__).parent / "saved/v3"
    rows = pd.read_csv(folder / "rows.csv")
    y = np.arange(len(rows)) % 2 == 0
    encoder = load(folder / "encoder.json")
    assert isinstance(encoder, FairEncoder) and encoder.label_ is None
    assert "cannot check that this label" in str(encoder.check(rows, y))
    with pytest.raises(ValueError, match="never saw"):
        load(folder / "scorecard.json").check(rows, np.where(y, "good", "bad"))


def test_a_person_alone_in_a_combination_is_set_aside_as_often_as_others():
    first = np.r_[np.zeros(199, int), 1]
    columns = np.c_[first, np.arange(200) % 2]
    rows = Rows(first, read_attributes(columns, 200, Protection(intersect=False)))
    seeds = np.random.default_rng(0).spawn(300)
    chance = np.mean([split(rows, 0.5, seed)[-1] for seed in seeds])
    assert 0.4 < chance < 0.6
