import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cestgm_bayes as cg
from cestgm_bayes.process import CAR
from tests.process.truth import chain

NOTE = np.array([[2, 0, 0.5], [0, 3, 0.3], [0.5, 0.3, 1]])  # the CAR note's numerical example


@st.composite
def stable_vars(draw):
    series, lags = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    coefficients = rng.normal(size=(lags, series, series))
    companion = np.vstack([np.hstack(list(coefficients)), np.eye((lags - 1) * series, lags * series)])
    shrink = draw(st.floats(0.2, 0.99)) / np.abs(np.linalg.eigvals(companion)).max()
    root = rng.normal(size=(series, series + 3))
    return (
        coefficients * shrink ** np.arange(1, lags + 1)[:, None, None],
        root @ root.T,
        rng.normal(size=series),
    )


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(stable_vars())
def test_a_var_comes_back_and_keeps_its_spectrum(var):
    process = cg.Process.from_var(*var)
    for found, expected in zip(process.to_var(), var, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    coefficients, noise, _ = var
    lags = np.arange(1, len(coefficients) + 1)
    response = np.linalg.inv(np.eye(len(noise)) - np.tensordot(np.exp(-0.7j * lags), coefficients, 1))
    density = response @ noise @ response.conj().T
    np.testing.assert_allclose(
        process.inverse_spectral_density(0.7)[0] @ density, np.eye(len(noise)), atol=1e-7
    )
    if len(noise) == 2:  # with nothing else to condition on, it is the ordinary coherence
        coherence = abs(density[0, 1]) ** 2 / (density[0, 0] * density[1, 1]).real
        assert process.partial_coherence(0.7)[0, 0, 1] == pytest.approx(coherence)


def test_units_do_not_matter():
    units = np.array([1e-6, 1e6])
    a, noise = np.array([[0.5, 0.2], [-0.3, 0.8]]), np.array([[1, 0.4], [0.4, 1]])
    var = cg.Process.from_var(units[:, None] * a / units, noise * np.outer(units, units), units).to_var()
    np.testing.assert_allclose(var.coefficients[0], units[:, None] * a / units)
    np.testing.assert_allclose(var.mean, units)


def test_unconnected_series_with_different_lags():
    coefficients = np.array([np.diag([0.5, 0.2, 0]), np.diag([0, 0.4, 0])])
    process = cg.Process.from_var(coefficients, np.diag([1, 2, 3]), names=["a", "b", "c"])
    assert not process.graph().edges
    np.testing.assert_allclose(process.to_var().coefficients, coefficients, atol=1e-12)
    assert process.simulate(4, random_seed=0).shape == (4, 3)


def test_the_factorisation_is_the_causal_one():
    var = chain("gaussian", (0, 5), 2).to_var()  # the conditionals of x_t = 2 x_{t-1} + e_t
    assert (var.coefficients.item(), var.noise.item()) == pytest.approx((0.5, 0.25))


def test_the_car_note():
    car = CAR.from_precision(NOTE)
    assert car.kind == "proper"
    np.testing.assert_allclose(car.variances, [0.5, 1 / 3, 1])
    np.testing.assert_allclose(car.weights, [[0, 0, -0.25], [0, 0, -0.1], [-0.5, -0.3, 0]])
    np.testing.assert_allclose(CAR.from_weights(car.weights, car.variances).precision, NOTE)
    printed = [
        [0.5739645, 0.0295858, -0.2958580],
        [0.0295858, 0.3451677, -0.1183432],
        [-0.2958580, -0.1183432, 1.1834320],
    ]
    np.testing.assert_allclose(car.covariance(), printed, atol=1e-7)
    process = cg.Process.from_car(car)
    np.testing.assert_allclose(process.to_var().noise, printed, atol=1e-7)
    assert process.separates("x1", "x2", given="x3")


def test_the_intrinsic_car_is_named():
    neighbours = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    degree = neighbours.sum(axis=1)
    car = CAR.from_weights(neighbours / degree[:, None], 1 / degree)
    assert car.kind == "intrinsic"
    assert cg.Process.from_car(car).check().exists == "no"
    with pytest.raises(cg.InputError, match="intrinsic"):
        car.covariance()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cg.Process.from_var(1.0, 1.0), "not stable"),
        (lambda: cg.Process.from_var(np.zeros((3, 3)), np.eye(2)), "2 × 2"),
        (lambda: cg.Process.from_var(np.zeros((2, 2)), np.ones((2, 2))), "positive definite"),
        (lambda: cg.Process.from_var(np.zeros((2, 2)), np.eye(2), names=["a", "a"]), "distinct"),
        (lambda: cg.Process.from_var(0.5, 1, mean=[1, 2]), "mean must be"),
        (lambda: chain("poisson", 1).to_var(), "Gaussian-type"),
        (lambda: chain("gaussian", (0, 1), 0.7).to_var(), "does not exist"),
        (lambda: CAR.from_weights([[0, 0.5], [0.1, 0]], 1), "symmetric"),
        (lambda: CAR.from_weights([[0, 2], [2, 0]], 1), "less than 0.5"),
    ],
)
def test_bad_forms(call, message):
    with pytest.raises(cg.InputError, match=message):
        call()
