"""Gaussian mixtures on random clustering problems, against scikit-learn with standardized columns and three starts."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture

from timing import THREAD_COUNT, build_program, format_duration, print_header, print_row, run_program, time_call

# The sample count, the dimension and the number of problems.
SIZES = ((1_000, 2, 40), (3_000, 5, 40), (10_000, 10, 20), (100_000, 10, 6), (1_000_000, 20, 2))
TEST_SAMPLE_COUNT = 20_000
FIRST_SEED = 5000
MIN_DIFFERENCE = 0.02  # nats per sample; a wrong partition loses more


def draw_problem(sample_count: int, dimension: int, seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns the training and test samples as rows, and the cluster count.

    There are 2 to 8 Gaussian clusters of unequal sizes and shapes. Their centers differ in a random
    number of the columns, typically by 3 to 10 deviations. The columns' units span six decades.
    """
    rng = np.random.default_rng([seed, sample_count])
    count = int(rng.integers(2, 9))
    informative_count = rng.integers(1, dimension + 1)
    centers = rng.normal(size=(count, dimension)) * rng.uniform(3, 10) / np.sqrt(2 * informative_count)
    centers[:, informative_count:] = 0
    labels = rng.choice(count, sample_count + TEST_SAMPLE_COUNT, p=rng.dirichlet(np.full(count, 3)))
    x = rng.normal(size=(len(labels), dimension))
    for label, center in enumerate(centers):
        rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
        x[labels == label] = x[labels == label] * rng.uniform(0.5, 1.5, dimension) @ rotation + center
    x = (x + 10 * rng.normal(size=dimension)) * 10 ** rng.uniform(-3, 3, dimension)
    return x[:sample_count], x[sample_count:], count


def fit_peer(train: np.ndarray, test: np.ndarray, count: int) -> tuple[float, float]:
    """Returns the seconds of a whole fit, and the test log-likelihood in the data's units."""
    mean, deviation = train.mean(0), train.std(0)
    standardized = (train - mean) / deviation
    seconds, model = time_call(lambda: GaussianMixture(count, n_init=3, random_state=0).fit(standardized))
    return seconds, model.score((test - mean) / deviation) - np.log(deviation).sum()


def print_table(build_directory: Path) -> None:
    program = build_program(build_directory, "comparison_mixture")
    print_header("Clustering problems", "nisica", "scikit-learn", "Median ratio", "Lowest ratio", "Mean gain (nats)", "Better", "Worse")
    with tempfile.TemporaryDirectory() as directory:
        paths = Path(directory) / "train.npy", Path(directory) / "test.npy"
        for sample_count, dimension, problem_count in SIZES:
            results = []
            for seed in range(FIRST_SEED, FIRST_SEED + problem_count):
                train, test, count = draw_problem(sample_count, dimension, seed)
                for path, samples in zip(paths, (train, test)):
                    np.save(path, samples.T)
                results.append((*map(float, run_program(program, *paths, count, THREAD_COUNT).split()), *fit_peer(train, test, count)))
            seconds, likelihoods, peer_seconds, peer_likelihoods = np.transpose(results)
            ratios, gains = peer_seconds / seconds, likelihoods - peer_likelihoods
            print_row(
                f"{problem_count} of {sample_count:,} x {dimension}",
                format_duration(np.median(seconds)),
                format_duration(np.median(peer_seconds)),
                f"{np.median(ratios):.1f}",
                f"{ratios.min():.1f}",
                f"{gains.mean():+.3f}",
                (gains > MIN_DIFFERENCE).sum(),
                (gains < -MIN_DIFFERENCE).sum(),
            )
