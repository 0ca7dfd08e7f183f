"""Node weights and pair corrections, from the ratio of the scores' observed variance to the information.

The variance is estimated in two ways, both positive semidefinite by construction:
- *short*: the sum of squared row scores, which sees shared volatility, heavy tails and wrong dispersion;
- *long*: squared sums over overlapping windows of about √n rows, which also sees dependence that the
  lags miss, and the overlap between the terms of different nodes.
A ratio counts only as far as it stands out from the estimate's own noise.
"""

import numpy as np

from cestgm_bayes.arrays import Floats, Ints
from cestgm_bayes.inference.layout import pointers
from cestgm_bayes.inference.matrices import by_size, eigen_map, inverse_root
from cestgm_bayes.inference.pilot.linearise import Linearised
from cestgm_bayes.inference.pilot.profile import Profiles

FULL_WEIGHT = 0.5  # every block stands in two terms
WINDOW = 4  # batches
NOISE_BAND = (1.0, 2.5)  # a ratio counts from nothing to in full over this many standard errors above chance
DECISIVE = 12.0  # a log Bayes factor beyond which a correction stops growing


def window_sums(batches: Floats, window: int) -> tuple[Floats, float]:
    """From (..., direction, batch): values whose outer products sum to the long variance, and its degrees of freedom."""
    count = batches.shape[-1]
    window = max(1, min(window, count // 3))
    centred = batches - batches.mean(axis=-1, keepdims=True)
    summed = np.cumsum(np.pad(centred, [(0, 0)] * (batches.ndim - 1) + [(window, window - 1)]), axis=-1)
    sums = (summed[..., window:] - summed[..., :-window]) / np.sqrt(2 * window * max(1 - window / count, 0.5))
    return sums.reshape(*batches.shape[:-2], -1), 1.5 * count / window


def _believed(ratio: Floats, chance: float, error: float) -> Floats:
    low, high = NOISE_BAND
    return 1 + np.clip(((ratio - chance) / error - low) / (high - low), 0.0, 1.0) * (ratio - 1)


def node_weights(fitted: Linearised, squares: Floats, rows: float) -> Floats:
    """Half, over the node's median ratio among its near blocks."""
    layout, local = fitted.layout, fitted.local
    sizes = layout.block_size[local.pairs]
    sums, freedom = window_sums(local.batches, WINDOW)
    ratios = np.full((2, layout.nodes, layout.nodes), np.nan)
    ends = layout.first[local.pairs], layout.second[local.pairs]
    for side in (0, 1):
        places = fitted.block_entries(side)
        for chosen, entries in by_size(sizes):
            size = entries.shape[1]
            whitener = inverse_root(local.information[places[entries]])
            short = np.einsum("pij,pij->p", whitener @ whitener, squares[places[entries]])
            long = ((whitener @ sums[fitted.slots[chosen, side, None] + np.arange(size)]) ** 2).sum(
                axis=(1, 2)
            )
            ratios[:, ends[side][chosen], ends[1 - side][chosen]] = short / size, long / size
    ratios[:, np.arange(layout.nodes), np.arange(layout.nodes)] = np.where(
        np.isnan(ratios).all(axis=2), 1.0, np.nan
    )
    ordered, count = np.sort(ratios, axis=2), (~np.isnan(ratios[0])).sum(axis=1)
    nodes = np.arange(layout.nodes)
    short, long = (ordered[:, nodes, (count - 1) // 2] + ordered[:, nodes, count // 2]) / 2
    excess = np.maximum(_believed(short, 1.0, np.sqrt(2 / rows)), _believed(long, 1.0, np.sqrt(1 / freedom)))
    return FULL_WEIGHT / np.maximum(excess, 1.0)


def _log_bayes_factor(signal: Floats, noise: Floats, breadth: Floats) -> tuple[Floats, Floats]:
    """For an estimate ~ N(0, noise + breadth) against N(0, noise): the gain from fit, and the price of the slab."""
    both = noise + breadth
    fit = (signal * (np.linalg.solve(noise, signal) - np.linalg.solve(both, signal))).sum(axis=(1, 2))
    return fit / 2, (np.linalg.slogdet(both)[1] - np.linalg.slogdet(noise)[1]) / 2


def pair_corrections(
    fitted: Linearised, squares: Floats, profiles: Profiles, slab: Floats, weight: Floats, rows: float
) -> Floats:
    """For each near pair, how much its log Bayes factor changes when its score has the variance observed."""
    layout, local = fitted.layout, fitted.local
    sizes = layout.block_size[local.pairs]
    batches = fitted.gathered(local.batches, weight)
    sums, freedom = window_sums(
        (profiles.directions @ batches.reshape(len(batches), -1)).reshape(-1, *batches.shape[1:]), WINDOW
    )
    information, variance = np.zeros((2, len(profiles.information)))
    for side, nodes in enumerate((layout.first, layout.second)):
        places, factor = fitted.block_entries(side), np.repeat(weight[nodes[local.pairs]], sizes**2)
        information += factor * local.information[places]
        variance += 2 * factor**2 * squares[places]  # the most that the sum of two scores can have
    corrections = np.zeros(len(sizes))
    for chosen, entries in by_size(sizes):
        size = entries.shape[1]
        coefficients: Ints = pointers(sizes)[chosen, None] + np.arange(size)
        whitener, plain = inverse_root(profiles.information[entries]), inverse_root(information[entries])
        root = whitener @ profiles.information[entries]
        signal, long = whitener @ profiles.linear[coefficients][..., None], whitener @ sums[coefficients]
        breadth = root @ np.linalg.solve(slab[entries], root)
        stated = _log_bayes_factor(signal, np.broadcast_to(np.eye(size), root.shape), breadth)
        options = []
        for ratio, count in ((plain @ variance[entries] @ plain, rows / 4), (long @ long.mT, freedom)):
            chance, error = (1 + np.sqrt((size - 1) / count)) ** 2, np.sqrt(2 / count)
            noise = eigen_map(
                ratio,
                lambda values, chance=chance, error=error: np.maximum(_believed(values, chance, error), 1.0),
            )
            fit, price = _log_bayes_factor(signal, noise, breadth)
            # A decisive edge keeps the correction that it would have had at the point of becoming so.
            share = np.minimum(1.0, (DECISIVE + price) / np.maximum(fit, 1e-12))
            options.append(share * (fit - stated[0]) - (price - stated[1]))
        corrections[chosen] = np.where(
            np.minimum(*options) < -1e-9, np.minimum(*options), np.maximum(*options)
        )
    return corrections
