"Runs a notebook's cells in a process of their own, without the seconds that a new kernel takes."

import gc
import io
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

import numba
import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure
from matplotlib_inline.config import InlineBackend
from seeds import all_draws_seeded
from traitlets.config import Config

# Imported once, before the forks. mbfpca is not among them, so each notebook imports it afresh.
PRELOADED = [
    "jinja2",
    "matplotlib.pyplot",
    "narwhals",
    "pandas.io.formats.html",
    "pandas.plotting._matplotlib",
    "pymanopt",
    "pytest",
    "scipy.stats",
    "sklearn.cluster",
    "sklearn.compose",
    "sklearn.ensemble",
    "sklearn.pipeline",
]
# Every figure is drawn, but once and coarsely, since nobody looks at it.
DRAWING = {"bbox_inches": None, "dpi": 30}


class Shell(InteractiveShell):
    def enable_gui(self, gui=None):
        "Inline figures need no event loop."


def _warm_up():
    "Do once what every notebook would repeat. It starts no thread, since a fork has none."
    for name in PRELOADED:
        import_module(name)
    numba.njit(lambda x: np.exp(x[0]))(np.ones(1))  # numba sets itself up at its first call
    figure = Figure()
    figure.add_subplot(title="$x^2$")
    figure.savefig(io.BytesIO(), **DRAWING)
    gc.freeze()  # or each fork's collector would visit, and so copy, all of this


def _run(path):
    os.chdir(path.parent)
    os.environ["IN_TEST"] = "1"  # as nbdev-test does
    os.environ.pop("MBFPCA_SPLITS", None)
    if path.parent.name == "1_method":
        sys.modules["cvxpy"] = None  # a plain install lacks it, and FPCA imports it only to fit
    multiprocessing.set_start_method(None, force=True)  # the default again, as in a kernel
    shell = Shell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
    InlineBackend.instance().print_figure_kwargs = DRAWING
    shell.enable_matplotlib("inline")
    shown = []
    for cell in json.loads(path.read_bytes())["cells"]:
        with redirect_stdout(io.StringIO()) as output, all_draws_seeded():
            if cell["cell_type"] == "code":
                result = shell.run_cell("".join(cell["source"]), store_history=True)
                assert result.success, output.getvalue()
        shown.append(bool(output.getvalue()))
    return shown


def _run_in_a_fork(path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_run, path).result()


@contextmanager
def notebook_runner():
    "A function that runs a notebook at its small size, and says which of its cells show anything."
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _warm_up) as warm:
        yield lambda path: warm.submit(_run_in_a_fork, path).result()
