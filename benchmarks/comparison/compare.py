"""Compares nisica with its peers and prints Markdown tables. `./dev compare` installs the peers."""

import argparse
import math
import os
import re
import warnings
from pathlib import Path

from timing import THREAD_COUNT

# OpenBLAS reads these when it loads, so they precede the import of NumPy. A forced core type or
# cache size would restrict the peers to a slower kernel.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(THREAD_COUNT)
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import threadpoolctl

import audio
import data_sets
import features
import fits
import iterations
import mixtures
import robustness

TABLES = ("iterations", "features", "independent", "real", "robustness", "mixtures", "audio")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("--build-directory", type=Path, required=True, help="a CMake build directory with NISICA_BENCHMARKS=ON")
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--only", choices=TABLES, nargs="+", default=TABLES, help="the tables to print")
    selection.add_argument("--data", type=data_sets.parse_name, nargs="+", metavar="NAME", help=f"only whole fits of these data sets: {data_sets.NAME_SYNTAX}")
    parser.add_argument("--peers", type=re.compile, default="", metavar="REGEX", help="only the peer configurations that match, such as 'scikit-learn float32|picard'")
    parser.add_argument("--rows", type=re.compile, default="", metavar="REGEX", help="only the rows of the iterations and features tables that match")
    parser.add_argument("--seeds", type=int, default=5, dest="seed_count", metavar="N", help="the number of random starts (default 5)")
    parser.add_argument("--timeout", type=float, default=math.inf, metavar="SECONDS", help="the time per peer and data set after which it starts no further seed")
    options = parser.parse_args()
    if options.seed_count < 1:
        parser.error(f"--seeds = {options.seed_count} must be at least 1")
    if not options.timeout > 0:
        parser.error(f"--timeout = {options.timeout} must be positive")
    return options


def main() -> None:
    options = parse_options()
    warnings.simplefilter("ignore")  # the peers' convergence warnings; evaluate_unmixing tests convergence
    for library in threadpoolctl.threadpool_info():
        print(*(library.get(key) for key in ("internal_api", "version", "architecture", "num_threads")))
    if options.data:
        fits.print_table("Data", options.data, options)
        return
    if "iterations" in options.only:
        iterations.print_tables(options.build_directory, options.rows)
    if "features" in options.only:
        features.print_table(options.build_directory, options.rows)
    if "independent" in options.only:
        fits.print_table("Independent sources", data_sets.INDEPENDENT_NAMES, options)
    if "real" in options.only:
        fits.print_table("Real data", data_sets.list_real_names(), options)
    if "robustness" in options.only:
        robustness.print_table(options.build_directory)
    if "mixtures" in options.only:
        mixtures.print_table(options.build_directory)
    if "audio" in options.only:
        audio.print_tables(options.build_directory, options.seed_count)


if __name__ == "__main__":
    main()
