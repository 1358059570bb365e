"The method's lessons need only a plain install, and each ends with exercises."

import ast
import json
import re
import sys
from configparser import ConfigParser
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LESSONS = sorted(ROOT.glob("nbs/1_method/*.ipynb"))
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def code_cells(path):
    cells = json.loads(path.read_bytes())["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


@pytest.fixture(scope="module")
def installed():
    "The modules that `pip install .` is sure to bring."
    parser = ConfigParser()
    parser.read(ROOT / "settings.ini", encoding="utf-8")
    required = {re.match(r"[\w-]+", each)[0] for each in parser["DEFAULT"]["requirements"].split()}
    modules = {name for name, owners in packages_distributions().items() if required & set(owners)}
    return modules | sys.stdlib_module_names | {"mbfpca"}


@each_lesson
def test_it_imports_only_what_a_plain_install_has(path, installed):
    imported = set()
    for cell in code_cells(path):
        for node in ast.walk(ast.parse("".join(cell["source"]))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert imported
    assert {name.partition(".")[0] for name in imported} - installed == set()


@each_lesson
def test_it_has_solutions_that_assert_and_show_nothing(path):
    solutions = [cell for cell in code_cells(path) if '"Solution"' in "".join(cell["source"])]
    assert len(solutions) >= 2
    for cell in solutions:
        assert "assert" in "".join(cell["source"])
        assert cell["outputs"] == []
