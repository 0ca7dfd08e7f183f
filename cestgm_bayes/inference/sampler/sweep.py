"""One sweep of the compiled moves."""

import numpy as np

from cestgm_bayes.compiled.jit import inner, kernel
from cestgm_bayes.inference.sampler.records import Chain
from cestgm_bayes.inference.sampler.refresh import refresh_all
from cestgm_bayes.inference.sampler.switch import switch


@inner
def _visit(chain: Chain, rng: np.random.Generator, pair: int, heat: float) -> None:
    """Offer a pair the chance to switch, and then to trade places with one of its rivals."""
    on, guide, none = chain.point.on, chain.guide, np.int64(-1)
    switch(chain, rng, none if on[pair] else pair, pair if on[pair] else none, heat)
    if guide.rivals[pair]:
        group = guide.coupled[guide.coupled_start[pair] + int(rng.random() * guide.rivals[pair])]
        rival = group - 2 * chain.point.terms.layout.nodes
        if rival >= 0 and on[rival] != on[pair] and abs(chain.log_odds[rival]) < np.inf:
            switch(chain, rng, rival if on[pair] else pair, pair if on[pair] else rival, heat)


@kernel
def sweep(chain: Chain, rng: np.random.Generator, number: int, rate: float, heat: float) -> None:
    """Visit this sweep's share of each level of the schedule, then redraw all values."""
    for level in range(len(chain.level_start) - 1):
        start, period = chain.level_start[level], 1 << level
        size, turn = chain.level_start[level + 1] - start, number % period
        for index in range(start + size * turn // period, start + size * (turn + 1) // period):
            _visit(chain, rng, chain.queue[index], heat)
    refresh_all(chain, rng, number, rate)
