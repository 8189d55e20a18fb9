"""Tables of whole fits, including whitening, to a log cosh gradient norm of GRADIENT_TOLERANCE."""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Iterable

from data_sets import load_data_set
from evaluation import Result
from implementations import Configuration, CppPrograms, ScikitLearn, list_picard_configurations
from timing import format_duration, print_header, print_row

PEER_NAMES = ("scikit-learn", "python-picard", "IT++")


def run_seeds(name: str, configurations: dict[str, Configuration], seed_count: int, timeout: float) -> list[Result]:
    """Returns one Result per seed, for the seeds that start within `timeout` seconds.

    Seed 0 runs every configuration and ranks them by time. Each later seed uses the first
    configuration in that ranking that reaches the gradient tolerance.
    """

    def run_configuration(configuration: str, seed: int) -> Result:
        result = configurations[configuration](seed)
        print(f"  {name} {configuration}, seed {seed}: {result.seconds:.3g} s, gradient {result.gradient_norm:.2g}, loss {result.loss:.4f}", file=sys.stderr)
        return result

    if not configurations:
        return []
    deadline = time.perf_counter() + timeout
    first_results = {configuration: run_configuration(configuration, 0) for configuration in configurations}
    ranking = sorted(first_results, key=lambda configuration: first_results[configuration].time_to_tolerance)
    results = [first_results[ranking[0]]]
    for seed in range(1, seed_count):
        if time.perf_counter() > deadline:
            break
        for configuration in ranking:
            result = run_configuration(configuration, seed)
            if math.isfinite(result.time_to_tolerance):
                break
        results.append(result)
    return results


def compute_median_time(results: list[Result]) -> float:
    """A fit that misses the tolerance counts as infinitely slow."""
    return statistics.median(result.time_to_tolerance for result in results) if results else math.inf


def format_results(results: list[Result], seed_count: int) -> str:
    """Formats `median time (median loss; configuration) [seeds, if fewer than seed_count]`."""
    if not results:
        return "not run"
    text = "not converged"
    if math.isfinite(median_time := compute_median_time(results)):
        converged = [result for result in results if math.isfinite(result.time_to_tolerance)]
        median_loss = statistics.median(result.loss for result in converged)
        configuration = statistics.mode(result.configuration for result in converged)
        text = f"{format_duration(median_time)} ({median_loss:.4f}; {configuration})"
    return text if len(results) == seed_count else f"{text} [{len(results)}]"


def print_table(title: str, data_set_names: Iterable[str], options: argparse.Namespace) -> None:
    print_header(title, "nisica, `LogCosh{}`", "nisica, default", *PEER_NAMES, "speedup of `LogCosh{}`", "speedup of the default")
    for data_set_name in data_set_names:
        x = load_data_set(data_set_name, options.build_directory)
        programs = CppPrograms(x, options.build_directory)
        nisica_results = run_seeds("nisica", programs.list_nisica_configurations(), options.seed_count, math.inf)
        default_time = statistics.median(map(programs.time_nisica_default, range(options.seed_count)))

        peer_configurations = ScikitLearn(x, options.timeout).list_configurations(), list_picard_configurations(x), programs.list_itpp_configurations()
        peer_results = []
        for peer_name, configurations in zip(PEER_NAMES, peer_configurations):
            selected = {name: fit for name, fit in configurations.items() if options.peers.search(f"{peer_name} {name}")}
            peer_results.append(run_seeds(peer_name, selected, options.seed_count, options.timeout))

        peer_time = min(map(compute_median_time, peer_results))
        print_row(
            f"{data_set_name}: {x.shape[0]} x {x.shape[1]:,}" if data_set_name[0].isalpha() else f"{x.shape[0]} x {x.shape[1]:,}",
            format_results(nisica_results, options.seed_count),
            format_duration(default_time) if math.isfinite(default_time) else "not converged",
            *(format_results(results, options.seed_count) for results in peer_results),
            *(f"{peer_time / seconds:.1f}" if math.isfinite(peer_time) else "" for seconds in (compute_median_time(nisica_results), default_time)),
        )
