"""The data sets of the whole-fit tables, selected by name."""

import argparse
import os
import re
from pathlib import Path

import numpy as np

from timing import build_program, run_program

NAME_SYNTAX = "ROWSxSAMPLES for Laplace and uniform sources (37x120000), laplaceROWSxSAMPLES, eeg, or graySIZE or colorSIZE for patches (gray7)"
SHAPE_PATTERN = re.compile(r"(laplace)?([1-9]\d*)x([1-9]\d*)")
PATCH_PATTERN = re.compile(r"(gray|color)([1-9]\d*)")
INDEPENDENT_NAMES = ("4x1000", "8x10000", "17x30000", "37x120000", "50x100000", "120x110000", "laplace120x110000", "laplace240x200000")
DATA_DIRECTORY = os.environ.get("NISICA_DATA")


def list_real_names() -> list[str]:
    return (["eeg"] if DATA_DIRECTORY else []) + ["gray7", "color7", "gray15"]


def parse_name(name: str) -> str:
    """Returns `name`, or raises ArgumentTypeError if it names no available data set."""
    if name == "eeg" and not DATA_DIRECTORY:
        raise argparse.ArgumentTypeError("eeg requires the environment variable NISICA_DATA")
    if not (name == "eeg" or SHAPE_PATTERN.fullmatch(name) or PATCH_PATTERN.fullmatch(name)):
        raise argparse.ArgumentTypeError(f"NAME = {name} must be {NAME_SYNTAX}")
    return name


def load_data_set(name: str, build_directory: Path) -> np.ndarray:
    """Returns the float64 data set `name`, as channels x samples in C order."""
    if shape := SHAPE_PATTERN.fullmatch(name):
        row_count, sample_count = int(shape[2]), int(shape[3])
        random = np.random.default_rng(row_count)
        sources = random.laplace(size=(row_count, sample_count))
        if not shape[1]:
            sources[::2] = random.uniform(-1, 1, sources[::2].shape)
        return random.standard_normal((row_count, row_count)) @ sources
    if patches := PATCH_PATTERN.fullmatch(name):
        color_mode, patch_size = patches.groups()
        images, encoding = (Path(DATA_DIRECTORY) / "mcgill", "linear") if DATA_DIRECTORY else (Path(__file__).parents[2] / "examples/data", "srgb")
        path = build_directory / "comparison_patches.npy"
        run_program(build_program(build_directory, "comparison_patches"), images, path, patch_size, color_mode, encoding)
    else:
        path = Path(DATA_DIRECTORY) / "signals/eeg.npy"
    return np.ascontiguousarray(np.load(path), np.float64)
