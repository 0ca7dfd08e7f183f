"""Everything that sampling needs, worked out once from a dataset and a pilot fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from cestgm_bayes.arrays import Bools, Floats, Ints
from cestgm_bayes.data.dataset import Dataset
from cestgm_bayes.errors import InputError
from cestgm_bayes.inference.encoding import Completion, Encoding, compressed
from cestgm_bayes.inference.layout import pointers, ranges
from cestgm_bayes.inference.pilot.calibration import node_weights, pair_corrections
from cestgm_bayes.inference.pilot.guide import make_guide, mend
from cestgm_bayes.inference.pilot.linearise import Linearised
from cestgm_bayes.inference.pilot.newton import Penalty
from cestgm_bayes.inference.pilot.profile import profile_blocks
from cestgm_bayes.inference.pilot.sandwich import Sandwich
from cestgm_bayes.inference.pilot.search import FINE, Pilot
from cestgm_bayes.inference.pilot.signs import make_feasible, refuse_forbidden_signs
from cestgm_bayes.inference.pilot.slab import slab_of
from cestgm_bayes.inference.prior import SpikeAndSlab
from cestgm_bayes.inference.sampler.missing import Gaps
from cestgm_bayes.inference.sampler.records import Guide
from cestgm_bayes.inference.target import Target
from cestgm_bayes.inference.terms.records import Terms

type Weights = Literal["auto"] | float | Mapping[str, float]


@dataclass(frozen=True)
class Plan:
    terms: Terms
    completion: Completion  # the pilot's
    gaps: Gaps
    target: Target
    guide: Guide
    subject_information: Floats
    # The pilot fit.
    x: Floats
    on: Bools
    effects: Floats
    subject_variance: Floats
    prior_log_odds: Floats  # (pair,) at the prior mean; 0 for a forced pair
    log_odds: Floats  # (pair,) rough posterior log odds
    scaled_positions: Ints  # the parameters whose intervals have a sandwich scale
    interval_scales: Floats


def fixed_weights(weights: Weights, dataset: Dataset) -> Floats | None:
    if isinstance(weights, str) and weights == "auto":
        return None
    given = dict(weights) if isinstance(weights, Mapping) else dict.fromkeys(dataset.names, weights)
    if given.keys() != set(dataset.names) or not all(
        isinstance(w, Real) and 0 <= float(w) < np.inf for w in given.values()
    ):
        raise InputError(
            f"weights must be 'auto', a number such as 0.5, or a number for every series; not {weights!r}."
        )
    return np.array([given[name] for name in dataset.names], dtype=float)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> Any:
    """BLAS rounds differently on different numbers of threads, and the draws must not depend on that."""
    return _thread_pools().limit(limits=1)


def make_plan(encoding: Encoding, prior: SpikeAndSlab, weight: Floats | None) -> Plan:
    """`weight=None` asks for node weights and pair corrections from the pilot."""
    layout, rows = encoding.layout, encoding.terms.scored_count
    edges = prior.resolve(encoding.dataset.names, layout, encoding.possible)
    pilot = Pilot(encoding, prior, edges)
    point, candidates = pilot.point, pilot.search()
    near, squared = candidates.near, layout.block_size**2
    # Squared scores are taken while doubtful blocks are still zero, so that a few wild rows cannot fit
    # themselves away. The information is taken once they are fitted, as rare events need.
    calibrate = weight is None
    if calibrate:
        squares = Linearised(point, near, scores=True).local.squares
    pilot.fit(candidates.notable, FINE)
    around = Linearised(point, near, scores=True)
    mend(around)
    if weight is None:
        weight = node_weights(around, squares, rows)

    slab = slab_of(encoding, pilot.residual, prior, np.arange(layout.pairs))
    near_slab = slab.precision[ranges(pointers(squared)[near], squared[near])]
    penalty = Penalty.of(layout, near, pilot.own_precision, near_slab, prior.df)
    target = Target(
        weight=weight,
        own_precision=pilot.own_precision,
        sign=encoding.sign,
        df=float(prior.df),
        matrix_start=pointers(squared),
        slab=slab.precision,
        slab_constant=slab.constant,
        correction=np.zeros(layout.pairs),
        log_odds=edges.log_odds,
        learned=edges.learned,
        beta=np.array(edges.beta),
        subject_mean=pilot.subject_mean,
    )
    guide = make_guide(pilot, around, penalty, weight)
    if calibrate and len(near):
        profiles = profile_blocks(point, target, guide, around)
        target.correction[near] = pair_corrections(around, squares, profiles, near_slab, weight, rows)
    sandwich = Sandwich(pilot, around, penalty, weight)
    refuse_forbidden_signs(sandwich)
    scales = sandwich.interval_scales()
    make_feasible(point, encoding.sign)
    terms, completion = compressed(replace(encoding, completion=Completion(point.deviation, point.state)))
    prior_log_odds = np.nan_to_num(edges.mean_log_odds, posinf=0.0, neginf=0.0)
    return Plan(
        terms=terms,
        completion=completion,
        gaps=pilot.gaps,
        target=target,
        guide=guide,
        subject_information=pilot.subject_information,
        x=point.x,
        on=point.on,
        effects=point.effects,
        subject_variance=pilot.subject_variance,
        prior_log_odds=prior_log_odds,
        log_odds=candidates.evidence + prior_log_odds,
        scaled_positions=sandwich.positions,
        interval_scales=scales,
    )
