"""The pilot fit, and what is taken from it: the slab, the weights, and the curvature for proposals."""
