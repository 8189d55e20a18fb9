"""One FastICA iteration against scikit-learn's and NumPy's, and the pass against OpenBLAS."""

import re
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.decomposition import fastica

from timing import THREAD_COUNT, Timer, build_program, format_duration, print_header, print_row, time_benchmark_case, time_call, time_interleaved

REAL_DTYPES = {"double": np.float64, "float": np.float32}


def make_sklearn_timer(row_count: int, sample_count: int, dtype: type, iteration_count: int) -> Timer:
    x = np.random.default_rng(0).standard_normal((row_count, sample_count)).astype(dtype)
    return lambda: time_call(lambda: fastica(x.T, whiten=False, max_iter=iteration_count, tol=0, compute_sources=False), 0.1)[0]


def make_numpy_complex_timer(row_count: int, sample_count: int) -> Timer:
    """Times Bingham and Hyvärinen's update with Novey and Adalı's term, using in-place operations."""
    z = np.random.default_rng(0).standard_normal((row_count, 2 * sample_count)).view(complex) / np.sqrt(2)
    z_adjoint = z.conj().T.copy()
    pseudo_covariance = z @ z.T / sample_count
    w = np.eye(row_count, dtype=complex)

    def run_iteration() -> np.ndarray:
        y = w @ z
        score_factor = np.square(y.real)
        score_factor += np.square(y.imag)
        score_factor += 0.1
        np.reciprocal(np.sqrt(score_factor, out=score_factor), out=score_factor)
        slope = (score_factor.sum(1) + 0.1 * np.einsum("ij,ij,ij->i", score_factor, score_factor, score_factor)) / (2 * sample_count)
        y *= score_factor
        conjugate_slope = -np.einsum("ij,ij,ij->i", y, y, score_factor) / (2 * sample_count)
        update = y @ z_adjoint / sample_count - slope[:, None] * w - conjugate_slope[:, None] * (w @ pseudo_covariance).conj()
        eigenvalues, eigenvectors = np.linalg.eigh(update @ update.conj().T)
        return (eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.conj().T @ update

    return lambda: time_call(run_iteration, 0.5)[0]


def measure_seconds_per_flop(dtype: type) -> float:
    """Returns the seconds per floating-point operation of a large matrix product."""
    a = np.ones((2304, 2304), dtype)
    return time_call(lambda: a @ a)[0] / (2 * len(a) ** 3)


def print_tables(build_directory: Path, row_filter: re.Pattern[str]) -> None:
    """Prints the rows whose first cell matches `row_filter`."""
    time_case = partial(time_benchmark_case, build_program(build_directory, "bench_pass"))

    print_header("n, at 40,000 samples", *[f"{name}: {column}" for name in REAL_DTYPES for column in ("nisica", "scikit-learn", "speedup")])
    for row_count in (3, 8, 17, 32, 48, 50, 64, 127, 144, 256):
        if not row_filter.search(str(row_count)):
            continue
        cells = []
        for type_name, dtype in REAL_DTYPES.items():
            # The difference between 12 and 2 iterations excludes scikit-learn's validation and copies.
            nisica_time, time_of_12, time_of_2 = time_interleaved(
                partial(time_case, f"fast_ica_iteration<{type_name}>/{row_count}/40000/{THREAD_COUNT}"),
                make_sklearn_timer(row_count, 40000, dtype, 12),
                make_sklearn_timer(row_count, 40000, dtype, 2),
            )
            baseline_time = (time_of_12 - time_of_2) / 10
            cells += [format_duration(nisica_time), format_duration(baseline_time), f"{baseline_time / nisica_time:.1f}"]
        print_row(row_count, *cells)

    print_header("Complex iteration", "nisica", "NumPy", "speedup")
    for row_count in (16, 126):
        if row_filter.search(label := f"{row_count} x 50,000"):
            nisica_timer = partial(time_case, f"fast_ica_iteration<Complex>/{row_count}/50000/{THREAD_COUNT}")
            nisica_time, baseline_time = time_interleaved(nisica_timer, make_numpy_complex_timer(row_count, 50000))
            print_row(label, format_duration(nisica_time), format_duration(baseline_time), f"{baseline_time / nisica_time:.1f}")

    row_counts = 127, 144, 256
    print_header("The pass, score only", "OpenBLAS, GFLOP/s", *[f"n = {n}" for n in row_counts])
    for type_name, dtype in REAL_DTYPES.items():
        if row_filter.search(type_name):
            pass_timers = (partial(time_case, f"score<{type_name}>/{n}/40000/{THREAD_COUNT}") for n in row_counts)
            seconds_per_flop, *pass_times = time_interleaved(partial(measure_seconds_per_flop, dtype), *pass_timers)
            efficiencies = [f"{4 * n * n * 40000 * seconds_per_flop / seconds:.0%}" for n, seconds in zip(row_counts, pass_times)]
            print_row(type_name, f"{1e-9 / seconds_per_flop:.0f}", *efficiencies)
