"The package equals its notebooks, its layers import one way, and its public names stay put."

import ast
import doctest
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest
from readme import readme

ROOT = Path(__file__).parents[1]
BASICS = ["_checks", "_threads", "_format", "_load", "datasets"]
CORE = [*BASICS, "rows", "fairness", "manifold", "reports", "auditing", "estimators", "experiments"]
LAYERS = [*CORE, "tables", "cli"]
PUBLIC = {
    "": "Certificate FPCA FairEncoder FairEraser FairQuantizer FairScorecard MbFPCA MomentFairPCA "
    "audit certify compare datasets fair_scorer load mmd2 tradeoff",
    ".datasets": "Split load_frame load_split",
    ".experiments": "evaluate",
    ".fairness": "fairness_gaps",
    ".manifold": "LBFGS autodiff repms stack",
    ".reports": "plot_communalities plot_convergence plot_groups plot_tradeoff",
    ".cli": "main",
}


def exported(root):
    return {
        path.relative_to(root): path.read_text(encoding="utf-8")
        for path in (root / "mbfpca").rglob("*.py")
        if path.name != "__init__.py"
    }


def test_the_package_equals_a_fresh_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    assert exported(tmp_path) == exported(ROOT)


def module_of(notebook):
    "The parts of the name of the module that a notebook exports, if any."
    found = re.search(r"default_exp ([\w.]+)", notebook.read_text(encoding="utf-8"))
    return tuple(found[1].split(".")) if found else ()


def test_each_folder_of_notebooks_exports_to_the_folder_of_its_name():
    targets = defaultdict(set)
    for notebook in (ROOT / "nbs").glob("[0-9]*/**/[0-9]*.ipynb"):
        if module := module_of(notebook):
            targets[notebook.parent.relative_to(ROOT / "nbs").as_posix()].add(".".join(module[:-1]))
    core = ("estimators", "fairness", "manifold", "rows", "auditing", "reports")
    tables = ("columns", "models", "reports")
    assert targets == {
        "1_method": {"fairness", "manifold", "estimators"},
        "3_paper": {"experiments"},
        "4_internals": {""},
        **{f"4_internals/{name}": {name} for name in core},
        "5_tables/internals": {"tables"},
        **{f"5_tables/internals/{name}": {f"tables.{name}"} for name in tables},
        "5_tables/internals/cli": {"cli"},
    }


def test_the_readme_equals_its_notebook():
    assert (ROOT / "README.md").read_text(encoding="utf-8") == readme()


def imports():
    "Each module of the package, and the names of ours that it imports, even inside functions."
    found = {}
    for path, source in exported(ROOT).items():
        names = found[".".join(path.with_suffix("").parts)] = set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom):
                home = resolve_name(
                    "." * node.level + (node.module or ""), ".".join(path.parent.parts)
                )
                names |= {
                    f"{home}.{alias.name}" for alias in node.names if home.startswith("mbfpca")
                }
    return found


def test_layers_import_only_from_earlier_ones():
    edges = {
        (module.split(".")[1], name.split(".")[1])
        for module, names in imports().items()
        for name in names
    }
    assert ("estimators", "fairness") in edges and ("manifold", "fairness") not in edges
    assert [(a, b) for a, b in edges if LAYERS.index(a) < LAYERS.index(b)] == []


def test_imports_make_no_circle_and_take_nothing_private():
    found = imports()
    graph = {module: {name.rpartition(".")[0] for name in names} for module, names in found.items()}
    assert set(TopologicalSorter(graph).static_order()) >= set(found)  # raises on a circle
    assert [
        name for names in found.values() for name in names if name.rpartition(".")[2][0] == "_"
    ] == []


TABLE_WORDS = re.compile(r"encoder|scorecard|quantizer|\bflags?\b|command.line", re.IGNORECASE)


def test_the_core_does_not_speak_of_the_table_models():
    "The loader's table of saved names is the one exception."
    found = [
        f"{path}: {line}"
        for path, source in exported(ROOT).items()
        if path.with_suffix("").parts[1] in CORE
        for line in source.splitlines()
        if TABLE_WORDS.search(line) and not (path.name == "_load.py" and '"mbfpca.tables.' in line)
    ]
    assert found == []


@pytest.mark.slow
def test_using_mbfpca_loads_no_table_model(tmp_path):
    code = """
import sys
from mbfpca import MbFPCA, audit, datasets, load
split = datasets.load_split("german")
MbFPCA(2).fit(split.X_train, sensitive_features=split.group_train).save("model.json")
audit(load("model.json").transform(split.X_test), split.group_test).save("audit.html")
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split()
    assert "mbfpca.auditing._audit" in loaded
    assert [name for name in loaded if name.startswith(("mbfpca.tables", "mbfpca.cli"))] == []


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names(module):
    assert sorted(import_module("mbfpca" + module).__all__) == PUBLIC[module].split()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (module, name)
        for module, names in PUBLIC.items()
        for name in names.split()
        if name != "datasets"
    ],
)
def test_the_docstring_has_an_example_that_runs(module, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(import_module("mbfpca" + module), name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed


@pytest.mark.slow
def test_importing_loads_nothing_optional():
    code = "import sys; from mbfpca import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sklearn" in loaded
    assert not {"numba", "cvxpy", "dask", "matplotlib", "nbdev", "fastcore"} & set(loaded)
