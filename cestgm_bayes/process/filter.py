"""The law of a process's unobserved cells, given the observed ones."""

from typing import TYPE_CHECKING, Any

from cestgm_bayes.process.filter_base import Estimates, Filter
from cestgm_bayes.process.filter_grid import GridFilter
from cestgm_bayes.process.filter_kalman import KalmanFilter
from cestgm_bayes.process.operator import build_operator
from cestgm_bayes.process.operator_gaussian import GaussianOperator
from cestgm_bayes.process.operator_grid import GridOperator
from cestgm_bayes.process.operator_input import read_rows
from cestgm_bayes.process.operator_search import MAX_ENTRIES, TOLERANCE

if TYPE_CHECKING:
    from cestgm_bayes.process.process import Process

__all__ = ["Estimates", "Filter", "run_filter"]


def run_filter(
    process: "Process",
    observed: Any,
    *,
    tolerance: float = TOLERANCE,
    max_entries: int = MAX_ENTRIES,
    **options: Any,
) -> Filter:
    """Filter consecutive rows, in which absent columns and NaN cells are unobserved.

    The options are those of `build_operator`.
    """
    values, index = read_rows(process, observed, "observed")
    operator = build_operator(process, tolerance=tolerance, max_entries=max_entries, **options)
    if isinstance(operator, GaussianOperator):
        return KalmanFilter(operator, values, index)
    assert isinstance(operator, GridOperator)
    return GridFilter(operator, values, index, tolerance, max_entries)
