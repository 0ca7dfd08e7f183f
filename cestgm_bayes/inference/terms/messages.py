"""The scaled forward and backward recursions of a finite chain.

The rows are cut into LANES stretches that run side by side. Each starts from a guess, which is mended from
its neighbour's end until nothing changes, so the result is that of one long pass.

A history is the last d states as the digits of one number, the oldest first.
"""

from typing import Any, NamedTuple

import numpy as np

from cestgm_bayes.arrays import F1
from cestgm_bayes.compiled import lanes
from cestgm_bayes.compiled.jit import inlined, inner
from cestgm_bayes.compiled.lanes import LANES, gather, item, load, maximum, put, scatter, spread, store, total
from cestgm_bayes.compiled.products import add_products, set_products
from cestgm_bayes.inference.terms.node import statistics_of
from cestgm_bayes.inference.terms.records import BOTH_ROWS, Point

FORGOTTEN = 1e-9  # the relative change at which a guess counts as forgotten
CHUNK = 16  # steps whose expected transitions are tallied together


class Places(NamedTuple):
    """Sizes, and where each array starts in the scratch. Those marked * hold LANES values an entry."""

    states: int
    histories: int
    steps: int
    emission: int  # * (step, state)
    forward: int  # * (step + 1, history + 1): a message, then one over its sum
    backward: int  # * (step + 1, history); only the first and last are used unless rows are wanted
    ahead: int  # * (CHUNK, history) backward messages times emissions
    expected: int  # * (history, state) transitions, less their factor
    carried: int  # * (history,)
    transition: int  # (history, state)
    reverse: int  # the same, as (next history, oldest state)
    weight: int  # (state,) the part of the log emission that all rows share


def scratch_size(span: int, states: int, order: int) -> int:
    histories = states**order
    tables = (LANES + 2) * histories * states + LANES * (CHUNK + 1) * histories + 2 * states
    return span * states + 2 * (span + LANES) * (histories + 1) + tables


@inner
def places_of(point: Point, node: int) -> Places:
    terms = point.terms
    states = terms.state_start[node + 1] - terms.state_start[node]
    histories = 1
    for _ in range(terms.order[node]):
        histories *= states
    forward = terms.span * states
    backward = forward + (terms.span + LANES) * (histories + 1)
    ahead = backward + (terms.span + LANES) * histories
    expected = ahead + CHUNK * LANES * histories
    carried = expected + LANES * histories * states
    transition = carried + max(LANES * histories, states)
    reverse = transition + histories * states
    return Places(
        states, histories, terms.span // LANES, 0, forward, backward, ahead, expected, carried, transition,
        reverse, reverse + histories * states,
    )  # fmt: skip


