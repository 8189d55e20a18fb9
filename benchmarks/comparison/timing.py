"""Timing, subprocesses and Markdown output, shared by all tables of the comparison."""

import functools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

THREAD_COUNT = 2

T = TypeVar("T")
Timer = Callable[[], float]


def time_call(function: Callable[[], T], min_total_seconds: float = 0.2) -> tuple[float, T]:
    """Calls `function` until `min_total_seconds` have elapsed. Returns the median seconds and the last result."""
    durations: list[float] = []
    while sum(durations) < min_total_seconds:
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median_low(durations), result


@functools.cache
def build_program(build_directory: Path, target: str) -> Path:
    """Builds the CMake `target` and returns the path of its executable."""
    subprocess.run(["cmake", "--build", build_directory, "--target", target], check=True, stdout=sys.stderr)
    return build_directory / "benchmarks" / target


def run_program(*command: object) -> str:
    """Runs `command` and returns its standard output. Raises CalledProcessError if it fails."""
    time.sleep(0.3)  # OpenBLAS's idle threads spin briefly after each call
    # The library path gives IT++ the same OpenBLAS as NumPy.
    environment = os.environ | {"LD_LIBRARY_PATH": str(Path(sys.prefix) / "lib")}
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def time_benchmark_case(program: Path, case_name: str) -> float:
    """Returns the wall-clock seconds per iteration of one Google Benchmark case."""
    case_filter = f"--benchmark_filter=^{re.escape(case_name)}/real_time"
    output = run_program(program, case_filter, "--benchmark_format=json", "--benchmark_min_time=0.1")
    return json.loads(output)["benchmarks"][0]["real_time"] / 1000


def time_interleaved(*timers: Timer, round_count: int = 4) -> list[float]:
    """Returns each timer's minimum. Interleaving exposes all timers to the same variation in machine load."""
    rounds = [[timer() for timer in timers] for _ in range(round_count)]
    return [min(durations) for durations in zip(*rounds)]


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells), flush=True)
