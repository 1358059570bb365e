"Checks against the splits and loadings that the paper's authors published."

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mbfpca import FPCA, MbFPCA, datasets, mmd2
from mbfpca.experiments import evaluate
from mbfpca.experiments._evaluate import paper_predictions, score_predictions, score_projection
from mbfpca.experiments._protocol import paper_methods, paper_splits

LOADINGS = dict(
    zip(paper_methods(2), [None, "fpca_0.1", "fpca_0", "mbf_1e-3", "mbf_1e-6"], strict=True)
)


def from_table_1(name):
    "The function of this name in the notebook of Table 1, so that its own figures are checked."
    notebook = Path(__file__).parents[1] / "nbs" / "3_paper" / "04_table1.ipynb"
    sources = ["".join(cell["source"]) for cell in json.loads(notebook.read_bytes())["cells"]]
    (source,) = [source for source in sources if source.startswith(f"def {name}(")]
    namespace = {"np": np, "pd": pd, "paper_methods": paper_methods}
    exec(source, namespace)
    return namespace[name]


def authors_splits(shared, name):
    with np.load(shared / "paper" / f"{name}.npz") as file:
        arrays = {field.name: file[field.name] for field in fields(datasets.Split)}
    return [
        datasets.Split(**{key: as_pandas(values[k]) for key, values in arrays.items()})
        for k in range(len(arrays["X_train"]))
    ]


def as_pandas(values):
    return pd.DataFrame(values) if values.ndim == 2 else pd.Series(values)


def authors(shared, name, d, key):
    "Pairs of a split and the authors' loadings for it."
    with np.load(shared / "paper" / f"{name}.npz") as file:
        loadings = file.get(f"V_d{d}_{key}", [])
    return list(zip(authors_splits(shared, name), loadings, strict=False))


def table_1_scores(split, V):
    "The table's classifier learns from the test rows, so none is trained on the others."
    predicted = paper_predictions(split.X_test.to_numpy() @ V, split.y_test)
    projection = score_projection(V, split.X_train, split.X_test, split.group_test)
    return projection | score_predictions(predicted, split.y_test, split.group_test)


def kept(X, V):
    return 100 * (X.to_numpy() @ V).var(axis=0).sum() / X.var(ddof=0).sum()


def test_splits_are_read_from_a_clone_of_the_authors_repository(shared, tmp_path, monkeypatch):
    split = authors_splits(shared, "compas")[0]
    folder = tmp_path / "datasets" / "COMPAS"
    folder.mkdir(parents=True)
    for part in ("train", "test"):
        columns = [getattr(split, f"{name}_{part}") for name in ("X", "y", "group")]
        np.savetxt(folder / f"{part}_0.csv", np.column_stack(columns), delimiter=",")
    monkeypatch.setenv("MBFPCA_SPLITS", str(tmp_path))
    (read,) = paper_splits("compas", 1)
    for name, expected in vars(split).items():
        np.testing.assert_allclose(getattr(read, name), expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize("name", ["compas", "german", "adult"])
def test_our_scoring_returns_table_1(shared, name, d):
    X, group, y, splits = from_table_1("stacked")(authors_splits(shared, name))
    pca = {"PCA": paper_methods(d)["PCA"]}
    found = {"PCA": evaluate(pca, X, group, y, splits=splits, audited_splits=0)}
    for method, key in LOADINGS.items():
        pairs = authors(shared, name, d, key)
        if pairs:
            found[method] = pd.DataFrame(table_1_scores(split, V) for split, V in pairs)
    allowed = pd.Series({"%Var": 0.1, "%Acc": 0.1, "MMD²": 0.002, "ΔDP": 0.01})
    for method, table in found.items():
        expected = from_table_1("published")().loc[[(name, d, method)]].iloc[0].dropna()
        ours = table[expected.index].mean()
        assert ((ours - expected).abs() <= allowed[expected.index]).all(), (method, ours, expected)
    assert len(found) >= 4


@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize("delta", [0.1, 0])
def test_fpca_finds_the_authors_subspace_on_compas(shared, d, delta):
    for split, theirs in authors(shared, "compas", d, f"fpca_{delta}")[:3]:
        ours = (
            FPCA(d, delta=delta)
            .fit(split.X_train, sensitive_features=split.group_train)
            .components_
        )
        # A direction in which the rows do not vary is arbitrary in theirs, and zero in ours.
        varying = ours[ours.any(axis=1)]
        assert ((varying @ theirs) ** 2).sum() / len(varying) >= 0.99
        spreads = np.linalg.svdvals((split.X_train - split.X_train.mean()) @ theirs)
        assert (spreads[len(varying) :] < 1e-3 * spreads[0]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "d", "delta"), [("german", 2, 0.1), ("german", 10, 0), ("adult", 2, 0.1)]
)
def test_fpca_keeps_the_authors_variance(shared, name, d, delta):
    "The eigenvalues of P tie where it is cut, so one split's subspace is not unique."
    ratios = []
    for split, theirs in authors(shared, name, d, f"fpca_{delta}")[:2]:
        ours = FPCA(d, delta=delta).fit(split.X_train, sensitive_features=split.group_train)
        ratios.append(kept(split.X_test, ours.components_.T) / kept(split.X_test, theirs))
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "d"), [("compas", 2), ("german", 2), ("german", 10), ("adult", 2)]
)
def test_mbfpca_keeps_at_least_the_authors_variance(shared, name, d):
    gains = []
    for split, theirs in authors(shared, name, d, "mbf_1e-3"):
        X, group = split.X_train, split.group_train
        model = MbFPCA(d, tau=1e-3).fit(X, sensitive_features=group)
        if mmd2(X[group == 0] @ theirs, X[group == 1] @ theirs, model.bandwidth_) <= 1e-3:
            assert model.feasible_
            gains.append(kept(X, model.components_.T) - kept(X, theirs))
    assert np.mean(gains) >= 0
