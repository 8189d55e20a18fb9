"""The configurations of each ICA implementation. A configuration maps a seed to a Result.

Converting the data to a configuration's scalar type and memory order is not timed.
"""

import contextlib
import math
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np
import sklearn
from picard import picard
from sklearn.decomposition import FastICA

from evaluation import GRADIENT_TOLERANCE, Result, compute_gradient_norm, evaluate_unmixing, is_white
from timing import THREAD_COUNT, build_program, run_program, time_call

Configuration = Callable[[int], Result]

DTYPES = ("float32", "float64")
MAX_ITERATIONS = 5000
# An implementation's own gradient differs from the float64 one by rounding, so it may need a margin.
GRADIENT_THRESHOLDS = tuple(factor * GRADIENT_TOLERANCE for factor in (1, 0.9, 0.5))
# IT++ stops on the change of the unmixing matrix, not on the gradient.
ITPP_THRESHOLDS = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12)


def fit_at_loosest_threshold(fit: Callable[[int, float], Result], thresholds: Iterable[float], seed: int) -> Result:
    """Returns `fit(seed, threshold)` at the first of `thresholds` that reaches GRADIENT_TOLERANCE."""
    for threshold in thresholds:
        result = fit(seed, threshold)
        if math.isfinite(result.time_to_tolerance) or math.isinf(result.seconds):
            break
    return result


class CppPrograms:
    """Runs the programs that implement timed_fit.hpp on the data `x`."""

    def __init__(self, x: np.ndarray, build_directory: Path) -> None:
        self.x, self.build_directory = x, build_directory
        self.input_path = build_directory / "comparison_input.npy"
        self.output_path = build_directory / "comparison_unmixing.npy"
        np.save(self.input_path, x)

    def time_program(self, target: str, configuration: str, seed: int, threshold: float) -> float:
        """Returns the fit's seconds, or infinity if the program fails."""
        program = build_program(self.build_directory, target)
        try:
            output = run_program(program, self.input_path, self.output_path, seed, threshold, THREAD_COUNT, configuration)
        except subprocess.CalledProcessError:
            return math.inf
        return float(output.split()[-1])

    def fit(self, target: str, configuration: str, seed: int, threshold: float) -> Result:
        seconds = self.time_program(target, configuration, seed, threshold)
        return evaluate_unmixing(np.load(self.output_path), self.x, seconds, configuration) if math.isfinite(seconds) else Result()

    def time_nisica_default(self, seed: int) -> float:
        return self.time_program("comparison_nisica", "default", seed, 0)

    def list_nisica_configurations(self) -> dict[str, Configuration]:
        return {dtype: partial(fit_at_loosest_threshold, partial(self.fit, "comparison_nisica", dtype), GRADIENT_THRESHOLDS) for dtype in DTYPES}

    def list_itpp_configurations(self) -> dict[str, Configuration]:
        return {"float64": partial(fit_at_loosest_threshold, partial(self.fit, "comparison_itpp", "float64"), ITPP_THRESHOLDS)}


def list_picard_configurations(x: np.ndarray) -> dict[str, Configuration]:
    """Picard-O, from a random start or after 10 FastICA iterations."""

    def fit(name: str, dtype: str, fastica_iterations: int | None, seed: int, threshold: float) -> Result:
        data = x.astype(dtype)
        seconds, (whitening, rotation, _) = time_call(
            lambda: picard(data, ortho=True, tol=threshold, max_iter=MAX_ITERATIONS, fastica_it=fastica_iterations, random_state=seed)
        )
        return evaluate_unmixing(rotation @ whitening, x, seconds, name)

    settings = {f"{dtype}, fastica_it={count}": (dtype, count) for dtype in DTYPES for count in (10, None)}
    return {name: partial(fit_at_loosest_threshold, partial(fit, name, *setting), GRADIENT_THRESHOLDS) for name, setting in settings.items()}


class StopProbe(Exception):
    """Ends the untimed run of ScikitLearn.count_iterations."""


class ScikitLearn:
    """Symmetric FastICA with log cosh on `x`, stopped at the first iteration that reaches GRADIENT_TOLERANCE.

    Its own stopping rule is not a gradient, and cannot resolve the tolerance in float32. An untimed
    run therefore finds the iteration count, and the timed run does exactly that many iterations.
    """

    def __init__(self, x: np.ndarray, timeout: float) -> None:
        self.x, self.timeout = x, timeout

    @staticmethod
    def run_fastica(samples: np.ndarray, whiten_solver: str, seed: int, iteration_count: int, fun: str | Callable = "logcosh") -> FastICA:
        # "arbitrary-variance" skips a product over all samples that only rescales the sources.
        model = FastICA(whiten="arbitrary-variance", whiten_solver=whiten_solver, fun=fun, tol=0, max_iter=iteration_count, random_state=seed)
        with sklearn.config_context(assume_finite=True):
            return model.fit(samples)

    def count_iterations(self, samples: np.ndarray, whiten_solver: str, seed: int) -> int | None:
        """Returns the iterations that reach GRADIENT_TOLERANCE, or None after the timeout or MAX_ITERATIONS."""
        deadline = time.perf_counter() + self.timeout
        gradient_norms = []

        def record_gradient(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            score = np.tanh(y)
            mean_slope = (1 - score**2).mean(1)
            gradient_norms.append(compute_gradient_norm(y, score, mean_slope))
            if gradient_norms[-1] <= GRADIENT_TOLERANCE or time.perf_counter() > deadline:
                raise StopProbe
            return score, mean_slope

        with contextlib.suppress(StopProbe):
            self.run_fastica(samples, whiten_solver, seed, MAX_ITERATIONS, record_gradient)
        return max(len(gradient_norms) - 1, 1) if gradient_norms[-1] <= GRADIENT_TOLERANCE else None

    def get_unmixing(self, model: FastICA) -> np.ndarray:
        """Returns the unmixing matrix of `model`, scaled for sources of unit variance."""
        return model.components_.astype(np.float64) * math.sqrt(self.x.shape[1])

    def select_whitening(self, dtype: str) -> tuple[str, str] | None:
        """Returns the fastest (whiten_solver, memory order) that whitens the data; eigh may not in float32."""
        centered = self.x - self.x.mean(1, keepdims=True)
        durations = {}
        for order in "FC":
            samples = self.x.T.astype(dtype, order=order)
            for whiten_solver in ("eigh", "svd"):
                seconds, model = time_call(lambda: self.run_fastica(samples, whiten_solver, 0, 1), 0.05)
                if is_white(self.get_unmixing(model) @ centered):
                    durations[whiten_solver, order] = seconds
        return min(durations, key=durations.get, default=None)

    def list_configurations(self) -> dict[str, Configuration]:
        select_whitening = cache(self.select_whitening)

        def fit(dtype: str, seed: int) -> Result:
            if select_whitening(dtype) is None:
                return Result()
            whiten_solver, order = select_whitening(dtype)
            samples = self.x.T.astype(dtype, order=order)
            min_count = self.count_iterations(samples, whiten_solver, seed)
            if min_count is None:
                return Result()

            def fit_for_iterations(seed: int, iteration_count: int) -> Result:
                seconds, model = time_call(lambda: self.run_fastica(samples, whiten_solver, seed, iteration_count))
                return evaluate_unmixing(self.get_unmixing(model), self.x, seconds, f"{dtype}, {whiten_solver}")

            # The float64 gradient may reach the tolerance slightly later than the probe's.
            return fit_at_loosest_threshold(fit_for_iterations, (min_count, min_count + 1, min_count + 2 + min_count // 10), seed)

        return {dtype: partial(fit, dtype) for dtype in DTYPES}
