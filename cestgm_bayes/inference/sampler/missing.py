"""Drawing missing cells from their site conditionals, cut off at the ends of the segment."""

import math
from dataclasses import dataclass

import numpy as np

from cestgm_bayes.arrays import F2, I1
from cestgm_bayes.compiled.jit import inner, kernel
from cestgm_bayes.compiled.record import Record
from cestgm_bayes.families import Law
from cestgm_bayes.inference.encoding import Encoding
from cestgm_bayes.inference.layout import pointers
from cestgm_bayes.inference.terms.closed import gamma_shape
from cestgm_bayes.inference.terms.finite import own_weight
from cestgm_bayes.inference.terms.node import block_view, own_lags_at, precision_of, statistics_of
from cestgm_bayes.inference.terms.records import FINITE, NORMAL, Point

REACH = 1.0  # how far beyond its observed range, in sds, a series may be drawn: a gap cannot blow up


@dataclass(frozen=True, eq=False)
class Gaps(Record):
    start: I1  # (node + 1,) into the cells
    row: I1
    segment: I1
    subject: I1
    limits: F2  # (statistic, 2) on the deviations

    @classmethod
    def of(cls, encoding: Encoding) -> "Gaps":
        dataset, layout = encoding.dataset, encoding.layout
        missing = np.isnan(dataset.values)
        row = np.nonzero(missing)[1]
        segment = np.searchsorted(dataset.segments, row, side="right") - 1
        limits = np.zeros((layout.statistic_start[-1], 2))
        for node in np.flatnonzero(missing.any(axis=1)):
            own = layout.statistics_of(node)
            seen = encoding.completion.deviation[own, np.flatnonzero(~missing[node])]
            limits[own] = np.column_stack([seen.min(axis=1) - REACH, seen.max(axis=1) + REACH])
        return cls(pointers(missing.sum(axis=1)), row, segment, dataset.segment_subject[segment], limits)


@inner
def _site_field(point: Point, gaps: Gaps, node: int, cell: int, i: int) -> float:
    terms, x, t = point.terms, point.x, gaps.row[cell]
    layout = terms.layout
    first, count = statistics_of(layout, node)
    earliest = max(-layout.lags, terms.segments[gaps.segment[cell]] - t)
    latest = min(layout.lags, terms.segments[gaps.segment[cell] + 1] - 1 - t)
    field = x[layout.group_start[node] + i]
    if point.effects.shape[1]:
        field += point.effects[first + i, gaps.subject[cell]]
    at = layout.group_start[layout.nodes + node]
    for column in range((layout.group_start[layout.nodes + node + 1] - at) // count):
        field += x[at + column * count + i] * terms.design[terms.design_start[node] + column, t]
    at = own_lags_at(layout, node)
    for j in range(count):
        for lag in range(latest):
            field += x[at + (lag * count + i) * count + j] * point.deviation[first + j, t + lag + 1]
        for lag in range(-earliest):
            field += x[at + (lag * count + j) * count + i] * point.deviation[first + j, t - lag - 1]
    for place in range(point.degree[node]):
        other, at, lag_step, own_step, other_step = block_view(layout, point.neighbours[node, place], node)
        other_first, other_count = statistics_of(layout, other)
        for j in range(other_count):
            for lag in range(earliest, latest + 1):
                field += (
                    x[at + lag * lag_step + i * own_step + j * other_step]
                    * point.deviation[other_first + j, t + lag]
                )
    return field


@inner
def _draw_state(point: Point, rng: np.random.Generator, node: int, t: int) -> None:
    """The scratch starts with the states' own weights, and the field's first column is this cell's."""
    terms, work = point.terms, point.scratch
    first, count = statistics_of(terms.layout, node)
    base = terms.state_start[node]
    states = terms.state_start[node + 1] - base
    if terms.quadratic[node]:
        point.field[0, 0] += precision_of(point, node) * terms.centre[first, t]
    largest, mass = -np.inf, 0.0
    for j in range(states):
        work[states + j] = work[j]
        for i in range(count):
            work[states + j] += point.field[i, 0] * terms.state_statistics[base + j, i]
        largest = max(largest, work[states + j])
    for j in range(states):
        mass += math.exp(work[states + j] - largest)
        work[states + j] = mass
    state, level = 0, rng.random() * mass
    while state < states - 1 and work[states + state] <= level:
        state += 1
    point.state_count[base + point.state[node, t]] -= terms.scored[t]
    point.state_count[base + state] += terms.scored[t]
    point.state[node, t] = state
    for i in range(count):
        point.deviation[first + i, t] = terms.state_statistics[base + state, i] - terms.centre[first + i, t]


@kernel
def _draw_closed(point: Point, rng: np.random.Generator, gaps: Gaps, node: int, t: int) -> None:
    terms = point.terms
    first, law = terms.layout.statistic_start[node], terms.law[node]
    natural = terms.natural[first] + point.field[0, 0] / terms.unit[first]
    highest = (gaps.limits[first, 1] + terms.centre[first, t]) * terms.unit[first]
    if law == Law.BINOMIAL:
        statistic = float(
            rng.binomial(int(terms.trials[terms.trials_of[node], t]), 1 / (1 + math.exp(-natural)))
        )
    elif law == Law.POISSON:
        statistic = float(rng.poisson(min(math.exp(natural), max(highest, 1.0))))
    elif law == Law.BETA:
        other = terms.natural[first + 1] + point.field[1, 0] / terms.unit[first + 1]
        if not min(natural, other) > -1.0:
            return
        share = min(max(rng.beta(natural + 1, other + 1), 1e-15), 1 - 1e-15)
        statistic = math.log(share)
        point.deviation[first + 1, t] = (
            math.log1p(-share) / terms.unit[first + 1] - terms.centre[first + 1, t]
        )
    elif natural > 0.0:
        statistic = -rng.standard_gamma(gamma_shape(point, node)) / natural
    else:
        return
    point.deviation[first, t] = statistic / terms.unit[first] - terms.centre[first, t]


@kernel
def impute(point: Point, rng: np.random.Generator, gaps: Gaps, closed: bool | None) -> None:
    """Redraw every missing cell; the terms are then out of date. `closed=None` leaves out those laws."""
    terms = point.terms
    for node in range(terms.layout.nodes):
        first, count = statistics_of(terms.layout, node)
        for j in range(terms.state_start[node + 1] - terms.state_start[node]):
            point.scratch[j] = own_weight(point, node, j)
        for cell in range(gaps.start[node], gaps.start[node + 1]):
            t = gaps.row[cell]
            for i in range(count):
                point.field[i, 0] = _site_field(point, gaps, node, cell, i)
            if terms.kind[node] == NORMAL:
                variance = 1 / precision_of(point, node)
                value = point.field[0, 0] * variance + math.sqrt(variance) * rng.standard_normal()
                point.deviation[first, t] = min(max(value, gaps.limits[first, 0]), gaps.limits[first, 1])
            elif terms.kind[node] == FINITE:
                _draw_state(point, rng, node, t)
            elif closed is not None:
                _draw_closed(point, rng, gaps, node, t)


def redraw_gaps(point: Point, rng: np.random.Generator, gaps: Gaps) -> None:
    if len(gaps.row):
        impute(point, rng, gaps, True if point.terms.kind.max() > FINITE else None)
