"""One sweep of the compiled moves."""

import math

import numpy as np

from cestgm_bayes.arrays import Floats
from cestgm_bayes.compiled.jit import any_int, inner, kernel
from cestgm_bayes.inference.sampler.records import Chain
from cestgm_bayes.inference.sampler.refresh import refresh_all
from cestgm_bayes.inference.sampler.switch import switch
from cestgm_bayes.inference.sampler.tension import redraw_tensions
from cestgm_bayes.inference.terms.records import Point

RARE_LEVEL, STAY = 5, 8  # from this level on, a pair that is on is visited every STAY sweeps, on average


@inner
def _visit(chain: Chain, rng: np.random.Generator, pair: int, heat: float) -> None:
    """Offer a pair the chance to switch, and then to trade places with one of its rivals."""
    on, guide, none = chain.point.on, chain.guide, any_int(-1)
    switch(chain, rng, none if on[pair] else pair, pair if on[pair] else none, heat, 1.0)
    if guide.rivals[pair]:
        group = guide.coupled[guide.coupled_start[pair] + int(rng.random() * guide.rivals[pair])]
        rival = group - 2 * chain.point.terms.layout.nodes
        if rival >= 0 and on[rival] != on[pair] and abs(chain.log_odds[rival]) < np.inf:
            switch(chain, rng, rival if on[pair] else pair, pair if on[pair] else rival, heat, 1.0)


@inner
def _visit_rarely(chain: Chain, rng: np.random.Generator, level: int, heat: float) -> None:
    """Visits come by chance, and sooner to a pair that is on, lest it stay on for a whole period."""
    period, none = 1 << level, any_int(-1)
    spacing = -1 / math.log1p(-1 / period)
    wait = int(spacing * rng.standard_exponential())  # geometric
    for index in range(chain.level_start[level], chain.level_start[level + 1]):
        pair = chain.queue[index]
        if chain.point.on[pair]:
            if rng.random() * STAY < 1.0:
                switch(chain, rng, none, pair, heat, period / STAY)
        elif wait:
            wait -= 1
        else:
            switch(chain, rng, pair, none, heat, period / STAY)
            wait = int(spacing * rng.standard_exponential())


@kernel
def sweep(
    chain: Chain, rng: np.random.Generator, number: int, rate: float, heat: float, bounded: bool | None
) -> None:
    """Visit this sweep's share of each level of the schedule, then redraw all values.

    `bounded` is None if no value has a bound, and the code for bounds is then not compiled.
    """
    redraw_tensions(chain, rng)
    for level in range(RARE_LEVEL, len(chain.level_start) - 1):
        if chain.level_start[level] < chain.level_start[level + 1]:
            _visit_rarely(chain, rng, level, heat)
    for level in range(RARE_LEVEL):
        start, period = chain.level_start[level], 1 << level
        size, turn = chain.level_start[level + 1] - start, number % period
        for index in range(start + size * turn // period, start + size * (turn + 1) // period):
            _visit(chain, rng, chain.queue[index], heat)
    refresh_all(chain, rng, number, rate, bounded)


@kernel
def blocks_on(point: Point) -> tuple[np.ndarray, Floats]:
    """The pairs that are on, node by node, and their values."""
    layout, starts = point.terms.layout, point.terms.layout.group_start[2 * point.terms.layout.nodes :]
    links = 0
    for node in range(layout.nodes):
        links += point.degree[node]
    pairs, count, size = np.empty(links // 2, dtype=np.int32), 0, 0
    for node in range(layout.nodes):
        for place in range(point.degree[node]):
            pair = point.neighbours[node, place]
            if layout.first[pair] == node:
                pairs[count], count, size = pair, count + 1, size + starts[pair + 1] - starts[pair]
    values, size = np.empty(size), 0
    for pair in pairs:
        for position in range(starts[pair], starts[pair + 1]):
            values[size], size = point.x[position], size + 1
    return pairs, values
