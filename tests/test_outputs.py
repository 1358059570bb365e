"What a command writes is whole, is what its name says, and harms nothing else."

import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mbfpca import MomentFairPCA
from mbfpca.cli._files import Dialect, read_whole


@pytest.fixture
def table(cli, data, monkeypatch):
    "Saved as t.csv, beside m.json, a model of a matrix. It is read in several chunks."
    X, group = data
    MomentFairPCA().fit(X, sensitive_features=group).save("m.json")
    frame = pd.DataFrame(X[:40], columns=list("abcdef"))
    frame.insert(2, "case", [f"{k:03}" for k in range(40)])
    frame.to_csv("t.csv", index=False)
    monkeypatch.setattr("mbfpca.cli._files.CHUNK_VALUES", 100)
    return frame


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("t.csv", "new/../t.csv"),
        ("t.csv", "soft.csv"),
        ("soft.csv", "t.csv"),
        ("t.csv", "hard.csv"),
        ("t.csv", "model.csv"),
        ("parts", "parts/0.parquet"),
        ("parts", "parts/new/2.parquet"),
        ("parts", "door/0.parquet"),
        ("parts", "outside.parquet"),
    ],
)
def test_no_path_changes_an_input(cli, table, source, output):
    Path("parts").mkdir()
    table.to_parquet("parts/0.parquet")
    table.to_parquet("outside.parquet")
    os.symlink("../outside.parquet", "parts/1.parquet")
    os.symlink("parts", "door")
    os.symlink("t.csv", "soft.csv")
    os.symlink("m.json", "model.csv")
    os.link("t.csv", "hard.csv")
    before = files()
    status, _, messages = cli(f"transform m.json {source} --key case --force -o {output}")
    assert status == 2 and "would change the input" in messages and files() == before


def test_a_detour_does_not_replace_a_result_unasked(cli, table):
    Path("z.csv").write_text("mine")
    assert "--force" in cli("transform m.json t.csv --key case -o new/../z.csv")[2]


@pytest.mark.parametrize(
    "name",
    ["z.csv", "z.TSV", "z.csv.gz", "z.tsv.bz2", "z.csv.xz", "z.csv.zip", "z.csv.zst", "z.parquet"],
)
def test_an_output_has_the_format_of_its_name_and_carries_its_key(cli, table, data, name):
    assert cli(f"transform m.json t.csv --key case -o {name}")[0] == 0
    found = read_whole(Path(name), Dialect(separator="tab" if "tsv" in name.lower() else ","))
    expected = MomentFairPCA().fit(data[0], sensitive_features=data[1]).transform(data[0][:40])
    assert found.pop("case").tolist() == table.case.tolist()
    np.testing.assert_allclose(found.astype(float), expected)


@pytest.mark.parametrize(
    "command",
    [
        "transform m.json t.csv --key case -o z.xlsx",
        "transform m.json t.csv --key case -o z.parquet.gz",
        "transform m.json t.csv --key case -o z",
        "audit t.csv --sensitive a --report r.pdf",
        "fit t.csv --sensitive a -o z.csv",
    ],
)
def test_a_name_that_would_mislead_is_refused(cli, table, command):
    before = files()
    status, _, messages = cli(command)
    assert status == 2 and command.split()[-1] in messages and files() == before


@pytest.mark.parametrize(
    ("command", "left"), [("fit", "bands.sql"), ("scorecard", "representation.csv")]
)
def test_a_folder_never_mixes_two_models(cli, table, command, left):
    Path("out").mkdir()
    Path("out", left).write_text("earlier")
    before = files()
    status, _, messages = cli(f"{command} t.csv --sensitive a --label b --force -o out")
    assert status == 2 and left in messages and files() == before


def test_text_stays_in_its_cell_and_is_never_a_formula(cli, table):
    texts = ["x\r=1", "=1", "@a", "-1e-05", 'a"\n+b', "a;=1", None, "-a"] * 5
    table.drop(columns="case").assign(**{"=key": texts}).to_parquet("t.parquet")
    status, _, messages = cli("transform m.json t.parquet --key =key -o z.csv")
    assert status == 0 and "apostrophe" in messages
    with open("z.csv", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=key"] + ["x\r=1", "'=1", "'@a", "-1e-05", 'a"\n+b', "a;=1", "", "'-a"] * 5

    cli("transform m.json t.parquet --key =key -o z.parquet")
    assert pd.read_parquet("z.parquet")["=key"].dropna().tolist() == list(filter(None, texts))
