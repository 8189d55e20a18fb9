"""scikit-learn's failure rate on the real problems of `./dev bench robustness`, from seed 5,000 on."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.decomposition import FastICA

from timing import build_program, print_header, print_row

SEEDS = range(5000, 6000)
MIN_CORRELATION = 0.95


def is_solved(x: np.ndarray, sources: np.ndarray) -> bool:
    """Whether FastICA, told the source count, finds every source on the samples where `sources` is not NaN."""
    source_count = len(sources)
    is_clean = ~np.isnan(sources[0])
    outputs = FastICA(source_count, random_state=0).fit_transform(x.T).T
    correlations = np.corrcoef(sources[:, is_clean], outputs[:, is_clean])[:source_count, source_count:]
    return bool((abs(correlations) > MIN_CORRELATION).any(1).all())


def print_table(build_directory: Path) -> None:
    program = build_program(build_directory, "comparison_problem")
    outcomes: dict[bool, list[bool]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as directory:
        for seed in SEEDS:
            subprocess.run([program, str(seed), directory], check=True)
            x, sources = (np.load(Path(directory) / name) for name in ("x.npy", "sources.npy"))
            outcomes[bool(np.isnan(sources).any())].append(is_solved(x, sources))
    print_header("Random problems", "Failures of scikit-learn")
    for label, solved in ("All", outcomes[False] + outcomes[True]), ("Without corrupt samples", outcomes[False]):
        print_row(f"{label}, {len(solved)}", f"{1 - np.mean(solved):.1%}")
