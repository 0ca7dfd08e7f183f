import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cestgm_bayes as cg
from cestgm_bayes.process import shrink_factor, smallest_eigenvalue
from tests.process.truth import chain

OWN, EDGE = ("x", "x", 1), ("x", "y", 1)
NORMAL = ("gaussian", (0, 1))


def joined(first, second, value):
    return cg.Process({"x": first[0], "y": second[0]}, {"x": first[1], "y": second[1]}, {EDGE: value})


@pytest.mark.parametrize(
    ("process", "exists", "condition", "coefficient", "hilbert_schmidt"),
    [
        (chain("bernoulli", 9, -40), "yes", "bounded", None, "yes"),
        (chain("gaussian", (0, 1), 0.4999), "yes", "spectrum", None, "yes"),
        (chain("gaussian", (0, 1), 0.5), "no", "spectrum", OWN, "no"),
        (chain("gaussian", (0, 1), 0.1, -0.6), "no", "spectrum", ("x", "x", 2), "no"),
        (chain("gaussian", (0, 0)), "no", "precision", "x", "no"),
        (cg.Process.from_var([[0, 0.7], [0, 0]], np.eye(2)), "yes", "spectrum", None, "no"),
        (cg.Process.from_var([[0, 0.5], [0, 0]], np.eye(2)), "yes", "spectrum", None, "yes"),
        (chain("count", (0, 1), 0.6), "no", "spectrum", OWN, "no"),
        (chain("count", (0, 1), -5), "yes", "spectrum", None, "yes"),
        (chain("count", (0, 1), -1, 0.9), "unknown", "spectrum", OWN, "no"),
        (joined(NORMAL, ("count", (0, 1)), -1.5), "no", "spectrum", EDGE, "no"),
        (chain("poisson", 1, -0.1), "yes", "signs", None, "yes"),
        (chain("poisson", 1, 0.1), "no", "signs", OWN, "no"),
        (chain("exponential", 1, 0.1), "no", "signs", OWN, "no"),
        (chain("exponential", 0, -1), "no", "rate or shape", "x", "no"),
        (chain("gamma", (1, -1)), "no", "rate or shape", "x", "no"),
        (chain("beta", (0, 0), [[0, -1], [0.1, 0]]), "no", "signs", OWN, "no"),
        (chain("beta", (-1.2, 0), [[-1, -1], [-1, -1]]), "unknown", "rate or shape", "x", "unknown"),
        (joined(("poisson", 0), NORMAL, -0.01), "no", "signs", EDGE, "no"),
        (joined(("poisson", 0), NORMAL, 0), "yes", "spectrum, signs", None, "yes"),
        (joined(("poisson", 0), ("exponential", 1), 1), "yes", "signs", None, "yes"),
        (joined(("poisson", 0), ("count", (0, 1)), 0.1), "no", "signs", EDGE, "no"),
        (joined(("poisson", 0), ("bernoulli", 0), 3), "yes", "signs", None, "yes"),
        (joined(("binomial(4)", 0), ("exponential", 1), -0.1), "yes", "signs", None, "yes"),
        (joined(("binomial(4)", 0), ("exponential", 1), -0.2), "yes", "signs", None, "no"),
        (joined(("binomial(4)", 0), ("exponential", 1), -0.25), "no", "rate or shape", EDGE, "no"),
        # Only one level holds at a time, so the two coefficients do not add up.
        (joined(("gamma", (1, 0)), ("categorical", (0, 0)), [-0.9, -0.9]), "yes", "signs", None, "no"),
    ],
)
def test_verdicts(process, exists, condition, coefficient, hilbert_schmidt):
    result = process.check()
    assert (result.exists, result.condition, result.coefficient) == (exists, condition, coefficient)
    assert result.hilbert_schmidt == hilbert_schmidt
    assert bool(result) == (exists == "yes")
    assert result.reason in str(result)


def by_dense_scan(precision, coupling, points):
    phases = np.exp(1j * np.outer(np.linspace(0, np.pi, points), np.arange(1, len(coupling))))
    lagged = np.tensordot(phases, coupling[1:], 1)
    matrices = np.diag(precision) - coupling[0] - lagged - lagged.conj().transpose(0, 2, 1)
    return np.linalg.eigvalsh(matrices / np.sqrt(np.outer(precision, precision))).min()


def random_coupling(series, lags, density, seed):
    rng = np.random.default_rng(seed)
    coupling = rng.normal(0, 0.4, (lags + 1, series, series)) * (
        rng.random((lags + 1, series, series)) < density
    )
    coupling[0] = np.triu(coupling[0], 1) + np.triu(coupling[0], 1).T
    return rng.uniform(0.5, 3, series), coupling


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(1, 6), st.integers(0, 4), st.floats(0, 1), st.integers(0, 2**16))
def test_smallest_eigenvalue_and_shrinking(series, lags, density, seed):
    precision, coupling = random_coupling(series, lags, density, seed)
    found, scanned = smallest_eigenvalue(precision, coupling), by_dense_scan(precision, coupling, 2001)
    assert scanned - 1e-4 < found < scanned + 1e-10
    shrunk = coupling * shrink_factor(precision, coupling, margin=0.01)
    assert smallest_eigenvalue(precision, shrunk) == pytest.approx(max(found, 0.01), abs=1e-9)


def test_large_components_agree_with_a_dense_scan():
    precision, coupling = random_coupling(80, 1, 0.05, seed=1)
    assert smallest_eigenvalue(precision, coupling) == pytest.approx(
        by_dense_scan(precision, coupling, 201), abs=1e-4
    )


def test_a_persistent_ar1_is_left_alone():
    precision, coupling = np.array([1.9025]), np.array([[[0.0]], [[0.95]]])
    assert smallest_eigenvalue(precision, coupling) == pytest.approx(0.05**2 / 1.9025)
    assert shrink_factor(precision, coupling) == 1
