"""The term of a node with finitely many states: a chain of order d in its field, or of order 0 site-wise.

Rows without a term are held in the anchor state, whose statistics are zero, so all segments form one chain.
"""

import math

from cestgm_bayes.compiled.jit import inner
from cestgm_bayes.compiled.lanes import LANES, load, store, total
from cestgm_bayes.inference.terms.messages import Places, places_of, sum_over_paths, write_rows
from cestgm_bayes.inference.terms.node import own_lags_at, precision_of, statistics_of
from cestgm_bayes.inference.terms.records import NO_ROWS, Point
from cestgm_bayes.inference.terms.vector import add_scaled, dot


@inner
def _coupling(point: Point, node: int, lag: int, earlier: int, later: int) -> float:
    terms = point.terms
    count, base = statistics_of(terms.layout, node)[1], terms.state_start[node]
    at = own_lags_at(terms.layout, node) + (lag - 1) * count * count
    energy = 0.0
    for i in range(count):
        if terms.state_statistics[base + earlier, i] != 0.0:
            for j in range(count):
                product = terms.state_statistics[base + earlier, i] * terms.state_statistics[base + later, j]
                energy += point.x[at + i * count + j] * product
    return energy


@inner
def own_weight(point: Point, node: int, state: int) -> float:
    """A state's log weight from the base measure and the own statistics."""
    terms = point.terms
    at = terms.layout.group_start[node] + statistics_of(terms.layout, node)[1]
    weight = terms.state_weight[terms.state_start[node] + state]
    for j in range(terms.layout.own_count[node]):
        value = precision_of(point, node) if j == 0 and terms.quadratic[node] else point.x[at + j]
        weight += value * terms.state_own[terms.state_start[node] + state, j]
    return weight


@inner
def _set_tables(point: Point, node: int, at: Places) -> None:
    """Each state's pull towards itself moves from the transitions to the emissions, so neither overflows."""
    work, states = point.scratch, at.states
    for j in range(states):
        work[at.weight + j] = own_weight(point, node, j)
    for index in range(at.histories * states):
        work[at.transition + index] = 1.0
    digit = 1
    for lag in range(1, point.terms.order[node] + 1):
        for j in range(states):
            work[at.carried + j] = max(0.0, _coupling(point, node, lag, j, j))
            work[at.weight + j] += work[at.carried + j]
        for i in range(states):
            for j in range(states):
                pull = (work[at.carried + i] + work[at.carried + j]) / 2
                factor = math.exp(_coupling(point, node, lag, i, j) - pull)
                for older in range(i * digit, at.histories, digit * states):
                    for history in range(older, older + digit):
                        work[at.transition + history * states + j] *= factor
        digit *= states


@inner
def _subtract_expected(point: Point, node: int, at: Places) -> None:
    """Take the expected own statistics and own-lag products from the gradient."""
    terms, work, gradient, side = point.terms, point.scratch, point.core_gradient, point.side[node]
    count, base, states = statistics_of(terms.layout, node)[1], terms.state_start[node], at.states
    own_at, lags_at = terms.layout.group_start[node] + count, own_lags_at(terms.layout, node)
    for j in range(states):
        surplus = point.state_count[base + j]
        for history in range(at.histories):
            index = history * states + j
            work[at.expected + index * LANES] = (
                total(load(work, at.expected + index * LANES)) * work[at.transition + index]
            )
            surplus -= work[at.expected + index * LANES]
        for own in range(terms.layout.own_count[node]):
            gradient[side, own_at + own] += surplus * terms.state_own[base + j, own]
    for history in range(at.histories):
        for k in range(count):
            later = 0.0
            for j in range(states):
                later += (
                    work[at.expected + (history * states + j) * LANES] * terms.state_statistics[base + j, k]
                )
            rest = history
            for lag in range(terms.order[node]):
                for i in range(count):
                    earlier = terms.state_statistics[base + rest % states, i]
                    gradient[side, lags_at + (lag * count + i) * count + k] -= earlier * later
                rest //= states


def finite_term(point: Point, node: int, rows: int) -> float:
    terms, at = point.terms, places_of(point, node)
    layout, width, span, lags = terms.layout, terms.width, terms.span, terms.layout.lags
    first, count = statistics_of(layout, node)
    side, lags_at = point.side[node], own_lags_at(layout, node)
    residual_at = (side * point.residual.shape[1] + first) * width + lags
    if terms.quadratic[node]:
        add_scaled(point.field, lags, terms.centre, first * width + lags, span, precision_of(point, node))
    _set_tables(point, node, at)
    value = -sum_over_paths(point, node, at, rows != NO_ROWS)
    _subtract_expected(point, node, at)
    if rows:
        write_rows(point, node, at, rows)

    # The observed side. The scratch, now free, takes the statistics of the scored rows.
    observed = point.scratch
    for j in range(at.states):
        value += point.state_count[terms.state_start[node] + j] * own_weight(point, node, j)
    for i in range(count):
        for t in range(0, width, LANES):
            source = (first + i) * width + t
            store(
                observed,
                i * width + t,
                (load(point.deviation, source) + load(terms.centre, source)) * load(terms.scored, t),
            )
        for t in range(0, span, LANES):
            target = residual_at + i * width + t
            store(point.residual, target, load(observed, i * width + lags + t) - load(point.residual, target))
        value += dot(observed, i * width + lags, point.field, i * width + lags, span)
    for index in range(terms.order[node] * count * count):
        lag, i, j = 1 + index // count**2, index // count % count, index % count
        product = dot(observed, i * width + lags, observed, j * width + lags + lag, span)
        point.core_gradient[side, lags_at + index] += product
        value += point.x[lags_at + index] * product
    if terms.quadratic[node]:
        centred = dot(point.residual, residual_at, terms.centre, first * width + lags, span)
        point.core_gradient[side, layout.group_start[node] + 1] += centred
    return value
