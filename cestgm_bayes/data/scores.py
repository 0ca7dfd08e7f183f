"""Normal scores given the covariates and subjects."""

import numpy as np
from scipy.special import ndtr, ndtri

from cestgm_bayes.arrays import Floats
from cestgm_bayes.data.residuals import Background, standardised
from cestgm_bayes.families import Continuous

MAX_KNOTS = 200
MAX_ROUNDS = 30
SETTLED = 2e-3  # the largest change of a score in a round
COMPONENTS = 128  # of the mixture that stands for the fitted means


def plain_scores(x: Floats) -> Continuous:
    """The normal scores of the mid-ranks, at knots evenly spaced in score.

    Straight lines between few knots keep small steps in proportion, where raw ranks would add noise to them.
    """
    values, frequency = np.unique(x[~np.isnan(x)], return_counts=True)
    scores = ndtri((np.cumsum(frequency) - frequency / 2) / frequency.sum())
    targets = np.linspace(scores[0], scores[-1], min(MAX_KNOTS, 4 + int(np.sqrt(frequency.sum()))))
    knots = np.unique(np.round(np.interp(targets, scores, np.arange(len(scores)))).astype(int))
    return _through(values[knots], scores[knots])


def _through(values: Floats, scores: Floats) -> Continuous:
    return Continuous(tuple(values.tolist()), tuple(scores.tolist()))


def fit_scores(x: Floats, series: int, background: Background) -> Continuous:
    """Scores whose residuals are normal. A season or subject means make the scores as a whole a mixture of
    normals, so each round maps the mid-ranks through the mixture around the fitted means."""
    plain = plain_scores(x)
    if background.is_flat(series):
        return plain
    knots, index = np.array(plain.values), np.array([series])
    levels = ndtr(np.array(plain.scores))
    starts = np.array([plain.scores, knots, *([np.log(knots)] if knots[0] > 0 else [])])
    misfit = background.non_normality(
        np.array([np.interp(x, knots, z) for z in starts]), index.repeat(len(starts))
    )
    scores = starts[np.argmin(misfit)]
    for _ in range(MAX_ROUNDS):
        z = standardised(np.interp(x, knots, scores)[None, :])
        residuals = background.residuals(z, index)
        spread = max(float(np.nanstd(residuals)), 0.02)
        fitted = np.sort((z - residuals)[0, ~np.isnan(x)])
        means = np.quantile(fitted, (np.arange(COMPONENTS) + 0.5) / COMPONENTS)
        points = np.linspace(means[0] - 6 * spread, means[-1] + 6 * spread, 2 * COMPONENTS)
        mixture = ndtr((points[:, None] - means) / spread).mean(axis=1)
        previous, scores = scores, np.interp(ndtri(levels), ndtri(mixture), points)
        if np.abs(scores - previous).max() < SETTLED:
            break
    return _through(knots, scores) if (np.diff(scores) > 0).all() else plain
