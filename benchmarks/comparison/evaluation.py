"""The convergence test and the loss that the comparison applies to every implementation."""

import math
from typing import NamedTuple

import numpy as np

GRADIENT_TOLERANCE = 1e-5
WHITENESS_TOLERANCE = 1e-2
GAUSSIAN_LOG_COSH_MEAN = 0.3745672075


class Result(NamedTuple):
    seconds: float = math.inf
    gradient_norm: float = math.inf
    loss: float = math.nan
    configuration: str = ""

    @property
    def time_to_tolerance(self) -> float:
        """The fit's seconds, or infinity if it did not reach GRADIENT_TOLERANCE."""
        return self.seconds if self.gradient_norm <= GRADIENT_TOLERANCE else math.inf


def is_white(y: np.ndarray) -> bool:
    return bool(np.abs(y @ y.T / y.shape[1] - np.eye(len(y))).max() <= WHITENESS_TOLERANCE)


def compute_gradient_norm(y: np.ndarray, score: np.ndarray, mean_slope: np.ndarray) -> float:
    """Returns the max-norm of the projected gradient of the sign-switching log cosh loss.

    `y` is components x samples, `score` is tanh(y), and `mean_slope` is the row mean of 1 - score².
    """
    gradient = score @ y.T / y.shape[1]
    gradient *= np.sign(mean_slope - np.diag(gradient))[:, None]
    return float(np.abs(gradient - gradient.T).max() / 2)


def evaluate_unmixing(unmixing: np.ndarray, x: np.ndarray, seconds: float, configuration: str) -> Result:
    """Evaluates `unmixing` in float64 on `x`. The loss is −Σ |E log cosh y − E log cosh of a Gaussian|."""
    if unmixing.shape != (len(x), len(x)):
        return Result()
    y = unmixing @ (x - x.mean(1, keepdims=True))
    if not is_white(y):
        return Result()
    score = np.tanh(y)
    gradient_norm = compute_gradient_norm(y, score, 1 - np.mean(score * score, 1))
    losses = np.mean(np.logaddexp(y, -y), 1) - np.log(2) - GAUSSIAN_LOG_COSH_MEAN
    return Result(seconds, gradient_norm, -float(np.abs(losses).sum()), configuration)
