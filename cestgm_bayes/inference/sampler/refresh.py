"""Moves that keep the graph and redraw values.

Connected nodes move as one cluster with the blocks between them, which costs one evaluation a node
and crosses the ridges that strong edges make. Clusters depend on the graph and on chance, not on values.
"""

import math

import numpy as np

from cestgm_bayes.compiled.jit import inner
from cestgm_bayes.inference.sampler.proposal import propose
from cestgm_bayes.inference.sampler.records import CLUSTER, DRAW, OWN, SOLO, Chain
from cestgm_bayes.inference.sampler.system import append, set_factor, set_pull, size_of
from cestgm_bayes.inference.sampler.trial import attempt, take_back

ACCEPTANCE = 0.5
LARGEST_LOG_STEP = 1.5  # steps are jittered downwards and capped at 1, so above 0 most are full
OWN_PERIOD, COVARIATE_PERIOD = 8, 2


@inner
def _refresh(
    chain: Chain, rng: np.random.Generator, count: int, kind: int, members: int, rate: float
) -> None:
    """Redraw the move in hand, with the step size of the cluster's first `members`, adapted at `rate`."""
    if not set_factor(chain, count):
        return
    log_step = 0.0
    for place in range(members):
        log_step += chain.log_step[kind, chain.cluster[place]] / members
    step = min(1.0, math.exp(log_step) * math.sqrt(1 - rng.random()))
    set_pull(chain, count)
    log_ratio = -propose(chain, rng, count, step, np.bool_(True)) + attempt(chain, count, np.bool_(False))
    if log_ratio > -np.inf:
        set_pull(chain, count)
        log_ratio += propose(chain, rng, count, step, np.bool_(False))
    acceptance = math.exp(min(log_ratio, 0.0)) if log_ratio > -np.inf else 0.0
    if not rng.random() < acceptance:
        take_back(chain, count, np.bool_(False))
    for place in range(members if rate > 0.0 else 0):
        adapted = chain.log_step[kind, chain.cluster[place]] + rate * (acceptance - ACCEPTANCE)
        chain.log_step[kind, chain.cluster[place]] = max(-16.0, min(LARGEST_LOG_STEP, adapted))


@inner
def _moves_alone(chain: Chain, pair: int) -> bool:
    """Blocks that would spoil a cluster's move: far ones, large ones, and those with a sign to keep."""
    layout = chain.point.terms.layout
    group = 2 * layout.nodes + pair
    large = 2 * size_of(layout, group) > chain.guide.move_size
    return chain.guide.slot[pair, 0] < 0 or large or chain.target.sign[layout.group_start[group]] != 0


@inner
def _grow(chain: Chain, rng: np.random.Generator, seed: int, stamp: int) -> tuple[int, int]:
    """Gather a cluster outwards from `seed`; return its number of groups and of nodes."""
    point, layout, draw = chain.point, chain.point.terms.layout, np.int64(DRAW)
    chain.cluster[0], chain.covered[seed] = seed, stamp
    count, members, done = append(chain, np.int64(0), seed, draw), 1, 0
    while done < members:
        node = chain.cluster[done]
        done += 1
        turn = int(rng.random() * point.degree[node])
        for place in range(point.degree[node]):
            link = point.neighbours[node, (place + turn) % point.degree[node]]
            joining = layout.first[link] + layout.second[link] - node
            if chain.covered[joining] or _moves_alone(chain, link):
                continue
            grown = append(chain, count, joining, draw)
            for other_place in range(point.degree[joining]):
                pair = point.neighbours[joining, other_place]
                inside = chain.covered[layout.first[pair] + layout.second[pair] - joining] == stamp
                if inside and not _moves_alone(chain, pair) and chain.offsets[grown] <= chain.guide.move_size:
                    grown = append(chain, grown, 2 * layout.nodes + pair, draw)
            if chain.offsets[grown] <= chain.guide.move_size:
                chain.cluster[members], chain.covered[joining] = joining, stamp
                count, members = grown, members + 1
    return count, members


@inner
def _reverse(chain: Chain, count: int) -> None:
    """Leaves first: the factor of a tree then has no fill."""
    for place in range(count // 2):
        chain.groups[place], chain.groups[count - 1 - place] = (
            chain.groups[count - 1 - place],
            chain.groups[place],
        )
    for place in range(count):
        append(chain, place, chain.groups[place], np.int64(DRAW))


@inner
def refresh_all(chain: Chain, rng: np.random.Generator, sweep: int, rate: float) -> None:
    point, layout, draw = chain.point, chain.point.terms.layout, np.int64(DRAW)
    nodes, none, one = layout.nodes, np.int64(0), np.int64(1)
    for node in range(nodes):
        chain.covered[node] = 0
    turn, backwards = int(rng.random() * nodes), rng.random() < 0.5
    for place in range(nodes):
        seed = (turn - place if backwards else turn + place) % nodes
        if not chain.covered[seed]:
            count, members = _grow(chain, rng, seed, place + 1)
            _reverse(chain, count)
            _refresh(chain, rng, count, np.int64(CLUSTER), members, rate)
    for node in range(nodes):
        chain.cluster[0] = node
        covariates = size_of(layout, nodes + node) > 0
        hard = chain.log_step[CLUSTER, node] < -1.0
        if hard or (sweep + node) % (COVARIATE_PERIOD if covariates else OWN_PERIOD) == 0:
            count = append(chain, none, nodes + node, draw) if covariates else none
            _refresh(chain, rng, append(chain, count, node, draw), np.int64(OWN), one, rate)
        for place in range(point.degree[node]):
            pair = point.neighbours[node, place]
            other = layout.second[pair]
            lonely = _moves_alone(chain, pair)
            apart = chain.covered[node] != chain.covered[other] and (sweep + pair) % OWN_PERIOD == 0
            if other != node and (lonely or apart or (hard and (sweep + pair) % 2 == 0)):
                chain.cluster[1], count = other, none
                if (
                    chain.guide.slot[pair, 0] >= 0
                    and not chain.target.sign[layout.group_start[2 * nodes + pair]]
                ):
                    count = append(chain, append(chain, none, node, draw), other, draw)
                _refresh(
                    chain,
                    rng,
                    append(chain, count, 2 * nodes + pair, draw),
                    np.int64(SOLO),
                    np.int64(2),
                    rate,
                )
