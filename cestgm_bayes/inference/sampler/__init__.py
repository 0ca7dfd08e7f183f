"""The compiled sampler: Metropolis-Hastings moves from Gaussian approximations, and their schedule."""
