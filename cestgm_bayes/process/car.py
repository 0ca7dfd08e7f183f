"""The Gaussian conditional autoregression: y_i given the rest is N(sum_j weights[i, j] y_j, variances[i])."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cestgm_bayes.arrays import Floats
from cestgm_bayes.errors import InputError
from cestgm_bayes.process.gaussian import ROUNDING, symmetric_matrix, unit_diagonal
from cestgm_bayes.process.parameters import finite_array


@dataclass(frozen=True, eq=False)
class CAR:
    """One model in both forms: precision = diag(1 / variances) (I - weights).

    `kind` is "intrinsic" when the precision is singular: the conditionals have no proper joint law.
    """

    weights: Floats
    variances: Floats
    precision: Floats
    kind: Literal["proper", "intrinsic"]

    @classmethod
    def from_precision(cls, precision: Any) -> "CAR":
        matrix = symmetric_matrix(precision, "precision")
        diagonal = np.diag(matrix)
        if (diagonal <= 0).any():
            raise InputError(f"Row {diagonal.argmin()} of the precision needs a positive diagonal entry.")
        smallest = np.linalg.eigvalsh(unit_diagonal(matrix))[0]
        if smallest < -ROUNDING:
            raise InputError(
                f"The precision has a negative eigenvalue ({smallest:.3g} at unit diagonal), so no joint "
                f"law has these conditionals. Multiply the weights by less than {1 / (1 - smallest):.4g}."
            )
        weights = np.eye(len(matrix)) - matrix / diagonal[:, None]
        return cls(weights, 1 / diagonal, matrix, "proper" if smallest > ROUNDING else "intrinsic")

    @classmethod
    def from_weights(cls, weights: Any, variances: Any) -> "CAR":
        weights, variances = (
            np.atleast_2d(finite_array(weights, "weights")),
            finite_array(variances, "variances"),
        )
        size = len(weights)
        if weights.shape != (size, size) or np.diag(weights).any():
            raise InputError("weights must be a square matrix with a zero diagonal.")
        if variances.shape not in ((), (size,)) or (variances <= 0).any():
            raise InputError(f"variances must be one positive number, or {size} of them.")
        precision = (np.eye(size) - weights) / variances.reshape(-1, 1)
        return cls.from_precision(symmetric_matrix(precision, "weights[i, j] / variances[i]"))

    def covariance(self) -> Floats:
        if self.kind == "intrinsic":
            raise InputError(
                "An intrinsic CAR has a singular precision and no covariance. Shrink the weights."
            )
        return np.linalg.inv(self.precision)
