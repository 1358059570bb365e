"Saved models come back whole. `tests/saved` holds files of every format version; never rewrite them."

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from mbfpca import MbFPCA, MomentFairPCA, load
from mbfpca._format import VERSION

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("name", ["mbfpca", "fpca", "moments", "table"])
def test_files_of_every_version_open_whole(version, name):
    path = SAVED / f"v{version}" / f"{name}.json"
    loaded, rows = load(path), pd.read_csv(path.with_name("rows.csv"))
    assert isinstance(loaded, Pipeline) == (name == "table")
    model, rows = (
        (loaded[-1], rows) if name == "table" else (loaded, rows[loaded.feature_names_in_])
    )
    expected = np.loadtxt(path.with_suffix(".csv"), delimiter=",", ndmin=2)
    np.testing.assert_allclose(loaded.transform(rows), expected, rtol=1e-12)
    document = json.loads(path.read_bytes())
    if document.get("pipeline"):  # the whole FairEncoder is there, with its projection nested
        assert loaded.audit_.leakage > 0 and loaded.columns_.used.any()
        document = document["fitted"]["projection_"]
    for key, value in (document["settings"] | document["fitted"]).items():
        np.testing.assert_equal(getattr(model, key), value)
    assert not isinstance(model, MbFPCA) or model.dropped_features_ is not None


def test_a_saved_encoder_opens_whole():
    loaded, rows = load(SAVED / "v2/encoder.json"), pd.read_csv(SAVED / "v2/rows.csv")
    np.testing.assert_allclose(
        loaded.transform(rows), np.loadtxt(SAVED / "v2/encoder.csv", delimiter=","), rtol=1e-12
    )
    assert loaded.certified_gap_ == loaded.audit_.certified_gap < 0.5 and loaded.columns_.used.any()
    assert loaded.audit_.verdict.startswith(loaded.audit_.decide().capitalize())


@pytest.mark.parametrize("kind", ["array", "float32", "frame"])
def test_a_round_trip_changes_nothing(method, data, tmp_path, kind):
    X, group = data
    model = method(3)
    if kind == "frame":
        X = pd.DataFrame(X, columns=["größe", "<b>", "=1+1", "a b", "1", ""])
        model.set_output(transform="pandas")
    X = X.astype(np.float32 if kind == "float32" else float)
    model.fit(X, sensitive_features=group).save(tmp_path / "model.json")
    loaded = load(str(tmp_path / "model.json"))
    np.testing.assert_equal(vars(loaded), vars(model))
    assert type(loaded) is type(model) and type(loaded.transform(X)) is type(model.transform(X))
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X), strict=True)


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_the_output_does_not_depend_on_the_layout_of_the_loadings(matrix):
    X = np.random.default_rng(0).normal(1, size=(50, 37))
    model = MomentFairPCA(3).fit(X, sensitive_features=np.arange(50) % 2)
    outputs = []
    for order in "CF":
        model.components_ = np.asarray(model.components_, order=order)
        outputs.append(model.transform(matrix(X)))
    np.testing.assert_array_equal(*outputs)


def test_the_file_does_not_grow_with_the_rows(data, tmp_path):
    for copies in (1, 50):
        X, group = (np.concatenate([part] * copies) for part in data)
        MomentFairPCA().fit(X, sensitive_features=group).save(tmp_path / f"{copies}.json")
    assert (tmp_path / "50.json").stat().st_size < 1.05 * (tmp_path / "1.json").stat().st_size


def test_a_failed_write_leaves_the_old_file(data, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        MomentFairPCA().fit(data[0], sensitive_features=data[1]).save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        MbFPCA().save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: b"", "not valid JSON"),
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: b"\x80\x04\x95", "not valid JSON"),
        (lambda text: b"[1, 2]", "not a saved mbfpca model"),
        (lambda text: text.replace(b"mean_", b"mode_"), "checksum"),
        (lambda text: text.replace(b"0.", b"1.", 1), "checksum"),
        (lambda text: text.replace(b'"version": 1', b'"version": 99'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    (path := tmp_path / "model.json").write_bytes(damage((SAVED / "v1/mbfpca.json").read_bytes()))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_reformatted_file_still_opens(tmp_path):
    text = json.dumps(json.loads((SAVED / "v1/mbfpca.json").read_bytes()), indent=4, sort_keys=True)
    (path := tmp_path / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_equal(vars(load(path)), vars(load(SAVED / "v1/mbfpca.json")))


@pytest.mark.parametrize("name", ["encoder", "scorecard"])
def test_a_table_model_of_version_3(name, tmp_path):
    loaded, rows = load(SAVED / f"v3/{name}.json"), pd.read_csv(SAVED / "v3/rows.csv")
    expected = np.loadtxt(SAVED / f"v3/{name}.csv", delimiter=",", ndmin=2)
    np.testing.assert_allclose(loaded.transform(rows), expected, rtol=1e-12)
    loaded.save_report(tmp_path / "report.html")
    assert str(loaded.certificate_.max_gap) in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )
