"`repms` and `mmd2` serve on their own, with functions of the caller's."

import tracemalloc
from itertools import pairwise

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from scipy.optimize import minimize

from mbfpca import mmd2
from mbfpca.manifold import autodiff, repms, stack

START = np.ones((4, 1)) / 2
SPREADS = np.array([[4.0], [3.0], [2.0], [1.0]])


def variance_cost(unit=1.0, origin=0.0):
    return lambda V: (unit * (origin - np.sum(SPREADS * V**2)), -2 * unit * SPREADS * V)


def linear(a):
    a = np.reshape(a, (-1, 1)).astype(float)
    return lambda V: (np.vdot(a, V), a)


def first_squared(V):
    return V[0, 0] ** 2, 2 * V * np.eye(4, 1)


@pytest.mark.parametrize("seed", range(4))
def test_smoothing_ends_where_slsqp_finds_nothing_better(seed):
    rng = np.random.default_rng(seed)
    normals = rng.normal(size=(5, 4))
    tau = normals @ START[:, 0] + rng.uniform(0.05, 0.3, 5)  # of either sign, and feasible
    found = repms(variance_cost(), [linear(a) for a in normals], tau, START, smoothing=0.1)
    v = found.best.point[:, 0]
    sphere = {"type": "eq", "fun": lambda v: v @ v - 1}
    bounds = {"type": "ineq", "fun": lambda v: tau - normals @ v}
    polished = minimize(
        lambda v: -(v**2) @ SPREADS[:, 0], v, constraints=[sphere, bounds], tol=1e-12
    )
    assert found.converged and (normals @ v <= tau + 1e-7).all()
    assert found.best.values == pytest.approx(normals @ v)
    assert found.best.cost == pytest.approx(polished.fun, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_smoothing_reaches_a_bound_whatever_the_constraints_unit(scale):
    first = linear([scale, 0, 0, 0])
    found = repms(variance_cost(), first, scale * 0.6, START, smoothing=0.1 * scale)
    assert found.converged and found.best.cost == pytest.approx(-3.36, rel=1e-5)


def test_a_bound_that_does_not_bind_costs_nothing():
    found = repms(variance_cost(), linear([0, 1, 0, 0]), 0.9, START, smoothing=0.1)
    assert found.converged and found.best.cost == pytest.approx(-4)


@pytest.mark.parametrize("smoothing", [None, 0.1])
def test_an_infinite_bound_turns_its_constraint_off(smoothing):
    second_squared = autodiff(lambda V: 1e6 * V[1, 0] ** 2)
    both = [first_squared, second_squared]
    found = repms(variance_cost(), both, [1e-6, np.inf], START, smoothing=smoothing)
    assert found.converged and found.best.cost == pytest.approx(-3, rel=1e-5)
    free = repms(variance_cost(), both, np.inf, START, smoothing=smoothing)
    assert free.converged and free.best.cost == pytest.approx(-4)


def test_single_precision_and_a_constant_constraint_pass_the_check_of_gradients():
    def single(V):
        return [np.float32(each) for each in variance_cost()(V)]

    found = repms(single, autodiff(lambda V: anp.sum(V**2)), 2, START)
    assert found.converged and found.best.cost == pytest.approx(-4, rel=1e-5)


def test_an_impossible_bound_does_not_converge():
    found = repms(variance_cost(), linear([0, 1, 0, 0]), -2, START, smoothing=0.1, max_iter=35)
    assert not found.converged and found.best.values == pytest.approx([-1])


@pytest.mark.parametrize("smoothing", [None, 0.1])
@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 0), (1, 2.5)])
def test_the_answer_does_not_depend_on_the_costs_unit(smoothing, unit, origin):
    plain = repms(variance_cost(), first_squared, 0.01, START, smoothing=smoothing)
    found = repms(variance_cost(unit, origin), first_squared, 0.01, START, smoothing=smoothing)
    assert found.converged and found.best.point == pytest.approx(plain.best.point, abs=1e-3)
    assert found.best.cost / unit - origin == pytest.approx(plain.best.cost, rel=1e-5)


def test_a_start_where_the_gradient_vanishes_still_gives_the_unit():
    def distance(V):
        return 1e-10 * np.sum((V - START) ** 2), 2e-10 * (V - START)

    found = repms(distance, linear([1, 0, 0, 0]), 0, START, smoothing=0.1)
    assert found.best.point[:, 0] == pytest.approx(np.array([0, 1, 1, 1]) / 3**0.5, abs=1e-4)


def test_constraints_may_be_one_a_list_or_stacked():
    forms = [first_squared, [first_squared], stack(first_squared), autodiff(lambda V: V[0, 0] ** 2)]
    costs = [repms(variance_cost(), form, 1e-6, START).best.cost for form in forms]
    assert costs == pytest.approx([-3] * 4)


def test_smoothing_evaluates_a_constraint_once_at_each_step():
    points = []

    def counted(V):
        points.append(V.tobytes())
        return first_squared(V)

    repms(variance_cost(), counted, 0.01, START, smoothing=0.1, max_iter=3)
    assert len(points) > 5 and all(a != b for a, b in pairwise(points))


