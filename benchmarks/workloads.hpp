// Data and settings shared by the benchmark programs.
#pragma once

#include <nisica/transform/whitening.hpp>

#include <support/mixtures.hpp>

#include <benchmark/benchmark.h>

namespace workloads {

using nisica::Index;
using nisica::Matrix;

/// Returns whitened Gaussian noise (row_count x sample_count). No solver converges on it quickly,
/// so every timed iteration does the full work.
template <nisica::DataScalar S>
Matrix<S> make_white_noise(Index row_count, Index sample_count) {
  const Matrix<nisica::DoublePrecision<S>> x =
      nisica::Random(1).gaussian<nisica::DoublePrecision<S>>(row_count, sample_count);
  return nisica::whiten(x).forward(x).template cast<S>();
}

/// Reports wall-clock milliseconds, since the CPU time covers only the calling thread.
inline void use_wall_time(benchmark::internal::Benchmark* settings) {
  settings->UseRealTime()->Unit(benchmark::kMillisecond);
}

} // namespace workloads
