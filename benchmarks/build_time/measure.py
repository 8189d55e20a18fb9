"""Prints the CPU time and the peak memory of compiling and linking programs that use nisica."""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

DIRECTORY = Path(__file__).resolve().parent
EXAMPLES = DIRECTORY.parents[1] / "examples" / "extending"
ROUND_COUNT = 3


class Cost(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


def measure_command(command: list[str | Path]) -> Cost:
    """Returns the cost of `command` and its child processes."""
    process = subprocess.Popen(command)
    _, exit_status, usage = os.wait4(process.pid, 0)
    if exit_status != 0:
        raise SystemExit(f"This command failed: {command}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", nargs="+", help="the object files of nisica::compiled")
    parser.add_argument("--compiler", nargs=argparse.REMAINDER, help="the compiler and its flags")
    arguments = parser.parse_args()

    quick_start = EXAMPLES / "quick_start.cpp"
    compiled = ["-DNISICA_COMPILED", *arguments.objects]
    programs: dict[str, list[str | Path]] = {
        "The unit: a small Eigen program": [DIRECTORY / "unit.cpp"],
        "The quick start, header-only": [quick_start],
        "The same with `nisica.hpp`": [quick_start, "-include", "nisica/nisica.hpp"],
        "The quick start, with `nisica::compiled`": [quick_start, *compiled],
        "`marginal_model.cpp`, with `nisica::compiled`": [EXAMPLES / "marginal_model.cpp", *compiled],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in programs}
    with tempfile.TemporaryDirectory() as output_directory:
        compiler = [*arguments.compiler, "-std=c++20", "-O2", "-pthread", "-o", f"{output_directory}/program"]
        # Alternating the programs exposes all of them to the same changes in the machine's speed.
        for _ in range(ROUND_COUNT):
            for name, inputs in programs.items():
                costs[name].append(measure_command([*compiler, *inputs]))

    seconds = {name: statistics.median(cost.cpu_seconds for cost in costs[name]) for name in programs}
    unit_seconds = next(iter(seconds.values()))
    print("| Program | CPU time | units | peak memory |\n|---|---|---|---|")
    for name in programs:
        gigabytes = max(cost.peak_bytes for cost in costs[name]) / 1e9
        print(f"| {name} | {seconds[name]:.1f} s | {seconds[name] / unit_seconds:.2f} | {gigabytes:.2f} GB |")


if __name__ == "__main__":
    main()
