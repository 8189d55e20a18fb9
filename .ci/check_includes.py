"""Compiles each file named on standard input alone, to detect missing includes.

Usage: check_includes.py OUTPUT_DIRECTORY CLANG [FLAG]...

A few widely included headers are precompiled. A file loads one of them only if it includes that
header anyway, so precompilation cannot hide a missing include.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EXPENSIVE_PREFIXES = ("Eigen/", "unsupported/Eigen/", "boost/")
PRECOMPILATION_COST_FACTOR = 3  # the time to precompile a header, relative to parsing it


def list_dependencies(compiler: list[str], file: Path) -> set[Path]:
    """Returns `file`, the project headers that it includes transitively, and the external headers that those name."""
    include_flags = [flag for flag in compiler if flag.startswith("-I")]
    # Without system directories, -MG lists each external header by name and does not open it.
    command = [compiler[0], "-std=c++20", "-nostdinc", "-M", "-MG", *include_flags, "-x", "c++", file]
    rule = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return set(map(Path, rule.replace("\\\n", " ").split()[1:]))


def estimate_cost(dependencies: set[Path]) -> int:
    """Returns the relative time to parse `dependencies`."""
    return sum(10 if str(path).startswith(EXPENSIVE_PREFIXES) else 1 for path in dependencies)


def select_precompiled_headers(dependencies: dict[Path, set[Path]]) -> dict[Path, Path]:
    """Maps files to the header to load precompiled, adding headers greedily while that saves time."""
    costs = {file: estimate_cost(paths) for file, paths in dependencies.items()}
    selection: dict[Path, Path] = {}

    def compute_savings(header: Path) -> dict[Path, int]:
        dependents = (file for file, paths in dependencies.items() if header in paths)
        savings = {file: costs[header] - costs.get(selection.get(file), 0) for file in dependents}
        return {file: saving for file, saving in savings.items() if saving > 0}

    def compute_net_saving(header: Path) -> int:
        return sum(compute_savings(header).values()) - PRECOMPILATION_COST_FACTOR * costs[header]

    while costs and compute_net_saving(header := max(costs, key=compute_net_saving)) > 0:
        selection |= dict.fromkeys(compute_savings(header), header)
    return selection


def compile_file(compiler: list[str], file: Path, *flags: str) -> bool:
    """Returns whether `file` compiles."""
    command = [*compiler, *flags, "-x", "c++-header", file]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0


def main() -> None:
    output_directory, compiler = Path(sys.argv[1]), sys.argv[2:]
    files = [Path(name).absolute() for name in sys.stdin.read().split()]
    selection = select_precompiled_headers({file: list_dependencies(compiler, file) for file in files})
    pch_paths = {header: output_directory / f"{index}.pch" for index, header in enumerate(set(selection.values()))}

    def precompile_header(header: Path) -> bool:
        wrapper_path = pch_paths[header].with_suffix(".hpp")  # #pragma once has no effect in the main file
        wrapper_path.write_text(f'#include "{header}"\n')
        return compile_file(compiler, wrapper_path, "-fpch-instantiate-templates", f"-o{pch_paths[header]}")

    def check_file(file: Path) -> bool:
        flags = ["-include-pch", str(pch_paths[selection[file]])] if file in selection else []
        if file.suffix == ".hpp":
            # A header's definitions in impl/ include it again, so it must not be the main file.
            return compile_file(compiler, Path(os.devnull), "-fsyntax-only", *flags, "-include", str(file))
        # Precompiling a source file parses it but defers function template instantiation, which the build does.
        return compile_file(compiler, file, "-o", "-", *flags)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for function, inputs in ((precompile_header, list(pch_paths)), (check_file, [file for file in files if file not in pch_paths])):
            failed_files = [str(file) for file, has_passed in zip(inputs, pool.map(function, inputs)) if not has_passed]
            if failed_files:
                sys.exit("check_includes: these files must compile alone: " + ", ".join(failed_files))


if __name__ == "__main__":
    main()
