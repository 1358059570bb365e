"The program behaves when it is interrupted, confined, or short of memory."

import io
import subprocess
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mbfpca import FairEncoder, MbFPCA, MomentFairPCA, audit
from mbfpca.cli import main


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_ctrl_c_is_a_keyboard_interrupt_in_every_solver():
    code = """
import os, signal, threading, warnings
import numpy as np, scs
from sklearn.neural_network import MLPClassifier
from mbfpca import FPCA, MbFPCA
from mbfpca.auditing._probes import trained
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(20_000, 90))
group = X[:, 0] * X[:, 1] > 0
X[group] *= 2
MbFPCA(tau=1e-9, max_iter=1).fit(X[:300, :5], sensitive_features=group[:300])  # compiles
def soon(work):
    def interrupted(*arguments, **settings):
        threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        return work(*arguments, **settings)
    return interrupted
scs.SCS.solve = soon(scs.SCS.solve)  # SCS forgets a Ctrl-C that comes while it sets up
fits = [soon(MbFPCA(10, tau=1e-9, solver=name).fit) for name in ("lbfgs", "repms", "minibatch")]
jobs = [lambda fit=fit: fit(X, sensitive_features=group) for fit in [*fits, FPCA(mu=1, max_iter=10**6).fit]]
network = MLPClassifier(max_iter=10**4, n_iter_no_change=10**4)
for job in [*jobs, lambda: soon(trained)(network, X, group, np.ones(len(X)))]:
    try:
        job()
    except KeyboardInterrupt:
        print("stopped")
"""
    done = python(code)
    assert done.stdout.count("stopped") == 5, done.stderr


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "Interrupted"), (MemoryError, 2, "Out of memory")],
)
def test_the_command_says_why_it_stopped(cli, people, monkeypatch, error, status, message):
    def fail(*arguments):
        warnings.warn("another library's deprecation", UserWarning, stacklevel=1)
        raise error

    people.to_csv("f.csv", index=False)
    monkeypatch.setattr("mbfpca.FairEncoder.fit", fail)
    found, _, messages = cli("fit f.csv --sensitive sex -o out")
    assert found == status and message in messages and "note" not in messages


def test_a_replaced_file_keeps_its_permissions_and_its_link(data, tmp_path):
    (target := tmp_path / "private.json").touch(0o600)
    (link := tmp_path / "model.json").symlink_to(target)
    MomentFairPCA().fit(data[0], sensitive_features=data[1]).save(link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600 and target.stat().st_size


@pytest.mark.slow
def test_it_fits_where_numba_has_nowhere_to_cache():
    code = """
import numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []
from mbfpca import mmd2
print(round(mmd2([0, 1, 2], [5, 6, 7], 1), 2))
"""
    assert python(code).stdout == "1.26\n"


@pytest.mark.slow
def test_transform_needs_no_compiler_and_help_needs_no_library(tmp_path):
    saved = Path(__file__).with_name("saved") / "v1"
    run = "import sys; sys.modules[sys.argv[1]] = None; from mbfpca.cli import main; sys.exit(main(sys.argv[2:]))"
    assert (
        python(
            run,
            "numba",
            "transform",
            saved / "table.json",
            saved / "rows.csv",
            "-o",
            tmp_path / "z.csv",
        ).returncode
        == 0
    )
    assert python(run, "numpy", "--version").stdout.startswith("mbfpca ")
    assert "--max-gap" in python(run, "numpy", "fit", "--help").stdout


def test_a_narrow_console_and_odd_names(people, one_probe, tmp_path):
    people[["pay", "sex"]].replace({"m": "男"}).to_csv(tmp_path / "z.csv", index=False)
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)) as console:
        assert main(["audit", str(tmp_path / "z.csv"), "--sensitive", "sex"]) == 1
    assert b"\\u7537" in console.buffer.getvalue()


def test_errors_keep_the_users_words(cli, people):
    people.to_csv("f.csv", index=False)
    assert (
        "no column 'n_components pos_label'"
        in cli("fit f.csv -o out --sensitive", "n_components pos_label")[2]
    )


@pytest.mark.slow
def test_arrow_tables_groups_and_labels(one_probe, people):
    X = people[["pay", "hours", "age"]]
    male = 1 * (people.sex == "m")
    hired = 1 * (people.hired == "yes")
    expected = MbFPCA(1, tau=0.01, fairness="eod").fit(X, hired, sensitive_features=male)
    for arrow in (lambda s: s.astype("int64[pyarrow]"), pa.array, lambda s: pa.chunked_array([s])):
        ours = MbFPCA(1, tau=0.01, fairness="eod").fit(
            pa.table(X), arrow(hired), sensitive_features=arrow(male)
        )
        np.testing.assert_array_equal(ours.transform(pa.table(X)), expected.transform(X))
    assert (
        audit(pa.table(X), pa.array(people.sex), y=pa.array(people.hired), permutations=39).leakage
        > 0.9
    )
    table = pa.table(people.drop(columns="hired"))
    assert pd.DataFrame(FairEncoder("sex").fit_transform(table, pa.array(people.hired))).shape == (
        400,
        2,
    )
