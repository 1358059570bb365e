"A file as people really save it gives the clean file's result, or the flag that fixes it."

import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mbfpca import load

FIT = "fit --sensitive sex --label hired --label-weight 0 --tau 0.05 --force -o out"


@pytest.fixture
def table(people):
    return people[:120].assign(debt=people.debt.mask(people.index == 7))


@pytest.fixture
def result(cli, one_probe, monkeypatch):
    "The representation of a file. Its report would take most of the time, and is tested elsewhere."
    monkeypatch.setattr("mbfpca.reports._page.Page.html", "")

    def run(name, flags=""):
        status, _, messages = cli(f"{FIT} {flags}", name)
        assert status != 2, messages
        return Path("out/representation.csv").read_text()

    return run


def saved(table, edit=lambda text: text, encoding="utf-8", **options):
    Path("file.csv").write_bytes(edit(table.to_csv(index=False, **options)).encode(encoding))
    return "file.csv"


@pytest.fixture(scope="module")
def fitted_once():
    return {}


@pytest.fixture
def clean(fitted_once, result, table):
    "The representation of the table as pandas saves it."
    if not fitted_once:
        fitted_once["clean"] = result(saved(table))
        shutil.rmtree("out")
    return fitted_once["clean"]


@pytest.mark.slow
def test_harmless_differences(result, table, clean):
    for options in [
        {"sep": ";", "quoting": csv.QUOTE_ALL},
        {"sep": "\t", "lineterminator": "\r\n", "encoding": "utf-8-sig"},
        {"edit": lambda text: text.replace("\n", "\n\n", 3).replace(",", " , ")},
        {"edit": lambda text: text + ",,,,,,,,\n" * 3},
    ]:
        assert result(saved(table, **options)) == clean, options
    table.to_parquet("file.parquet")
    assert result("file.parquet") == clean


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"sep": ";", "decimal": ","}, "--decimal ,"),
        ({"encoding": "cp1252"}, "--encoding cp1252"),
        ({"encoding": "utf-16", "sep": "\t"}, "--encoding utf-16"),
        ({"edit": lambda text: "Staff list\n" + text}, "--skip-rows 1"),
        ({"edit": lambda text: "Staff list,,,,,,,,\n" + text}, "--skip-rows 1"),
        ({"na_rep": "N/A"}, "--missing N/A"),
        ({"na_rep": "unknown"}, "--missing unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_refused_with_the_flag_that_fixes_it(cli, result, table, clean, options, flags):
    status, _, messages = cli(FIT, saved(table, **options))
    assert status == 2 and flags.split()[0] in messages and not Path("out").exists()
    assert result("file.csv", flags) == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(id=[f"P{k}" for k in t.index]), "--drop id"),
        (
            lambda t: t.assign(pay=np.where(t.pay > 0, "$", "€") + t.pay.abs().astype(str)),
            "column 'pay'",
        ),
        (lambda t: t.assign(pay=(1000 * t.pay).map("{:,.1f}".format)), "--thousands"),
        (lambda t: t.assign(sex=t.sex.mask(t.index == 3)), "row 5, column 'sex'"),
        (lambda t: t.assign(sex=t.sex.mask(t.index == 3, "F")), "only in case"),
        (lambda t: t.rename(columns={"rent": "pay"}), "more than one column named 'pay'"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_ambiguous_columns_are_refused(cli, table, change, message):
    status, _, messages = cli(FIT, saved(change(table)))
    assert status == 2 and message in messages


@pytest.mark.slow
def test_an_empty_cell_is_the_training_mean_and_is_reported(cli, one_probe, table):
    assert "'debt': 1 of 120" in cli(FIT, saved(table))[2]
    model = load("out/model.json")
    mean = model.encoder_.mean_[list(model.encoder_.get_feature_names_out()).index("debt")]
    expected = model.transform(table.fillna({"debt": mean}))
    np.testing.assert_allclose(pd.read_csv("out/representation.csv"), expected, atol=1e-12)
