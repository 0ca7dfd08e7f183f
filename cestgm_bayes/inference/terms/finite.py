"""The term of a node with finitely many states: a chain of order d in its field, or of order 0 site-wise.

Rows without a term are held in the anchor state, whose statistics are zero, so all segments form one
chain. It is cut into LANES stretches that run side by side. Each starts from a guess, and is then rerun
from its neighbour's end until it has forgotten that guess, so the result is that of one long pass.

A history is the last d states as the digits of one number, the oldest first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cestgm_bayes.arrays import F1
from cestgm_bayes.compiled import lanes
from cestgm_bayes.compiled.jit import inner
from cestgm_bayes.compiled.lanes import LANES, gather, item, load, maximum, scatter, spread, store, total
from cestgm_bayes.inference.terms.node import own_lags_at, precision_of, statistics_of
from cestgm_bayes.inference.terms.records import BOTH_ROWS, Point
from cestgm_bayes.inference.terms.vector import add_scaled, dot

FORGOTTEN = 1e-9  # relative change at which a rerun has rejoined the first run


class Places(NamedTuple):
    """Sizes, and where each array starts in the scratch. Those marked * hold LANES values an entry."""

    states: int
    histories: int
    steps: int
    emission: int  # * (step, state)
    forward: int  # * (step + 1, history + 1): a message, then its normaliser
    backward: int  # * the same
    expected: int  # * (history, state) transitions, less their factor
    carried: int  # * (history,)
    transition: int  # (history, state)
    weight: int  # (state,) the part of the log emission that all rows share


def scratch_size(span: int, states: int, order: int) -> int:
    histories = states**order
    return span * states + 2 * (span + LANES) * (histories + 1) + (LANES + 1) * (histories + 1) * (states + 1)


@inner
def _places(point: Point, node: int) -> Places:
    terms = point.terms
    states = terms.state_start[node + 1] - terms.state_start[node]
    histories = 1
    for _ in range(terms.order[node]):
        histories *= states
    messages = (terms.span + LANES) * (histories + 1)
    forward = terms.span * states
    expected = forward + 2 * messages
    carried = expected + LANES * histories * states
    transition = carried + LANES * histories
    weight = transition + histories * states
    steps = terms.span // LANES
    return Places(
        states, histories, steps, 0, forward, forward + messages, expected, carried, transition, weight
    )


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
def _set_emissions(point: Point, node: int, at: Places) -> float:
    """Scale each row's emissions so that the largest is 1, and return the sum of the log scales."""
    terms, work = point.terms, point.scratch
    count, base, lags = statistics_of(terms.layout, node)[1], terms.state_start[node], terms.layout.lags
    scales = spread(0.0)
    for step in range(at.steps):
        here = at.emission + step * at.states * LANES
        scored = gather(terms.scored, lags + step, at.steps)
        largest = spread(-np.inf)
        for i in range(count):
            field = gather(point.field, i * terms.width + lags + step, at.steps)
            largest = spread(-np.inf)
            for j in range(at.states):
                so_far = load(work, here + j * LANES) if i else spread(work[at.weight + j])
                so_far += field * terms.state_statistics[base + j, i]
                store(work, here + j * LANES, so_far)
                largest = maximum(largest, so_far)
        for j in range(at.states):
            store(work, here + j * LANES, lanes.exp(load(work, here + j * LANES) - largest) * scored)
        held = here + terms.anchor[node] * LANES
        store(work, held, load(work, held) + (1.0 - scored))
        scales += largest * scored
    return total(scales)


@inner
def _weighted_sum(work: F1, source: int, source_step: int, weights: int, weight_step: int, count: int) -> Any:
    even = odd = spread(0.0)
    while count > 1:
        even += load(work, source) * item(work, weights)
        odd += load(work, source + source_step) * item(work, weights + weight_step)
        source, weights, count = source + 2 * source_step, weights + 2 * weight_step, count - 2
    if count:
        even += load(work, source) * item(work, weights)
    return even + odd


@inner
def _pass(point: Point, at: Places, forwards: bool, rerun: bool) -> bool:
    """Pass messages along every lane. A rerun stops, and returns True, once it changes nothing."""
    work, states, histories = point.scratch, at.states, at.histories
    recent, size = histories // states, (histories + 1) * LANES
    for done in range(at.steps):
        step = done if forwards else at.steps - 1 - done
        emission = at.emission + step * states * LANES
        source = at.forward + step * size if forwards else at.backward + (step + 1) * size
        target = source + size if forwards else source - size
        normaliser = spread(0.0)
        for kept in range(recent):
            if forwards:  # into each history (kept, j), from each oldest state
                for j in range(states):
                    weights = at.transition + kept * states + j
                    value = _weighted_sum(
                        work, source + kept * LANES, recent * LANES, weights, histories, states
                    )
                    value *= load(work, emission + j * LANES)
                    store(work, at.carried + (kept * states + j) * LANES, value)
                    normaliser += value
            else:  # back to each history (j, kept), from each next state
                for j in range(states):
                    value = load(work, source + (kept * states + j) * LANES) * load(
                        work, emission + j * LANES
                    )
                    store(work, at.expected + j * LANES, value)
                for j in range(states):
                    history = j * recent + kept
                    value = _weighted_sum(
                        work, at.expected, LANES, at.transition + history * states, 1, states
                    )
                    store(work, at.carried + history * LANES, value)
                    normaliser += value
        store(work, target + histories * LANES, normaliser)
        scale, change = 1.0 / normaliser, spread(0.0)
        for history in range(histories):
            value = load(work, at.carried + history * LANES) * scale
            if rerun:
                gap = value - load(work, target + history * LANES)
                change = maximum(change, maximum(gap, 0.0 - gap) - FORGOTTEN * value)
            store(work, target + history * LANES, value)
        if rerun and not total(change) > 1e-290:
            return True
    return False


