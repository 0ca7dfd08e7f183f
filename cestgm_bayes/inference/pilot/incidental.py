"""The bias that an effect for every subject gives a node's own parameters, which short series make large.

An effect is a natural parameter, so conditioning on its sufficient statistic removes it. That conditional
likelihood is the one at the best effect, times the root of the information about it (exactly so for a
Gaussian). A linear *tilt* on the own parameters gives the target that likelihood's slope at the pilot fit.
"""

import numpy as np

from cestgm_bayes.arrays import Floats
from cestgm_bayes.inference.point import evaluate, residuals
from cestgm_bayes.inference.sampler.subjects import by_subject
from cestgm_bayes.inference.terms.records import Point

NUDGE = 0.05  # in sds of an effect
LEAST_INFORMATION = 0.1  # a subject who is constant on an item has no best effect


def subject_tilt(point: Point, information: Floats, weight: Floats, variance: Floats | None) -> Floats:
    """For effects that are integrated out under priors of this `variance`, or maximised if it is None."""
    layout, effects = point.terms.layout, point.effects.copy()
    tilt, node = np.zeros(layout.own_size), layout.statistic_node
    if not effects.size:
        return tilt
    cores = np.arange(layout.group_start[layout.nodes])
    owner = np.repeat(np.arange(layout.nodes), np.diff(layout.group_start[: layout.nodes + 1]))

    def gradient(change: Floats | float) -> Floats:
        point.effects[:] = effects + change
        possible = np.isfinite(evaluate(point))[owner]
        return np.where(possible, point.core_gradient[point.side[owner], cores], np.nan)

    pooled, weights = gradient(0.0), weight[node, None]
    best = by_subject(point, residuals(point)) / (information + LEAST_INFORMATION)
    tilt[cores] = weight[owner] * (gradient(best) - pooled)
    # The slope of the log information, over its inverse; integrating divides by the root of a precision.
    spread = weights / (information + LEAST_INFORMATION)
    if variance is not None:
        spread += weights / (weights * information + 1 / variance[node, None])
    # Subjects add up in the terms, so one second difference of the gradient serves for all of them.
    within = np.arange(len(node)) - layout.statistic_start[node]
    for statistic in range(within.max() + 1):
        nudge = NUDGE * np.sqrt(spread) * (within == statistic)[:, None]
        tilt[cores] += (2 * pooled - gradient(nudge) - gradient(-nudge)) / (2 * NUDGE**2)
    gradient(0.0)
    tilt[layout.intercepts()] = 0.0  # the effects' common level takes up a change in an intercept
    return np.nan_to_num(tilt)
