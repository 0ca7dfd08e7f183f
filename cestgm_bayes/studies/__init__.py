"""Questions that take several fits: choices, sensitivity, comparisons."""
