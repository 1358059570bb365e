"Threads follow the usual controls, change no result, and stop on Ctrl-C."

import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mbfpca import MbFPCA, audit, mmd2
from mbfpca._checks import keep_warning_filters
from mbfpca._threads import run_shards, serial_blas, thread_count


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
@pytest.mark.slow
def test_environment_variables_limit_the_threads(variable):
    code = "from mbfpca._threads import thread_count; print(thread_count())"
    environment = os.environ | {"OMP_NUM_THREADS": "2", variable: "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1\n"


@pytest.mark.slow
def test_joblib_workers_do_not_oversubscribe(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(n_jobs=2)(joblib.delayed(thread_count)() for _ in range(2))
    assert sum(counts) <= max(2, joblib.cpu_count())


def test_threads_change_no_bit_of_mmd2():
    A, B = np.random.default_rng(0).normal(size=(2, 2000, 3))
    with threadpool_limits(1):
        alone = mmd2(A, B)
    with threadpool_limits(2):
        assert mmd2(A, B) == alone


@pytest.mark.slow
def test_fits_in_threads_agree_and_restore_the_limits(data):
    X, group = data
    with threadpool_limits(2):
        before = threadpool_info()
        fits = joblib.Parallel(n_jobs=3, prefer="threads")(
            joblib.delayed(MbFPCA().fit)(X, sensitive_features=group) for _ in range(6)
        )
        assert threadpool_info()[: len(before)] == before
    for model in fits:
        np.testing.assert_allclose(model.components_, fits[0].components_, atol=1e-3)


def test_another_thread_can_limit_blas_after_a_fit(data):
    def blas_threads_within(limit):
        with threadpool_limits(limit, "blas"):
            return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    expected = [blas_threads_within(limit) for limit in (1, 2)]
    MbFPCA(tau=1e-2).fit(data[0], sensitive_features=data[1])
    with ThreadPoolExecutor(1) as pool:
        assert list(pool.map(blas_threads_within, (1, 2))) == expected


def test_overlapping_blocks_restore_the_blas_limit():
    with threadpool_limits(2):
        before = threadpool_info()
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert threadpool_info() == before


def test_overlapping_blocks_restore_the_warning_filters():
    "The first to enter is the first to leave, which defeats `warnings.catch_warnings`."
    before = list(warnings.filters)
    first, second = keep_warning_filters(), keep_warning_filters()
    first.__enter__()
    warnings.resetwarnings()
    second.__enter__()
    first.__exit__(None, None, None)
    warnings.simplefilter("ignore")
    second.__exit__(None, None, None)
    assert warnings.filters == before


@pytest.mark.slow
def test_fits_and_audits_in_threads_leave_the_warning_filters_alone(data):
    X, group = data
    jobs = [
        lambda: MbFPCA().fit(X, sensitive_features=group),
        lambda: audit(X[:150], group[:150], permutations=39),
    ]
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: job(), 2 * jobs))
    assert warnings.filters == before


def test_ctrl_c_abandons_the_remaining_shards():
    started, interrupted = [], threading.Event()

    def work(shard):
        started.append(shard)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        interrupted.wait()

    caller = threading.current_thread()
    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        run_shards(work, 1000)
    interrupted.set()
    assert len(started) <= 2


@pytest.mark.slow
def test_ctrl_c_ends_a_long_fit_and_leaves_it_unfitted():
    code = """
import signal
import numpy as np
from mbfpca import MbFPCA
signal.signal(signal.SIGINT, signal.default_int_handler)
X, model = np.random.default_rng(0).normal(size=(9_000, 9)), MbFPCA(8, tau=1e-9, solver="repms", verbose=True)
try:
    model.fit(X, sensitive_features=X[:, 0] * X[:, 1] > 0)
except KeyboardInterrupt:
    print(hasattr(model, "components_"))
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stderr.read(5)  # the progress bar has started
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == b"False\n"
