import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def ar(rng):
    """Independent stationary AR(1) columns a, b, ... of unit variance."""

    def draw(rows, columns=2, persistence=0.0):
        noise = rng.normal(size=(rows + 200, columns)) * np.sqrt(1 - persistence**2)
        values = lfilter([1], [1, -persistence], noise, axis=0)[200:]
        return pd.DataFrame(values, columns=list("abcdefghijklmnopqrstuvwxyz"[:columns]))

    return draw
