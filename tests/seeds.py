"An unseeded draw makes a check pass on one run and fail on the next, so it fails on every run."

from contextlib import contextmanager

import numpy as np


def _global_state():
    _, key, position, *_ = np.random.get_state()  # noqa: NPY002
    return key.tobytes(), position


@contextmanager
def all_draws_seeded():
    "Fails if NumPy's global generator is used, as scikit-learn and pandas do when given no seed."
    before = _global_state()
    yield
    assert _global_state() == before, "Something drew at random. Give it a random_state."
