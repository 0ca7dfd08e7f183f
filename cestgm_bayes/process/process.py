"""The labelled face of a process; the work is done by the modules beside it."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from cestgm_bayes.arrays import Floats
from cestgm_bayes.families import Family
from cestgm_bayes.process.parameters import Key, read_blocks, read_series


class Process:
    """A conditionally exponential stationary graphical model with known values.

    `theta[a]` lists the coefficients of a's interaction statistics, then of its own ones.
    `phi[a, b, lag]` is the block in s_a(x_t)' block s_b(x_{t+lag}); blocks not given are zero.
    """

    def __init__(
        self,
        families: Mapping[str, Family | str | Mapping[str, Any]],
        theta: Mapping[str, Any],
        phi: Mapping[Key, Any] | None = None,
    ) -> None:
        self.families, self.theta = read_series(families, theta)
        self.phi = read_blocks({} if phi is None else phi, self.families)
        self.names = tuple(self.families)
        self.lags = max((lag for _, _, lag in self.phi), default=0)
        self.slices: dict[str, slice] = {}
        self.statistic_count = 0
        for name, family in self.families.items():
            start = self.statistic_count
            self.statistic_count += len(family.statistic_names)
            self.slices[name] = slice(start, self.statistic_count)

    def coupling(self) -> Floats:
        """C, (lags + 1, S, S), in the energy sum_t s_t' C[0] s_t / 2 + sum_{l >= 1} s_t' C[l] s_{t+l}."""
        coupling = np.zeros((self.lags + 1, self.statistic_count, self.statistic_count))
        for (source, target, lag), block in self.phi.items():
            coupling[lag, self.slices[source], self.slices[target]] = block
        coupling[0] += coupling[0].T.copy()
        return coupling

    def operator(self, **options: Any) -> Any:
        """The transfer operator: spectral radius, decay rate, marginals, kernels and mixing."""
        return import_module("cestgm_bayes.process.operator").build_operator(self, **options)

    def filter(self, observed: Any, **options: Any) -> Any:
        """The distribution of the other series, given the observed ones."""
        return import_module("cestgm_bayes.process.filter").run_filter(self, observed, **options)

    def __repr__(self) -> str:
        series = [f"{name}: {self.families[name]}, theta {_short(self.theta[name])}" for name in self.names]
        blocks = [
            f"{source}[t], {target}[t{f'+{lag}' if lag else ''}]: phi {_short(block)}"
            for (source, target, lag), block in self.phi.items()
        ]
        title = f"Process of {len(series)} series with {self.lags} lag{'' if self.lags == 1 else 's'}"
        return "\n  ".join([title, *_first(series), *_first(blocks)])


def _short(values: Floats) -> str:
    values = values.squeeze()
    return "[" + ", ".join(map(_short, values)) + "]" if values.ndim else f"{values:.4g}"


def _first(lines: list[str], shown: int = 20) -> list[str]:
    return lines if len(lines) <= shown else [*lines[:shown], f"... and {len(lines) - shown} more"]
