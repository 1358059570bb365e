from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dask
import matplotlib
import numpy as np
import pandas as pd
import pytest
from seeds import all_draws_seeded

from mbfpca import FPCA, MbFPCA, MomentFairPCA
from mbfpca.auditing._probes import standard_probes
from mbfpca.cli import main

matplotlib.use("agg")

METHODS = {
    "default": MbFPCA,
    "paper": partial(MbFPCA, tau=2e-3),
    "fpca": FPCA,
    "moments": MomentFairPCA,
}


@pytest.fixture(autouse=True)
def no_unseeded_draw():
    with all_draws_seeded():
        yield


@pytest.fixture
def global_seed():
    "For draws that take no seed: those of scikit-learn's checks, and those that must differ each time."
    before = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    # When one of Dask's tasks raises, the others go on drawing. Leaving the pool waits for them.
    with ThreadPoolExecutor() as pool, dask.config.set(pool=pool):
        yield
    np.random.set_state(before)  # noqa: NPY002


@pytest.fixture(params=METHODS)
def method(request):
    "Each estimator's constructor in turn."
    return METHODS[request.param]


@pytest.fixture(scope="session")
def shared(pytestconfig):
    folder = pytestconfig.rootpath.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not part of the repository")
    return folder


@pytest.fixture
def data():
    "400 rows whose groups differ in the mean of one column and the spread of another."
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=400)
    X = rng.normal(size=(400, 6)) * [1.5, 1.9, 1.8, 1.6, 1, 0.7]
    X[:, 0] += 3 * group
    X[:, 1] *= 0.6 + 0.8 * group
    return X, group


@pytest.fixture
def people(data):
    "The same rows as a table that a user might have."
    X, group = data
    frame = pd.DataFrame(X.round(2), columns=["pay", "hours", "age", "debt", "rent", "kids"])
    return frame.assign(
        city=np.resize(["Köln", "Bonn", "Ulm"], 400),
        sex=np.where(group, "m", "f"),
        hired=np.where(X[:, 2] + group > 0.5, "yes", "no"),
    )


@pytest.fixture
def one_probe(monkeypatch):
    "For tests of reading. The audit's other probes would take most of the time, and are tested elsewhere."
    monkeypatch.setattr(
        "mbfpca.auditing._probes.standard_probes",
        lambda *sizes: {"linear": standard_probes(*sizes)["linear"]},
    )


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    "Runs the command line in an empty folder, and returns its status, output and messages."
    monkeypatch.chdir(tmp_path)

    def run(command, *more: str | Path):
        return main([*command.split(), *map(str, more)]), *capsys.readouterr()

    return run
