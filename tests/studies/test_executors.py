from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import cestgm_bayes as cg


@pytest.fixture(params=["one thread", "dask"])
def executor(request):
    if request.param == "one thread":
        with ThreadPoolExecutor(1) as pool:
            yield pool
        return
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client.get_executor()


def test_results_do_not_depend_on_the_executor(linked, quick, executor):
    """Up to rounding: another process may link the compiled sums differently."""
    frame = linked(160, 0)
    model = cg.Model(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05), families="gaussian")
    for study in (
        lambda **on: model.compare_lags([0, 1], folds=2, **on),
        lambda **on: model.compare_families({"a": "continuous"}, folds=2, **on),
        lambda **on: model.compare_groups(np.arange(160) < 80, **on),
        lambda **on: model.sensitivity([0.3], [], [2], **quick, **on),
        lambda **on: model.windows(80, 80, **quick, **on),
        lambda **on: model.null_run(2, **quick, **on).edges,
    ):
        pd.testing.assert_frame_equal(study(), study(executor=executor), rtol=1e-8, atol=0)
