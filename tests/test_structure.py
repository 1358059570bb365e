"The package equals its notebooks, its layers import one way, and its public names stay put."

import ast
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest
from readme import readme

ROOT = Path(__file__).parents[1]
LAYERS = ["datasets", "fairness", "manifold", "estimators", "reports", "experiments", "cli"]
HAND_WRITTEN = ["__init__.py", "_lazy.py"]


def exported(root):
    return {
        path.relative_to(root): path.read_text(encoding="utf-8")
        for path in (root / "mbfpca").rglob("*.py")
        if path.name not in HAND_WRITTEN
    }


def test_the_package_equals_a_fresh_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    for name in ("pyproject.toml", "settings.ini"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    assert exported(tmp_path) == exported(ROOT)


def test_the_readme_equals_its_notebook():
    assert (ROOT / "README.md").read_text(encoding="utf-8") == readme()


def imported_layers(path, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                home = resolve_name(
                    "." * node.level + (node.module or ""), ".".join(path.parent.parts)
                )
                names = [f"{home}.{name}" for name in names]
            yield from (name.split(".")[1] for name in names if name.startswith("mbfpca."))


def test_layers_import_only_from_earlier_ones():
    edges = {
        (Path(path.parts[1]).stem, layer)
        for path, source in exported(ROOT).items()
        for layer in imported_layers(path, source)
    }
    assert ("estimators", "fairness") in edges and ("manifold", "fairness") not in edges
    assert [(a, b) for a, b in edges if LAYERS.index(a) < LAYERS.index(b)] == []


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("", "FPCA MbFPCA MomentFairPCA audit compare datasets fair_scorer load mmd2 tradeoff"),
        (".datasets", "Split load_frame load_split"),
        (".fairness", "fairness_gaps"),
        (".manifold", "LBFGS autodiff repms stack"),
        (".reports", "plot_communalities plot_convergence plot_groups plot_tradeoff"),
        (".cli", "main"),
    ],
)
def test_the_public_names(module, names):
    module = import_module("mbfpca" + module)
    assert sorted(module.__all__) == names.split()
    assert all(getattr(module, name).__doc__ for name in module.__all__)


def test_importing_loads_nothing_optional():
    code = "import sys; from mbfpca import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sklearn" in loaded
    assert not {"cvxpy", "dask", "matplotlib", "nbdev", "fastcore"} & set(loaded)
