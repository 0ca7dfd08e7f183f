"""Short fits of which only the table of edges is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from cestgm_bayes.arguments import Seed, generator, whole_number
from cestgm_bayes.data.dataset import Dataset
from cestgm_bayes.inference.encoding import layout_of
from cestgm_bayes.inference.problem import Problem
from cestgm_bayes.results.draws import Draws
from cestgm_bayes.results.edges import edge_table
from cestgm_bayes.studies.parallel import load_kernels, run_all

COLUMNS = ["source", "target", "probability", "mcse", "bayes_factor", "strength", "sign"]


class SamplingOptions(TypedDict, total=False):
    draws: int
    tune: int
    chains: int
    random_seed: Seed
    executor: Any


@dataclass(frozen=True)
class Sampling:
    """How each fit of a study is run."""

    draws: int
    tune: int
    chains: int
    seed: int
    executor: Any

    @classmethod
    def of(
        cls,
        draws: int = 500,
        tune: int = 250,
        chains: int = 2,
        random_seed: Seed = None,
        executor: Any = None,
    ) -> "Sampling":
        return cls(
            whole_number(draws, "draws", 1),
            whole_number(tune, "tune", 0),
            whole_number(chains, "chains", 1),
            int(generator(random_seed).integers(2**32)),
            executor,
        )

    def edge_tables(self, problems: Sequence[Problem]) -> list[pd.DataFrame]:
        """For each problem, a row per pair in the order of the pairs."""
        tasks = [
            (problem, self.draws, self.tune, self.chains, self.seed + number)
            for number, problem in enumerate(problems)
        ]
        return run_all(_edges, tasks, self.executor)


def _edges(problem: Problem, draws: int, tune: int, chains: int, seed: int) -> pd.DataFrame:
    problem = replace(problem)  # a copy, whose plan is freed as soon as this fit ends
    load_kernels(problem.encoding)
    posterior, _ = problem.sample(draws, tune, chains, seed, cores=1)
    return edge_table(Draws(problem.dataset, posterior)).sort_index()[COLUMNS]


def stacked(tables: Sequence[pd.DataFrame], labels: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """One long table, with each part's labels as its first columns."""
    parts = [table.assign(**label)[[*label, *table]] for table, label in zip(tables, labels, strict=True)]
    return pd.concat(parts, ignore_index=True)


def pair_names(dataset: Dataset) -> pd.DataFrame:
    names, layout = np.array(dataset.names, dtype=object), layout_of(dataset)
    return pd.DataFrame({"source": names[layout.first], "target": names[layout.second]})
