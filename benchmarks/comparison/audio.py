"""`iva` against pyroomacoustics, on the recordings in $NISICA_DATA/audio: the gain in scale-invariant SDR, and the time."""

import itertools
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from pyroomacoustics import bss
from scipy.io import wavfile
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve, istft, resample_poly, stft

from data_sets import DATA_DIRECTORY
from timing import THREAD_COUNT, build_program, format_duration, print_header, print_row, run_program, time_interleaved

ITERATION_COUNT = 50

Scene = np.ndarray
"""Each source as it sounds at each microphone: sources x microphones x samples, at 16 kHz."""


def read_signals(name: str) -> np.ndarray:
    return wavfile.read(Path(DATA_DIRECTORY) / "audio" / f"{name}.wav")[1].T.astype(float)


def make_office_scene(positions: tuple[int, ...], microphones: tuple[int, ...], talkers: tuple[int, ...]) -> Scene:
    """Places talkers, of 0 to 5, at positions, of 1 to 9, with equal levels."""
    utterances = [read_signals(f"office/dry_{'female' if talker < 3 else 'male'}_{talker % 3 + 1}") for talker in talkers]
    responses = [read_signals(f"office/rir_source_{position}_16k")[list(microphones)] for position in positions]
    scene = np.array([fftconvolve(utterance[None], response, axes=1)[:, : len(utterance)] for utterance, response in zip(utterances, responses)])
    return scene / scene[:, :1].std(2, keepdims=True)


def draw_office_scene(source_count: int, seed: int) -> Scene:
    """The microphones are equally spaced, 6 to 24 cm apart. No default was chosen on these scenes."""
    random = np.random.default_rng([source_count, seed])
    step = random.integers(2, 9)
    microphones = random.integers(32 - step * (source_count - 1)) + step * np.arange(source_count)
    return make_office_scene(random.choice(9, source_count, replace=False) + 1, microphones, random.choice(6, source_count, replace=False))


def list_scenes() -> dict[str, list[Scene]]:
    talkers = [read_signals(f"sisec/dev1_female3_liverec_130ms_1m_sim_{k}") for k in (1, 2, 3)]
    return {
        "SiSEC, 3 pairs": [np.array(pair) for pair in itertools.combinations(talkers, 2)],
        "Drums and piano": [np.array([resample_poly(read_signals(f"music/{name}"), 160, 441, axis=1) for name in ("drums", "piano")])],
        "Office, 3 scenes of 3 talkers": [make_office_scene(positions, (12, 15, 18), (i, 3 + i, (i + 1) % 3)) for i, positions in enumerate([(1, 5, 9), (2, 4, 7), (3, 6, 8)])],
        **{f"Office, 6 further scenes of {count}": [draw_office_scene(count, seed) for seed in range(6)] for count in (2, 3, 4)},
    }


def compute_gain(scene: Scene, outputs: np.ndarray) -> float:
    """The mean over the sources of the gain in dB, relative to microphone 0."""
    references = scene[:, 0]

    def compute_sdr(estimates: np.ndarray) -> float:
        coherences = (references @ estimates.T) ** 2 / np.outer((references**2).sum(1), (estimates**2).sum(1))
        ratios = 10 * np.log10(coherences / (1 - coherences))
        return ratios[linear_sum_assignment(ratios, maximize=True)].mean()

    return compute_sdr(outputs) - compute_sdr(np.tile(references.sum(0), (len(scene), 1)))


def run_nisica(program: Path, scene: Scene, seed: int, configuration: str, thread_count: int = THREAD_COUNT) -> tuple[float, float, float]:
    """Returns the gain, the seconds from signals to sources, and those of one iteration."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory) / "x.npy", Path(directory) / "y.npy"
        np.save(input_path, scene.sum(0))
        durations = run_program(program, input_path, output_path, seed, thread_count, configuration).split()
        return compute_gain(scene, np.load(output_path)), *map(float, durations)


def run_peer(method: Callable[..., np.ndarray], scene: Scene, frame_length: int, dtype: type = np.complex128) -> tuple[float, float]:
    """Returns the gain, which is NaN if the method fails, and the seconds of its iterations alone."""
    signals = scene.sum(0)
    spectra = np.ascontiguousarray(stft(signals, nperseg=frame_length, noverlap=frame_length * 3 // 4)[2].T)
    np.random.seed(0)
    start_time = time.perf_counter()
    try:
        outputs = method((spectra / spectra.std()).astype(dtype), n_iter=ITERATION_COUNT)
    except np.linalg.LinAlgError:
        return np.nan, np.inf
    duration = time.perf_counter() - start_time
    return compute_gain(scene, istft(outputs.T, nperseg=frame_length, noverlap=frame_length * 3 // 4)[1][:, : signals.shape[1]]), duration


def print_time_table(program: Path) -> None:
    print_header("10 s at 16 kHz", "pyroomacoustics: ILRMA iteration", "nisica", "Speedup", "On one thread", "pyroomacoustics: 50 iterations", "nisica: default, with its transforms", "Speedup")
    for count in (2, 4):
        scene = draw_office_scene(count, 0)
        *peer_durations, iteration, serial_iteration, default = time_interleaved(
            *(lambda dtype=dtype: run_peer(bss.ilrma, scene, 4096, dtype)[1] for dtype in (np.complex64, np.complex128)),
            lambda: run_nisica(program, scene, 0, "ilrma")[2],
            lambda: run_nisica(program, scene, 0, "ilrma", thread_count=1)[2],
            lambda: run_nisica(program, scene, 0, "default")[1],
            round_count=3,
        )
        peer = min(peer_durations)
        peer_iteration = peer / ITERATION_COUNT
        print_row(f"{count} microphones", format_duration(peer_iteration), format_duration(iteration), f"{peer_iteration / iteration:.0f}", f"{peer_iteration / serial_iteration:.0f}", format_duration(peer), format_duration(default), f"{peer / default:.0f}")


def print_gain_table(program: Path, seed_count: int) -> None:
    """nisica's gain is the mean over the seeds. Each peer's is for one seed, and the better of two frame lengths."""
    peers = {"AuxIVA": partial(bss.auxiva, model="gauss"), "ILRMA": bss.ilrma}
    print_header("Gain in dB", "nisica", "Its worst scene", *peers)
    for name, scenes in list_scenes().items():
        gains = np.array([[run_nisica(program, scene, seed, "default")[0] for seed in range(seed_count)] for scene in scenes])
        peer_gains = [max(np.nanmean([run_peer(method, scene, length)[0] for scene in scenes]) for length in (4096, 8192)) for method in peers.values()]
        print_row(name, *(f"{gain:.1f}" for gain in (gains.mean(), gains.mean(1).min(), *peer_gains)))


def print_tables(build_directory: Path, seed_count: int) -> None:
    if not DATA_DIRECTORY:
        print("\nAudio: skipped, since NISICA_DATA is not set")
        return
    program = build_program(build_directory, "comparison_iva")
    print_time_table(program)
    print_gain_table(program, seed_count)
