"""tigramite's PCMCI+ and BDgraph's `bdgraph.mpl`, each on one core.

They need `uv pip install --group benchmarks`, and R with BDgraph (Debian's `r-cran-bdgraph`).
"""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.generators import Sample
from benchmarks.scoring import scores, upper

PCMCI_LEVEL, BDGRAPH_ITERATIONS = 0.01, 5000
BDGRAPH = """
arguments <- commandArgs(TRUE)
suppressMessages(library(BDgraph))
window <- scale(read.csv(arguments[1], header = FALSE))
set.seed(1)
clock <- system.time(fit <- bdgraph.mpl(window, iter = as.integer(arguments[2]), cores = 1, verbose = FALSE))
write.table(plinks(fit, round = 10), arguments[1], sep = ",", row.names = FALSE, col.names = FALSE)
cat(clock[["elapsed"]])
"""


@dataclass(frozen=True)
class Ranking:
    score: np.ndarray  # (pair,)
    chosen: np.ndarray
    seconds: float

    def scores(self, sample: Sample) -> dict[str, float]:
        return scores(self.score, self.chosen, upper(sample.truth))


def _numbers(sample: Sample) -> np.ndarray:
    """Both peers take their data as Gaussian, so counts get their square root."""
    values = sample.frame.astype(float).to_numpy(copy=True)
    counts = (values % 1 == 0).all(axis=0) & (values.min(axis=0) >= 0) & (values.max(axis=0) > 8)
    values[:, counts] = np.sqrt(values[:, counts])
    return values


def _by_pair(links: np.ndarray) -> np.ndarray:
    """The largest of (series, series, lag), in either direction."""
    largest = links.max(axis=2)
    return upper(np.maximum(largest, largest.T))


def pcmci(sample: Sample) -> Ranking:
    """With partial correlations. A pair's score comes from its smallest p-value."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    values, began = _numbers(sample), time.perf_counter()
    found = PCMCI(DataFrame(values), ParCorr()).run_pcmciplus(
        tau_max=sample.options.get("lags", 1), pc_alpha=PCMCI_LEVEL
    )
    return Ranking(_by_pair(-found["p_matrix"]), _by_pair(found["graph"] != ""), time.perf_counter() - began)


def bdgraph(sample: Sample, iterations: int = BDGRAPH_ITERATIONS) -> Ranking:
    """On the window t-d .. t+d. A pair's score is its most probable link that touches time t.

    The seconds leave out starting R and passing the data.
    """
    values, lags = _numbers(sample), sample.options.get("lags", 1)
    (rows, count), width = values.shape, 2 * lags + 1
    with TemporaryDirectory() as folder:
        path, script = Path(folder, "window.csv"), Path(folder, "mpl.R")
        script.write_text(BDGRAPH)
        np.savetxt(path, np.hstack([values[t : rows - 2 * lags + t] for t in range(width)]), "%.8g", ",")
        seconds = subprocess.check_output(
            ["Rscript", script, path, str(iterations)], env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        links = np.loadtxt(path, delimiter=",")
    links = np.maximum(links, links.T).reshape(width, count, width, count)[lags].transpose(0, 2, 1)
    score = _by_pair(links)
    return Ranking(score, score > 0.5, float(seconds))


PEERS = {"BDgraph mpl": bdgraph, "PCMCI+": pcmci}
