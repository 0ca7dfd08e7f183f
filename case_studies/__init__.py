"""Worked analyses. Each folder's `run(folder, **sampling)` draws its figures and returns its tables."""
