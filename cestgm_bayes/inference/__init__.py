"""Node terms, prior, pilot fit, sampler and the PyMC model."""
