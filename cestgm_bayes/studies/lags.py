"""The lag order, by cross-validation."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from cestgm_bayes.arguments import whole_number
from cestgm_bayes.errors import InputError
from cestgm_bayes.inference.prior import SpikeAndSlab
from cestgm_bayes.inference.problem import Problem
from cestgm_bayes.studies.parallel import load_kernels, run_all
from cestgm_bayes.studies.source import Source, build_quietly
from cestgm_bayes.studies.validation import Scoring, cross_validate, ranking

FOLDS = 5
FIRST_TRIED, MOST_TRIED = 3, 8  # by lags="auto"


def _learned_prior(problem: Problem) -> SpikeAndSlab:
    """The slab that a fit at this order would use. A wider one overcharges a longer order for its zeros.

    Constrained families keep the usual scale: a wrong order can show a forbidden sign, which a fit refuses.
    """
    problem = replace(problem)  # a copy, whose plan is freed at once
    if problem.prior.scale is not None or problem.encoding.sign.any():
        return problem.prior
    load_kernels(problem.encoding)
    return replace(problem.prior, scale=problem.plan.slab_scale)


def compare_lags(
    problem: Problem, source: Source, orders: Iterable[int], folds: int, executor: Any
) -> pd.DataFrame:
    listed = list(orders) if isinstance(orders, Iterable) else []
    lags = sorted({whole_number(order, "A lag order", 0) for order in listed})
    if len(lags) < 2:
        raise InputError(f"List two or more lag orders to compare, such as [0, 1, 2], not {orders!r}.")
    problems = [replace(problem, dataset=source.with_lags(order)) for order in lags]
    priors = run_all(_learned_prior, [(candidate,) for candidate in problems], executor)
    problems = [replace(candidate, prior=prior) for candidate, prior in zip(problems, priors, strict=True)]
    table = ranking(cross_validate(problems, folds, Scoring(), executor))
    table.insert(0, "lags", lags)
    return table


def choose_lags(
    frame: Any, options: dict[str, Any], prior: SpikeAndSlab, conditionals: str
) -> tuple[int, pd.DataFrame]:
    """Compare 0 to 3 lags, or as many as the data allow, and more while the largest is chosen."""
    source = Source(frame, options, build_quietly(frame, options | {"lags": 1}))
    problem = Problem(source.dataset, prior, conditionals)
    for most in range(FIRST_TRIED, 0, -1):
        try:
            table = compare_lags(problem, source, range(most + 1), FOLDS, None)
            break
        except InputError as error:
            if most == 1:
                raise InputError(
                    f"lags='auto' cannot compare even 0 and 1; state a number. {error}"
                ) from None
    while table["chosen"].iloc[-1] and FIRST_TRIED <= most < MOST_TRIED:
        most = min(most + 2, MOST_TRIED)
        try:
            table = compare_lags(problem, source, range(most + 1), FOLDS, None)
        except InputError:
            break
    return int(table["lags"][table["chosen"]].item()), table
