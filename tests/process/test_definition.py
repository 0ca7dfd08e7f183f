"""Building a process, its graph and its model file."""

from datetime import date
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cestgm_bayes as cg
from cestgm_bayes.families import Bernoulli, Continuous, family_from
from cestgm_bayes.process import separated

MODELS = Path(__file__).parents[2] / "models"
FAMILIES = [
    *["gaussian", "continuous", "positive", "proportion", "bernoulli", "binomial(8)", "ordinal(4)"],
    *["count", "count(sqrt)", "poisson", "exponential", "gamma", "beta"],
    Bernoulli([False, True]),
    Continuous((0.0, 1.0, 5.0), (-1.0, 0.0, 1.0)),
    cg.Categorical(["a b", 'q"', 3]),
    cg.ExponentialFamily("short", [0, 1, 3], np.sqrt, own_statistics=np.square),
    cg.ExponentialFamily("angle", cg.Interval(0, 6), lambda x: [np.cos(x), np.sin(x)]),
]


def test_layout():
    process = cg.Process(
        {"c": "categorical", "g": "gaussian"},
        {"c": (0, 0), "g": (0, 1)},
        {("g", "c", 0): [1, 2], ("c", "g", 2): [3, 4]},
    )
    assert (process.lags, process.slices) == (2, {"c": slice(0, 2), "g": slice(2, 3)})
    assert process.families["c"] == cg.Categorical(3)
    expected = [[[0, 0, 1], [0, 0, 2], [1, 2, 0]], np.zeros((3, 3)), [[0, 0, 3], [0, 0, 4], [0, 0, 0]]]
    np.testing.assert_array_equal(process.coupling(), expected)
    assert "c[t], g[t+2]: phi [3, 4]" in repr(process)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"families": {}}, "families must map"),
        ({"families": {"x": "normal", "y": "beta"}}, "Unknown family"),
        ({"families": {"x": "binomial(n)", "y": "beta"}}, "one number"),
        ({"families": {"x": "ordinal(99999999999)", "y": "beta"}}, "at most"),
        ({"theta": {"x": 0}}, "same series"),
        ({"theta": {"x": 0, "y": 1}}, "must list 2"),
        ({"theta": {"x": np.nan, "y": (1, 1)}}, "finite"),
        ({"phi": {("x", "z", 1): 1}}, "unknown series 'z'"),
        ({"phi": {("x", "x"): 1}}, "source, target, lag"),
        ({"phi": {("x", "x", 0): 1}}, "itself"),
        ({"phi": {("x", "x", -1): 1}}, "negative lag"),
        ({"phi": {("x", "x", 10**6): 1}}, "limit"),
        ({"phi": {("x", "y", 1): 1}}, "1 × 2"),
        ({"phi": {("x", "y", 0): [1, 1], ("y", "x", 0): [1, 1]}}, "one block"),
    ],
)
def test_bad_definitions(change, message):
    with pytest.raises(cg.InputError, match=message):
        cg.Process(**{"families": {"x": "bernoulli", "y": "beta"}, "theta": {"x": 0, "y": (1, 1)}} | change)


def test_graphs_and_separation():
    phi = {("a", "b", 2): 1, ("b", "c", 0): 1, ("a", "a", 1): 1, ("a", "d", 1): 0}
    process = cg.Process(dict.fromkeys("abcd", "bernoulli"), dict.fromkeys("abcd", 0), phi)
    assert list(process.graph()) == list("abcd")
    assert list(process.graph().edges) == [("a", "b"), ("b", "c")]
    unrolled = process.unrolled_graph(3)
    assert (len(unrolled), len(unrolled.edges)) == (12, 6)
    assert set(unrolled["a", 0]) == {("a", 1), ("b", 2)}
    assert process.separates("a", ["c", "d"], given="b")
    assert not process.separates("a", "c", given={"d"})
    for sets, message in [
        (("a", "z"), "no series"),
        (("a", "b", "a"), "two of the sets"),
        (("a", []), "at least"),
    ]:
        with pytest.raises(cg.InputError, match=message):
            process.separates(*sets)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=12), st.sets(st.integers(3, 6)))
