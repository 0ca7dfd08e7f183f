"""Simulated series at the levels of the data.

Each series is fitted given the others, so nothing ties the level of the joint process to the data. Strong
coupling among skewed or discrete series magnifies a small error in theta. Where a trial shows this, theta and
the covariates' slopes are solved again, by simulation, from their likelihood equations given the couplings.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cestgm_bayes.arrays import Floats
from cestgm_bayes.data.residuals import Background, row_means
from cestgm_bayes.families import Constrained
from cestgm_bayes.results.draws import Draws, Parameters

# A mean's squared error, in sampling variances, is 3 by chance: 1 from the path and 2 from the weight of 1/2.
DRIFTED = 15.0
SLIGHT_DRIFT = 0.2  # sds of the statistic; less is let pass
STAGES, STAGE_SWEEPS = 24, 4
PROPORTIONAL_GAIN, INTEGRAL_GAIN = 0.25, 0.08  # over a statistic's long-run variance

# From further offsets, (statistic, row), to the values one stage later; None if they overflow.
type Advance = Callable[[Floats], Floats | None]


class Levels:
    def __init__(self, draws: Draws) -> None:
        self.draws, dataset = draws, draws.dataset
        self.observed = draws.statistics(dataset.values)
        deviations = self.observed - draws.centres(dataset)
        memory = np.abs(Background(dataset).autocorrelation(deviations))
        variance = row_means(deviations**2) * (1 + memory) / (1 - memory)
        # A rate or a shape must stay positive, so those families are left as they are.
        free = np.array([not isinstance(family, Constrained) for family in dataset.families])
        self.gain = np.divide(
            free[draws.layout.statistic_node, None], variance, np.zeros_like(variance), where=variance > 0
        )

    def _shortfall(self, values: Floats) -> Floats:
        return np.nan_to_num(self.observed - self.draws.statistics(values))

    def drifted(self, paths: Iterable[Floats | None]) -> bool:
        """Whether some series' mean in these replicates is further from the data's than chance allows."""
        squares = []
        for values in paths:
            if values is None:
                return True
            squares.append(self._shortfall(values).sum(axis=1) ** 2)
        square, rows = np.mean(squares, axis=0), np.isfinite(self.observed).sum(axis=1)
        material = square > (SLIGHT_DRIFT * rows * np.nanstd(self.observed, axis=1)) ** 2
        return bool((material & (square * self.gain[:, 0] / rows > DRIFTED)).any())

    def matched(self, parameters: Parameters, advance: Advance) -> Parameters:
        """Steer a run by feedback on its shortfall, and keep the mean steering of the second half."""
        layout, dataset = self.draws.layout, self.draws.dataset
        designs = [
            np.vstack([np.ones(dataset.segments[-1]), design - design.mean(axis=1, keepdims=True)])
            for design in dataset.designs
        ]
        inverses = [np.linalg.pinv(design) for design in designs]
        design_of = dataset.design_of[layout.statistic_node]
        steering, integral, mean = np.zeros((3, *self.observed.shape))
        for stage in range(STAGES):
            if (values := advance(steering)) is None:
                return parameters
            error = self.gain * self._shortfall(values)
            for index, (design, inverse) in enumerate(zip(designs, inverses, strict=True)):
                error[design_of == index] = error[design_of == index] @ inverse @ design
            integral += INTEGRAL_GAIN * error
            steering = integral + PROPORTIONAL_GAIN * error
            mean += (stage >= STAGES // 2) * steering / (STAGES // 2)
        x = parameters.x.copy()
        for node, index in enumerate(dataset.design_of):
            change = (mean[layout.statistics_of(node)] @ inverses[index]).T
            x[layout.core_parts(node)[0]] += change[0]
            x[layout.group(layout.nodes + node)] += change[1:].ravel()
        return replace(parameters, x=x)
