"""Each case of features.cpp against its NumPy or SciPy baseline."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, optimize, special, stats

from iterations import measure_seconds_per_flop
from timing import THREAD_COUNT, build_program, format_duration, print_header, print_row, time_benchmark_case, time_call, time_interleaved

random = np.random.default_rng(0)


class Baseline(NamedTuple):
    case_name: str
    function: Callable[[], object]
    flop_count: int = 0
    byte_count: int = 0  # read and written


def compute_whitening(x: np.ndarray) -> np.ndarray:
    centered = x - x.mean(1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(centered @ centered.T / x.shape[1])
    return (eigenvectors / np.sqrt(eigenvalues)).T


def apply_forward(w: np.ndarray, mean: np.ndarray, x: np.ndarray) -> np.ndarray:
    return w @ (x - mean)


def apply_inverse(w: np.ndarray, mean: np.ndarray, y: np.ndarray) -> np.ndarray:
    x = w @ y
    x += mean
    return x


def sample_patches(windows: np.ndarray) -> np.ndarray:
    image_indices, rows, columns = (random.integers(size, size=100000) for size in windows.shape[:3])
    return windows[np.sort(image_indices), rows, columns].reshape(-1, 64).astype(float)


def fit_exponent_by_cdf(y: np.ndarray) -> optimize.OptimizeResult:
    probabilities = (np.arange(2000) + 0.5) / 2000
    quantiles = np.sort(y)[(probabilities * y.size).astype(int)]
    variance = np.mean(y * y)

    def compute_squared_error(exponent: float) -> float:
        scale = np.sqrt(variance * special.gamma(1 / exponent) / special.gamma(3 / exponent))
        magnitude_cdf = special.gammainc(1 / exponent, np.abs(quantiles / scale) ** exponent)
        return np.sum((0.5 + 0.5 * np.sign(quantiles) * magnitude_cdf - probabilities) ** 2)

    return optimize.minimize_scalar(compute_squared_error, bounds=(0.1, 10), method="bounded")


def compute_discrete_entropy(codes: np.ndarray) -> float:
    return stats.entropy(np.bincount((codes - codes.min()).astype(int)))


def compute_rate_distortion(w: np.ndarray, x: np.ndarray) -> tuple[list[float], float]:
    codes = np.rint(w @ x / 0.05)
    return [compute_discrete_entropy(row) for row in codes], np.mean((w.T * 0.05 @ codes - x) ** 2)


def compute_amari_distance(w: np.ndarray) -> float:
    p = np.abs(w @ w.T)
    p /= np.linalg.norm(p, axis=1, keepdims=True)
    return (p.sum(0) / p.max(0) - 1).sum() + (p.sum(1) / p.max(1) - 1).sum()


def generate_baselines() -> Iterator[Baseline]:
    for row_count, sample_count in ((8, 10000), (50, 100000), (144, 40000)):
        x = random.laplace(size=(row_count, sample_count))
        w, mean = compute_whitening(x), x.mean(1, keepdims=True)
        shape, multiply_count = f"{row_count}x{sample_count}", row_count * row_count * sample_count
        yield Baseline(f"whiten/{shape}", partial(compute_whitening, x), multiply_count, x.nbytes)
        yield Baseline(f"forward/{shape}", partial(apply_forward, w, mean, x), 2 * multiply_count, 2 * x.nbytes)
        yield Baseline(f"inverse/{shape}", partial(apply_inverse, w, mean, x), 2 * multiply_count, 2 * x.nbytes)

    windows = sliding_window_view(random.standard_normal((8, 1024, 1536), np.float32), (8, 8), (1, 2))
    yield Baseline("patches/8x8x100000", partial(sample_patches, windows), byte_count=64 * 100000 * 12)
    patches = random.laplace(size=(50000, 16, 16))
    yield Baseline("fourier/16x16x50000", partial(fft.rfft2, patches, norm="ortho", workers=THREAD_COUNT), byte_count=2 * patches.nbytes)

    x = random.laplace(size=(48, 40000))
    w, samples = compute_whitening(x), x[0]
    estimate_entropy = partial(stats.differential_entropy, window_length=17, method="van es", axis=-1)
    yield Baseline("fit/exponential_power", partial(stats.gennorm.fit, samples, floc=0))
    yield Baseline("fit/exponential_power_cdf", partial(fit_exponent_by_cdf, samples))
    yield Baseline("fit/gamma", partial(stats.gamma.fit, np.abs(samples), floc=0))
    yield Baseline("fit/von_mises", partial(stats.vonmises.fit, samples, fscale=1))
    yield Baseline("entropy/spacing", partial(estimate_entropy, samples))
    yield Baseline("entropy/discrete", lambda: compute_discrete_entropy(np.rint(samples / 0.05)))
    yield Baseline("measure/multi_information", lambda: estimate_entropy(w @ x).sum() - estimate_entropy(x).sum())
    yield Baseline("measure/log_loss", lambda: stats.gennorm.logpdf(x, np.full((48, 1), 0.9)).mean())
    yield Baseline("measure/rate_distortion", partial(compute_rate_distortion, w, x))
    yield Baseline("measure/shuffle", partial(random.permuted, x, axis=1))
    yield Baseline("measure/amari", partial(compute_amari_distance, w))


def measure_seconds_per_byte() -> float:
    """Returns the seconds per byte read or written of a copy into newly allocated memory, on all threads."""
    arrays = [np.ones(5_000_000) for _ in range(THREAD_COUNT)]
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        return time_call(lambda: list(pool.map(np.copy, arrays)))[0] / (2 * THREAD_COUNT * arrays[0].nbytes)


def print_table(build_directory: Path, row_filter: re.Pattern[str]) -> None:
    """Prints the cases whose name matches `row_filter`."""
    program = build_program(build_directory, "bench_features")
    seconds_per_flop, seconds_per_byte = time_interleaved(partial(measure_seconds_per_flop, np.float64), measure_seconds_per_byte)
    print_header("Feature", "nisica", "baseline", "speedup", "fraction of the compute or memory bound")
    for case_name, function, flop_count, byte_count in generate_baselines():
        if not row_filter.search(case_name):
            continue
        nisica_time, baseline_time = time_interleaved(partial(time_benchmark_case, program, case_name), lambda: time_call(function, 0.1)[0])
        min_time = max(flop_count * seconds_per_flop, byte_count * seconds_per_byte)
        efficiency = f"{min_time / nisica_time:.0%}" if byte_count > 1e7 else ""  # smaller inputs fit in cache
        print_row(case_name, format_duration(nisica_time), format_duration(baseline_time), f"{baseline_time / nisica_time:.1f}", efficiency)