@inner
def _set_messages(point: Point, node: int, at: Places, forwards: bool) -> None:
    work, size = point.scratch, (at.histories + 1) * LANES
    start = at.forward if forwards else at.backward + at.steps * size
    end = at.forward + at.steps * size if forwards else at.backward
    held = point.terms.anchor[node] * ((at.histories - 1) // (at.states - 1))
    for history in range(at.histories):
        store(work, start + history * LANES, 1.0)
        if forwards and history != held:
            work[start + history * LANES] = 0.0
    for run in range(LANES):
        if _pass(point, at, forwards, run > 0) or run == LANES - 1:
            return
        for history in range(at.histories):
            for lane in range(history * LANES + 1, (history + 1) * LANES):
                if forwards:
                    work[start + lane] = work[end + lane - 1]
                else:
                    work[start + lane - 1] = work[end + lane]


@inner
def _set_marginals(point: Point, node: int, at: Places) -> float:
    """Put the mean statistics in the residual, tally expected transitions; return the log normaliser."""
    terms, work, states, histories = point.terms, point.scratch, at.states, at.histories
    first, count = statistics_of(terms.layout, node)
    residual_at = (point.side[node] * point.residual.shape[1] + first) * terms.width + terms.layout.lags
    recent, size, base = histories // states, (histories + 1) * LANES, terms.state_start[node]
    for index in range(histories * states):
        store(work, at.expected + index * LANES, 0.0)
    log_normaliser = spread(0.0)
    for step in range(at.steps):
        emission = at.emission + step * states * LANES
        before, backward = at.forward + step * size, at.backward + (step + 1) * size
        forward = before + size
        mass = spread(0.0)
        if recent:
            normaliser, joint = load(work, forward + histories * LANES), at.carried
            for history in range(histories):
                product = load(work, forward + history * LANES) * load(work, backward + history * LANES)
                store(work, joint + history * LANES, product)
                mass += product
            scale = 1.0 / (mass * normaliser)
            for kept in range(recent):
                for j in range(states):
                    ahead = (
                        load(work, backward + (kept * states + j) * LANES)
                        * load(work, emission + j * LANES)
                        * scale
                    )
                    for oldest in range(states):
                        history = oldest * recent + kept
                        index = at.expected + (history * states + j) * LANES
                        store(work, index, load(work, index) + load(work, before + history * LANES) * ahead)
            share = scale * normaliser
        else:
            for j in range(states):
                mass += load(work, emission + j * LANES)
            normaliser, joint, share = mass, emission, 1.0 / mass
            store(work, forward + LANES, mass)
            for j in range(states):
                index = at.expected + j * LANES
                store(work, index, load(work, index) + load(work, emission + j * LANES) * share)
        log_normaliser += lanes.log(normaliser)
        for i in range(count):
            mean = spread(0.0)
            for kept in range(max(recent, 1)):
                for j in range(states):
                    mean += (
                        load(work, joint + (kept * states + j) * LANES) * terms.state_statistics[base + j, i]
                    )
            scatter(point.residual, residual_at + i * terms.width + step, at.steps, mean * share)
    return total(log_normaliser)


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


@inner
def _write_rows(point: Point, node: int, at: Places, directions: int) -> None:
    terms, work, states, histories = point.terms, point.scratch, at.states, at.histories
    lags, order, size = terms.layout.lags, terms.order[node], (histories + 1) * LANES
    history = terms.anchor[node] * ((histories - 1) // (states - 1))
    for lane in range(LANES):
        for step in range(at.steps):
            t = lags + lane * at.steps + step
            state = point.state[node, t] if terms.scored[t] else terms.anchor[node]
            index = history * states + state
            factor = work[at.transition + index] * work[at.emission + (step * states + state) * LANES + lane]
            before, after = step * size + lane, (step + 1) * size + lane
            if order == 0:
                point.rows[0, t] = point.rows[1, t] = factor / work[at.forward + after + LANES]
                continue
            old, history = history * LANES, (index % histories if order > 1 else state)
            new, last = history * LANES, histories * LANES
            denominator = work[at.backward + before + old] * work[at.backward + before + last]
            point.rows[0, t] = factor * work[at.backward + after + new] / denominator
            if directions == BOTH_ROWS:
                denominator = work[at.forward + after + new] * work[at.forward + after + last]
                point.rows[1, t - order] = factor * work[at.forward + before + old] / denominator
    for t in range(0, directions * terms.width, LANES):
        store(point.rows, t, lanes.log(load(point.rows, t)))


def finite_term(point: Point, node: int, rows: int) -> float:
    terms, at = point.terms, _places(point, node)
    layout, width, span, lags = terms.layout, terms.width, terms.span, terms.layout.lags
    first, count = statistics_of(layout, node)
    side, lags_at = point.side[node], own_lags_at(layout, node)
    residual_at = (side * point.residual.shape[1] + first) * width + lags
    if terms.quadratic[node]:
        add_scaled(point.field, lags, terms.centre, first * width + lags, span, precision_of(point, node))
    _set_tables(point, node, at)
    value = -_set_emissions(point, node, at)
    for direction in range(2 if terms.order[node] else 0):
        _set_messages(point, node, at, direction == 0)
    value -= _set_marginals(point, node, at)
    _subtract_expected(point, node, at)
    if rows:
        _write_rows(point, node, at, rows)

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