@inlined
def _held_history(point: Point, node: int, at: Places) -> int:
    return point.terms.anchor[node] * ((at.histories - 1) // (at.states - 1))


@inlined
def _gap(new: Any, old: Any) -> Any:
    """Positive where the two differ to speak of."""
    return maximum(new - old, old - new) - FORGOTTEN * new


@inner
def _set_emissions(point: Point, node: int, at: Places) -> float:
    """Scale each row's emissions so that the largest is 1, and return the sum of the log scales."""
    terms, work, table = point.terms, point.scratch, point.terms.state_statistics
    count, base, lags = statistics_of(terms.layout, node)[1], terms.state_start[node], terms.layout.lags
    scales, anchor, columns = spread(0.0), terms.anchor[node] * LANES, table.shape[1]
    for step in range(at.steps):
        here = at.emission + step * at.states * LANES
        scored = gather(terms.scored, lags + step, at.steps)
        largest = spread(-np.inf)
        for i in range(count):
            field = gather(point.field, i * terms.width + lags + step, at.steps)
            largest = spread(-np.inf)
            for j in range(at.states):
                so_far = load(work, here + j * LANES) if i else spread(item(work, at.weight + j))
                so_far += field * item(table, (base + j) * columns + i)
                store(work, here + j * LANES, so_far)
                largest = maximum(largest, so_far)
        for j in range(at.states):
            store(work, here + j * LANES, lanes.exp(load(work, here + j * LANES) - largest) * scored)
        store(work, here + anchor, load(work, here + anchor) + (1.0 - scored))
        scales += largest * scored
    return total(scales)


@inner
def _forward_pass(work: F1, at: Places, rerun: bool) -> int:
    """Return the number of steps made: a rerun stops once it changes nothing."""
    states, histories, size = at.states, at.histories, (at.histories + 1) * LANES
    recent, scale = histories // states, load(work, at.forward + histories * LANES)
    for step in range(at.steps):
        emission, source = at.emission + step * states * LANES, at.forward + step * size
        mass = change = spread(0.0)
        for kept in range(recent):  # into each history (kept, j), from each oldest state
            left, weights = source + kept * LANES, at.transition + kept * states
            set_products(work, at.carried, LANES, left, recent * LANES, weights, histories, states, states)
            target = source + size + kept * states * LANES
            for j in range(0, states * LANES, LANES):
                value = load(work, at.carried + j) * (load(work, emission + j) * scale)
                if rerun:
                    change = maximum(change, _gap(value, load(work, target + j)))
                store(work, target + j, value)
                mass += value
        scale = 1.0 / mass
        store(work, source + size + histories * LANES, scale)
        if rerun and not total(change) > 1e-290:
            return step
    return at.steps


@inner
def _set_forward(point: Point, node: int, at: Places) -> int:
    """Return how many steps it takes to forget a guess."""
    work, held = point.scratch, _held_history(point, node, at)
    end, memory = at.forward + at.steps * (at.histories + 1) * LANES, 0
    for entry in range(at.histories + 1):
        store(work, at.forward + entry * LANES, 1.0)
        put(work, at.forward + entry * LANES, entry == held or entry == at.histories)
    for run in range(LANES):
        made = _forward_pass(work, at, run > 0)
        memory = max(memory, made) if run else 0
        if made < at.steps or run == LANES - 1:
            break
        for entry in range(at.histories + 1):
            for lane in range(entry * LANES + 1, (entry + 1) * LANES):
                put(work, at.forward + lane, item(work, end + lane - 1))
    return memory


@inlined
def _put_means(
    point: Point, node: int, at: Places, step: int, left: int, right: int, right_step: int
) -> None:
    """Write the mean statistics to the residual; the probabilities are the products of two runs of lanes."""
    terms, work, table = point.terms, point.scratch, point.terms.state_statistics
    first, count = statistics_of(terms.layout, node)
    target = (item(point.side, node) * point.residual.shape[1] + first) * terms.width + terms.layout.lags
    base, columns = item(terms.state_start, node), table.shape[1]
    for i in range(count):
        mean = spread(0.0)
        for kept in range(0, at.histories, at.states):
            for j in range(at.states):
                share = load(work, left + (kept + j) * LANES) * load(work, right + (kept + j) * right_step)
                mean += share * item(table, (base + j) * columns + i)
        scatter(point.residual, target + i * terms.width + step, at.steps, mean)


@inner
def _backward_pass(point: Point, node: int, at: Places, steps: int, tally: bool, keep: bool) -> None:
    """From the last backward message to the first, over the first `steps`; `keep` stores those between."""
    work, states, histories = point.scratch, at.states, at.histories
    recent, width, size = histories // states, histories * LANES, (histories + 1) * LANES
    source = at.backward + at.steps * width
    for index in range(histories * states if tally else 0):
        store(work, at.expected + index * LANES, 0.0)
    for step in range(steps - 1, -1, -1):
        emission, forward = at.emission + step * states * LANES, at.forward + step * size
        ahead, scale = at.ahead + step % CHUNK * width, load(work, forward + width)
        if tally:
            _put_means(point, node, at, step, forward + size, source, LANES)
        for kept in range(0, width, states * LANES):
            for j in range(0, states * LANES, LANES):
                store(
                    work, ahead + kept + j, load(work, source + kept + j) * (load(work, emission + j) * scale)
                )
        source = at.backward + (step * width if keep else 0)
        for kept in range(recent):  # back to each history (j, kept), from each next state
            left, weights = ahead + kept * states * LANES, at.reverse + kept * states * states
            set_products(
                work, source + kept * LANES, recent * LANES, left, LANES, weights, states, states, states
            )
        if tally and step % CHUNK == 0:
            count = min(CHUNK, steps - step)
            for kept in range(recent):
                right = ahead + kept * states * LANES
                for history in range(kept, histories, recent):
                    target = at.expected + history * states * LANES
                    add_products(
                        work, target, LANES, forward + history * LANES, size, right, width, count, states
                    )


@inner
def _pass_back_ends(work: F1, at: Places) -> bool:
    """Start each lane where the next one ended, scaled to give probabilities; say if any start changed."""
    width = at.histories * LANES
    start, forward = at.backward + at.steps * width, at.forward + at.steps * (width + LANES)
    mass = change = spread(0.0)
    for entry in range(0, width, LANES):
        store(work, at.carried + entry, load(work, at.backward + entry + 1))
        put(work, at.carried + entry + LANES - 1, 1.0)
        mass += load(work, at.carried + entry) * load(work, forward + entry)
    for entry in range(0, width, LANES):
        value = load(work, at.carried + entry) / mass
        change = maximum(change, _gap(value, load(work, start + entry)) - 30 * FORGOTTEN * value)
        store(work, start + entry, value)
    return total(change) > 1e-290


@inner
def _sum_chain(point: Point, node: int, at: Places, keep: bool) -> None:
    work, recent = point.scratch, at.histories // at.states
    for oldest in range(at.states):
        for later in range(at.histories):
            put(
                work,
                at.reverse + later * at.states + oldest,
                item(work, at.transition + oldest * recent * at.states + later),
            )
    # A backward guess is forgotten as fast as a forward one, so a short run gives each lane its start.
    memory = _set_forward(point, node, at)
    for entry in range(at.histories):
        store(work, at.backward + (at.steps * at.histories + entry) * LANES, 1.0)
    for run in range(LANES + 1):
        _backward_pass(point, node, at, at.steps if run else min(memory + 1, at.steps), run > 0, keep)
        if not _pass_back_ends(work, at) and run:
            break


@inner
def _sum_independent_rows(point: Point, node: int, at: Places) -> None:
    work = point.scratch
    for j in range(at.states):
        store(work, at.expected + j * LANES, 0.0)
    for step in range(at.steps):
        emission, scale = at.emission + step * at.states * LANES, at.forward + (2 * step + 3) * LANES
        mass = spread(0.0)
        for j in range(0, at.states * LANES, LANES):
            mass += load(work, emission + j)
        store(work, scale, 1.0 / mass)
        for j in range(0, at.states * LANES, LANES):
            store(
                work,
                at.expected + j,
                load(work, at.expected + j) + load(work, emission + j) * load(work, scale),
            )
        _put_means(point, node, at, step, emission, scale, 0)


@inner
def sum_over_paths(point: Point, node: int, at: Places, keep: bool) -> float:
    """The log normaliser. Mean statistics go to the residual, and expected transitions are tallied."""
    work, size = point.scratch, (at.histories + 1) * LANES
    log_scale = _set_emissions(point, node, at)
    if point.terms.order[node]:
        _sum_chain(point, node, at, keep)
    else:
        _sum_independent_rows(point, node, at)
    logs = spread(0.0)
    for step in range(at.steps):
        logs += lanes.log(load(work, at.forward + (step + 2) * size - LANES))
    return log_scale - total(logs)


@inner
def write_rows(point: Point, node: int, at: Places, directions: int) -> None:
    terms, work, states, histories = point.terms, point.scratch, at.states, at.histories
    lags, order, width = terms.layout.lags, terms.order[node], histories * LANES
    history, anchor = _held_history(point, node, at), terms.anchor[node]
    for lane in range(LANES):
        for step in range(at.steps):
            t = lags + lane * at.steps + step
            state = item(point.state, node * terms.width + t) if item(terms.scored, t) else anchor
            index, forward = history * states + state, at.forward + step * (width + LANES) + lane
            factor = item(work, at.transition + index) * item(
                work, at.emission + (step * states + state) * LANES + lane
            )
            if order == 0:
                point.rows[0, t] = point.rows[1, t] = factor * item(work, forward + 3 * LANES)
                continue
            old, history = history * LANES, (index % histories if order > 1 else state)
            new, backward = history * LANES, at.backward + step * width + lane
            factor *= item(work, forward + width)
            put(point.rows, t, factor * item(work, backward + width + new) / item(work, backward + old))
            if directions == BOTH_ROWS:
                later = item(work, forward + width + LANES + new)
                put(point.rows, terms.width + t - order, factor * item(work, forward + old) / later)
    for t in range(0, directions * terms.width, LANES):
        store(point.rows, t, lanes.log(load(point.rows, t)))