def test_separation_is_the_lack_of_a_path(edges, blocked):
    graph = nx.empty_graph(7)
    graph.add_edges_from(edges)
    graph.remove_nodes_from(blocked)
    joined = nx.has_path(graph, 0, 2) or nx.has_path(graph, 1, 2)
    assert separated(7, edges, [0, 1], [2], sorted(blocked)) != joined


@pytest.mark.parametrize("family", FAMILIES, ids=str)
@settings(derandomize=True, max_examples=3, deadline=None, database=None)
@given(name=st.sampled_from(["a.b", "<b>\n'\"", "", "é = [x]"]), value=st.floats(-1e9, 1e9))
def test_model_files_round_trip(tmp_path_factory, family, name, value):
    resolved = family_from(family)
    size = len(resolved.statistic_names)
    process = cg.Process(
        {name: family, "other": "bernoulli"},
        {name: np.full(size + len(resolved.own_names), value), "other": 0.1},
        {(name, name, 2): value * np.arange(size**2).reshape(size, size), ("other", name, 0): np.ones(size)},
    )
    path = tmp_path_factory.mktemp("model") / "model.toml"
    process.to_toml(path)
    loaded = cg.Process.from_toml(path)
    assert list(loaded.families.items()) == list(process.families.items())
    np.testing.assert_equal((loaded.theta, loaded.phi), (process.theta, process.phi))


SERIES = '[series.x]\nfamily = "bernoulli"\ntheta = 0\n'
BLOCK = '[[phi]]\nsource = "x"\ntarget = "x"\nlag = 1\nvalue = 1\n'
TABLE = "label = 'a', continuous = false, points = [1, 2], interaction = [[1]], own = [], base = [0, 0]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[series", "not valid TOML"),
        ("", "top level"),
        ("series = 3", "series.NAME"),
        (SERIES + "mean = 1", "exactly family, theta"),
        (SERIES.replace("0", '"zero"'), "finite numbers"),
        (SERIES.replace('"bernoulli"', '"print(1)"'), "Unknown family"),
        (SERIES.replace('"bernoulli"', f"{{name = 'tabulated', {TABLE}}}"), "increasing points"),
        (SERIES.replace('"bernoulli"', "{name = 'continuous', values = [1, 2]}"), "increasing values"),
        (SERIES.replace('"bernoulli"', "{name = 'binomial', trials = [1, 2]}"), "settings"),
        (SERIES + BLOCK + BLOCK, "twice"),
        (SERIES + BLOCK.replace('"x"', '["x"]'), "unknown series"),
        (SERIES + BLOCK.replace("lag = 1", "lag = 1.5"), "whole lag"),
    ],
)
def test_bad_model_files(tmp_path, text, message):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(cg.InputError, match=f"bad.toml.*{message}"):
        cg.Process.from_toml(path)


def test_files_that_cannot_be_read_or_written(tmp_path):
    with pytest.raises(cg.InputError, match="Cannot read"):
        cg.Process.from_toml(tmp_path / "absent.toml")
    with pytest.raises(cg.InputError, match="Cannot write"):
        cg.Process({"x": "poisson"}, {"x": 0}).to_toml(tmp_path)
    with pytest.raises(cg.InputError, match="levels of 'x'"):
        cg.Process({"x": Bernoulli([None, date(2020, 1, 1)])}, {"x": 0}).to_toml()


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.toml")), ids=lambda path: path.stem)
def test_named_models_exist_and_simulate(path):
    process = cg.Process.from_toml(path)
    assert process.check().exists == "yes"
    assert (process.simulate(200, random_seed=1).nunique() > 1).all()


def test_the_named_var_is_the_one_in_its_comment():
    var = cg.Process.from_toml(MODELS / "gaussian_var1.toml").to_var()
    np.testing.assert_allclose(var.coefficients, [[[0.4, 0.3, 0], [0, 0.4, 0], [0, -0.3, 0.4]]], atol=1e-12)
    np.testing.assert_allclose(var.noise, np.eye(3), atol=1e-12)
