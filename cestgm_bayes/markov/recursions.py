"""The compiled passes along a path: simulation, filtering and smoothing."""

import numpy as np

from cestgm_bayes.arrays import F1, F2, I1
from cestgm_bayes.compiled.jit import kernel


@kernel
def walk(cumulative: F2, state: int, uniforms: F1) -> I1:
    """The symbols drawn from `state` on; row i of `cumulative` is the distribution function after state i.

    A state is the last few symbols, read as the digits of one number. With a square table it is the last.
    """
    states, symbols = cumulative.shape
    path = np.empty(uniforms.size, dtype=np.int64)
    for time in range(uniforms.size):
        row = cumulative[state]
        path[time] = np.searchsorted(row, uniforms[time] * row[-1], side="right")
        state = (state * symbols + path[time]) % states
    return path


@kernel
def forward(transition: F2, start: F1, likelihood: F2) -> tuple[F2, F1]:
    """The filter, and each observation's probability given the earlier ones. Stops at an impossible one."""
    filtered = np.zeros_like(likelihood)
    evidence = np.zeros(len(likelihood))
    predicted = start
    for time in range(len(likelihood)):
        joint = predicted * likelihood[time]
        evidence[time] = joint.sum()
        if evidence[time] == 0:
            break
        for state in range(start.size):
            filtered[time, state] = joint[state] / evidence[time]
        predicted = filtered[time] @ transition
    return filtered, evidence


@kernel
def backward(transition: F2, filtered: F2) -> F2:
    """The smoother, from the filter."""
    smoothed = filtered.copy()
    for time in range(len(filtered) - 2, -1, -1):
        ratio = filtered[time] @ transition
        for state in range(ratio.size):
            if ratio[state] > 0:
                ratio[state] = smoothed[time + 1, state] / ratio[state]
        revision = transition @ ratio
        for state in range(ratio.size):
            smoothed[time, state] *= revision[state]
    return smoothed