def late_nan(V):
    return (1.0 if V[0, 0] < 0.6 else np.nan), 0 * V


def times(factor, function):
    "Return `function` with its gradient, and not its value, multiplied by `factor`."
    return lambda V: (function(V)[0], factor * function(V)[1])


def wrong_later(V):
    return times(1 if V[0, 0] > 0.3 else 1.5, variance_cost())(V)


def steep(V):
    return 0.0, np.full_like(V, np.inf)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"constraints": linear([0, -1, 0, 0])}, "Constraint 0 is negative.*smoothing"),
        ({"constraints": [first_squared, linear([0, 0, 0, 1])]}, "Constraint 1 is negative"),
        ({"tau": 0}, "tau > 0.*smoothing"),
        ({"tau": np.nan, "smoothing": 0.1}, "NaN"),
        ({"tau": -np.inf, "smoothing": 0.1}, "minus infinity"),
        ({"objective": times(-1, variance_cost())}, "gradient of the cost does not match"),
        ({"objective": times(0, variance_cost())}, "gradient of the cost does not match"),
        ({"objective": wrong_later}, "gradient of the cost does not match"),
        ({"constraints": times(0.5, first_squared)}, "gradient of a constraint does not match"),
        ({"tau": [1, 2, 3]}, "each of the 1 constraints"),
        ({"smoothing": 0}, "smoothing"),
        ({"objective": steep}, r"gradient of the cost \(steep\) is not finite"),
        ({"objective": autodiff(lambda V: np.nan * V[0, 0])}, "value of the cost is not finite"),
        ({"constraints": [first_squared, steep]}, r"gradient of constraint 1 \(steep\)"),
        ({"constraints": late_nan, "tau": 2}, r"value of constraint 0 \(late_nan\)"),
        ({"constraints": lambda V, rho: ([np.nan], V)}, "constraints is not finite"),
        ({"constraints": lambda V: V[0, 0] ** 2}, "autodiff"),
        ({"objective": lambda V: (0.0, V[:, 0])}, r"shape \(4, 1\)"),
        ({"constraints": []}, "at least one"),
    ],
)
def test_repms_names_what_is_wrong(changes, cause):
    good = {"objective": variance_cost(), "constraints": first_squared, "tau": 0.01, "start": START}
    with pytest.raises(ValueError, match=cause):
        repms(**good | changes)


def plain_mmd2(A, B, sigmas, unbiased):
    def mean_kernel(P, Q, skip_own):
        differences = anp.reshape(P, (len(P), 1, -1)) - anp.reshape(Q, (len(Q), -1))
        squared = anp.sum(differences**2, axis=2)
        kernel = sum(anp.exp(-squared / (2 * s**2)) for s in sigmas) / len(sigmas)
        counted = 1 - skip_own * np.eye(len(P), len(Q))
        return anp.sum(counted * kernel) / counted.sum()

    return mean_kernel(A, A, unbiased) + mean_kernel(B, B, unbiased) - 2 * mean_kernel(A, B, False)


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize(
    ("width", "sigmas"), [((), [0.8]), ((3,), [2, 0.5, 0.125]), ((2,), [1, 3])]
)
@pytest.mark.parametrize("traced", [(0,), (1,), (0, 1)])
def test_autograd_finds_the_gradient_of_the_plain_formula(unbiased, width, sigmas, traced):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(17, *width))
    B = rng.normal(1, 2, size=(130, *width))
    ours = autograd.grad(lambda A, B: anp.exp(3 * mmd2(A, B, sigmas, unbiased=unbiased)), traced)
    theirs = autograd.grad(lambda A, B: anp.exp(3 * plain_mmd2(A, B, sigmas, unbiased)), traced)
    for found, expected in zip(ours(A, B), theirs(A, B), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


def test_the_bandwidth_is_a_constant():
    A = np.array([0.0, 1.0])
    B = np.array([3.0])
    gradient = autograd.grad(mmd2)
    assert gradient(A, B, "median") == pytest.approx(gradient(A, B, np.sqrt(2)))
    with pytest.raises(ValueError, match="bandwidth is a constant"):
        autograd.grad(mmd2, 2)(A, B, 1.0)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("second", [0, 1])
def test_a_second_derivative_is_refused(first, second):
    def shifted(a, b):
        return mmd2(np.arange(3) + a, np.arange(2) + b, 1.0) + a * b

    with pytest.raises(NotImplementedError, match="first derivatives"):
        autograd.grad(autograd.grad(shifted, first), second)(0.5, 0.1)


def test_the_gradient_takes_memory_linear_in_the_rows():
    A, B = np.random.default_rng(0).normal(size=(2, 4000, 2))
    gradient = autograd.grad(mmd2, (0, 1))
    gradient(A[:5], B[:5], 1.0)  # loads the compiled loops
    tracemalloc.start()
    gradient(A, B, 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * A.nbytes  # the pairs between the samples alone would take 2,000 times
