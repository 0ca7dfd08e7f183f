"""A CEStGM with known values: existence, simulation, graph, operator."""

from cestgm_bayes.process.process import Process

__all__ = ["Process"]
