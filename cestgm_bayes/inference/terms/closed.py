"""Site-wise terms with a closed form: binomial, Poisson, exponential, gamma and beta.

The base measures of the binomial and the Poisson hold no parameter, and are left out.
"""

import math

import numpy as np

from cestgm_bayes.compiled.jit import inner
from cestgm_bayes.families import Law
from cestgm_bayes.inference.terms.records import Point


@inner
def _log_gamma(x: float) -> tuple[float, float]:
    """log Γ(x) and its derivative: step up to 8, then Stirling's series."""
    product, slope = 1.0, 0.0
    while x < 8.0:
        product, slope = product * x, slope * x + product
        x += 1.0
    log_x, s = math.log(x), 1 / (x * x)
    series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x
    value = (x - 0.5) * log_x - x + math.log(2 * math.pi) / 2 + series - math.log(product)
    derivative = log_x - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return value, derivative - slope / product


@inner
def gamma_shape(point: Point, node: int) -> float:
    terms = point.terms
    if terms.law[node] != Law.GAMMA:
        return 1.0
    return terms.shape[node] * (1.0 + point.x[terms.layout.group_start[node] + 1])


@inner
def _in_user_units(point: Point, node: int, i: int, t: int) -> tuple[float, float]:
    """A statistic and its natural parameter."""
    terms = point.terms
    at = terms.layout.statistic_start[node] + i
    statistic = (point.deviation[at, t] + terms.centre[at, t]) * terms.unit[at]
    return statistic, terms.natural[at] + point.field[i, t] / terms.unit[at]


def closed_term(point: Point, node: int, rows: int) -> float:
    terms = point.terms
    law, first, side = terms.law[node], terms.layout.statistic_start[node], point.side[node]
    shape = gamma_shape(point, node)
    if not shape > 0.0:
        return -np.inf
    log_gamma, digamma = _log_gamma(shape)
    total = shape_gradient = 0.0
    for t in range(terms.segments[-1]):
        if not terms.scored[t]:
            continue
        statistic, natural = _in_user_units(point, node, 0, t)
        value = statistic * natural
        if law == Law.BINOMIAL:
            trials, odds = terms.trials[terms.trials_of[node], t], math.exp(-abs(natural))
            mean = trials * (1.0 if natural > 0 else odds) / (1 + odds)
            value -= trials * (max(natural, 0.0) + math.log(1 + odds))
        elif law == Law.POISSON:
            mean = math.exp(natural)
            value -= mean
        elif law == Law.BETA:
            other, other_natural = _in_user_units(point, node, 1, t)
            if not (natural > -1.0 and other_natural > -1.0):
                return -np.inf
            left, left_slope = _log_gamma(natural + 1)
            right, right_slope = _log_gamma(other_natural + 1)
            both, both_slope = _log_gamma(natural + other_natural + 2)
            mean = left_slope - both_slope
            value += other * other_natural + both - left - right
            point.residual[side, first + 1, t] = (other - right_slope + both_slope) / terms.unit[first + 1]
        else:
            if not natural > 0.0:
                return -np.inf
            mean, log_rate = -shape / natural, math.log(natural)
            value += shape * log_rate - log_gamma
            if law == Law.GAMMA:
                log_x = math.log(
                    max(-statistic, 1e-16 * terms.unit[first])
                )  # centring rounds off less than this
                value += (shape - 1) * log_x
                shape_gradient += log_x + log_rate - digamma
        point.residual[side, first, t] = (statistic - mean) / terms.unit[first]
        point.rows[0, t] = point.rows[1, t] = value
        total += value
    if law == Law.GAMMA:
        point.core_gradient[side, terms.layout.group_start[node] + 1] = shape_gradient * terms.shape[node]
    return total
