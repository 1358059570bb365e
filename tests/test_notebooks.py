"Every notebook runs, and is committed executed and clean."

import json
import re
from pathlib import Path

import nbformat
import pytest
from cells import notebook_runner
from huggingface_hub import hf_hub_download
from run_notebooks import execute

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = sorted([*NBS.glob("*.ipynb"), *NBS.glob("[0-9]*/**/[0-9]*.ipynb")])
GUIDES = sorted([*NBS.glob("2_guides/*.ipynb"), *NBS.glob("5_tables/*.ipynb")])
# Even at their small size, these are long experiments or run many audits.
LONG = [
    "2_guides/0[2-79]_*",
    "5_tables/04_*",
    "3_paper/0[2-8]_*",
    "1_method/09_checking.ipynb",
    "auditing/06_audit.ipynb",
    "auditing/08_compare.ipynb",
    "3_paper/10_tradeoff.ipynb",
]
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def as_case(path):
    is_long = any(path.match(pattern) for pattern in LONG)
    return pytest.param(path, id=path.stem, marks=[pytest.mark.slow] if is_long else [])


def shows_output(cells):
    "Whether each cell shows anything but warnings, which depend on the size of the run."
    return [any(out.get("name") != "stderr" for out in cell.get("outputs", [])) for cell in cells]


@pytest.fixture(scope="module")
def cells_with_output():
    with notebook_runner() as run:
        yield run


@pytest.mark.parametrize("path", [as_case(path) for path in NOTEBOOKS])
def test_it_runs_and_its_outputs_are_committed(path, cells_with_output):
    if path.stem.endswith("embeddings"):
        try:
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        except OSError as error:
            pytest.skip(f"needs a model from Hugging Face: {error}")
    assert cells_with_output(path) == shows_output(json.loads(path.read_bytes())["cells"])


def test_a_real_kernel_shows_the_same():
    path = NBS / "4_internals" / "01_checks.ipynb"
    assert shows_output(execute(path).cells) == shows_output(json.loads(path.read_bytes())["cells"])


@pytest.mark.slow
def test_a_guide_keeps_each_warning_once_and_nothing_else_of_stderr(tmp_path):
    code = (
        "import sys, warnings\nprint('50%', file=sys.stderr)" + "\nwarnings.warn('It leaks.')" * 2
    )
    notebook = nbformat.read(GUIDES[0], as_version=4)
    notebook.cells = [nbformat.v4.new_code_cell(code)]
    path = tmp_path / "2_guides" / "guide.ipynb"
    path.parent.mkdir()
    nbformat.write(notebook, path)
    assert [out.text for out in execute(path).cells[0].outputs] == ["UserWarning: It leaks.\n"]


@each_notebook
def test_it_is_clean_and_its_links_lead_somewhere(path):
    text = path.read_text(encoding="utf-8")
    assert len(text) < 400_000
    assert not re.search(r'"execution_count": \d|site-packages|"output_type": "error"', text)
    links = re.findall(r"\]\(([^)#:]+\.ipynb)", text)
    assert [link for link in links if not (path.parent / link).exists()] == []


@each_notebook
def test_its_first_cell_is_a_title_and_a_summary_alone(path):
    "The site drops whatever else is in that cell."
    title, *rest = json.loads(path.read_bytes())["cells"][0]["source"]
    assert title.startswith("# ")
    assert [line for line in rest if line.strip() and not line.startswith(">")] == []


@pytest.mark.parametrize("path", GUIDES, ids=lambda path: path.stem)
def test_a_guide_exports_nothing_and_uses_public_names_alone(path):
    cells = json.loads(path.read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert "#| export" not in code
    assert not re.search(r"mbfpca[\w.]*\._[a-z]", code)
