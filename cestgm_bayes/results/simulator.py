"""Gibbs runs under a posterior's draws: what replicates, forecasts and checks share."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cestgm_bayes.arguments import Executor, Seed, require_executor, run_tasks, seed_streams, whole_number
from cestgm_bayes.arrays import Bools, Floats, Ints
from cestgm_bayes.data.dataset import Dataset
from cestgm_bayes.errors import ConvergenceWarning, InputError
from cestgm_bayes.inference.layout import pointers
from cestgm_bayes.process import Process
from cestgm_bayes.process.burn_in import BurnIn, measure_burn_in
from cestgm_bayes.process.sampler import gibbs
from cestgm_bayes.process.simulation import MAX_CELLS
from cestgm_bayes.process.updates import values_from
from cestgm_bayes.results.draws import Draws, Parameters
from cestgm_bayes.results.processes import as_process
from cestgm_bayes.results.stationarity import Stationarity

MOST_SWEEPS = 2048


@dataclass(frozen=True)
class Run:
    """All that `gibbs` needs but the parameters. It is small enough to send to a worker."""

    start: Floats
    fixed: Bools
    trials: dict[str, Floats]
    lengths: Ints
    outside: Floats
    sweeps: int
    overrelaxation: float
    wanted: slice  # the rows to return
    copies: int

    def draw(self, process: Process, offsets: Floats | None, seed: np.random.SeedSequence) -> Floats:
        """(copy, series, row)"""
        values = gibbs(
            process,
            np.tile(self.start, self.copies),
            self.sweeps,
            np.random.default_rng(seed),
            fixed=np.tile(self.fixed, self.copies),
            offsets=None if offsets is None else np.tile(offsets, self.copies),
            trials={name: np.tile(trials, self.copies) for name, trials in self.trials.items()},
            boundaries=pointers(np.tile(self.lengths, self.copies)),
            outside=self.outside,
            overrelaxation=self.overrelaxation,
        )
        return values.reshape(len(values), self.copies, -1)[..., self.wanted].transpose(1, 0, 2).copy()


class Simulator:
    def __init__(self, draws: Draws) -> None:
        self.draws, self.stationarity = draws, Stationarity(draws)

    @cached_property
    def process(self) -> Process:
        return as_process(self.draws, self.stationarity.repaired(self.draws.typical()))

    def stationary_draws(self, count: int) -> list[Parameters]:
        """`count` evenly spaced draws, with repeats if there are fewer."""
        chosen = self.draws.spread_out(whole_number(count, "draws"))
        repaired = [self.stationarity.repaired(self.draws.parameters(draw)) for draw in chosen]
        return [repaired[index % len(repaired)] for index in range(count)]

    @cached_property
    def plan(self) -> BurnIn:
        """Measured once, on the typical process."""
        plan = measure_burn_in(self.process)
        if not plan.settled or plan.sweeps > MOST_SWEEPS:
            warnings.warn(
                "The fitted process mixes so slowly that simulated values may not have reached its law. "
                "Model trends with covariates, or difference the series.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return plan._replace(sweeps=min(plan.sweeps, MOST_SWEEPS))

    def redraw(
        self,
        parameters: list[Parameters],
        dataset: Dataset,
        fixed: Bools,
        random_seed: Seed,
        executor: Executor | None = None,
        *,
        wanted: slice = slice(None),
        copies: int = 1,
    ) -> Floats:
        """The cells that are not `fixed`, `copies` times under each set of values: (path, series, row)."""
        draws, seeds = self.draws, seed_streams(random_seed, len(parameters))
        require_executor(executor)
        if copies * max(dataset.values.size, len(parameters) * dataset.values[:, wanted].size) > MAX_CELLS:
            raise InputError(f"One call simulates at most {MAX_CELLS:,} values. Ask for fewer.")
        run = Run(
            self._start(dataset),
            fixed,
            {dataset.names[node]: trials for node, trials in dataset.trials.items()},
            np.diff(dataset.segments),
            draws.posterior.centre_average,
            self.plan.sweeps // 2,  # a run that starts at the data has only to forget them
            self.plan.overrelaxation,
            wanted,
            copies,
        )

        def task(values: Parameters, seed: np.random.SeedSequence) -> tuple:
            offsets = draws.offsets(values, dataset)
            return run, as_process(draws, values), offsets if offsets.any() else None, seed

        return np.concatenate(run_tasks(executor, Run.draw, map(task, parameters, seeds)))

    def _start(self, dataset: Dataset) -> Floats:
        """The data, with typical values in the gaps."""
        draws, centres = self.draws, self.draws.centres(dataset)
        typical = np.repeat(self.plan.start[:, None], dataset.values.shape[1], axis=1)
        for node in draws.quadratic_nodes:
            typical[node] = values_from(dataset.families[node], centres[draws.layout.statistic_start[node]])
        return np.where(np.isnan(dataset.values), typical, dataset.values)
