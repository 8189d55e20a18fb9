// From the solver's filters to those of a model: each source as it sounds at the microphones.
#pragma once

#include <nisica/iva/solver.hpp>
#include <nisica/iva/whitened_spectra.hpp>
#include <nisica/linalg/sorting.hpp>

#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

namespace nisica::detail {

/// One unmixing and one mixing matrix per bin, as in IvaModel.
struct BinFilters {
  std::vector<Matrix<Complex>> unmixing;
  std::vector<Matrix<Complex>> mixing;
};

/// Sets the filters of one block's bins, for the white channels and outputs of unit variance. The
/// mixing matrix is the regression of the channels on the outputs and their delayed copies. Without
/// taps that is the inverse, and with them it restores the reverberation.
NISICA_LAZY void regress_block(const IvaSolver& solver, Index block, BinFilters& filters) {
  constexpr double ridge = 1e-9; // for a bin that lacks some components
  const BlockedSpectra& spectra = solver.get_spectra();
  const BlockMatrix& unmixing = solver.get_unmixing(block);
  const Index n = spectra.get_channel_count();
  const Index width = n * (1 + solver.get_tap_count());
  BlockedSpectra outputs(n, block_width, spectra.get_frame_count());
  for (Index k = 0; k < n; ++k) {
    write_combination(spectra.list_channels(block, solver.get_tap_count()),
                      spectra.get_frame_count(), &unmixing[k * width], outputs.get_frames(0, k));
  }
  BlockChannels channels = outputs.list_channels(0, solver.get_tap_count());
  for (const BlockEntry<float>* channel : spectra.list_channels(block)) channels.push_back(channel);
  const BlockMatrix covariance = compute_block_covariance(channels, spectra.get_frame_count());
  BlockMatrix mixing(static_cast<std::size_t>(n * width));
  for (Index lane = 0; lane < block_width; lane += BinMatrix::Entry::size) {
    BinMatrix inverse = load_hermitian(covariance, width + n, 0, width, lane);
    for (Index i = 0; i < width; ++i)
      inverse(i, i) = {(1 + ridge) * inverse(i, i).real() + 1e-100, 0};
    inverse.invert_positive_definite();
    for (Index m = 0; m < n; ++m) {
      BinMatrix::Row row;
      for (Index j = 0; j < width; ++j)
        row[j] = covariance[(width + m) * (width + n) + j].load<BinMatrix::Entry>(lane);
      row = inverse.combine_rows(row.data());
      for (Index j = 0; j < width; ++j) mixing[m * width + j].store(lane, row[j]);
    }
  }
  for (Index lane = 0; lane < spectra.count_bins(block); ++lane) {
    const Vector<double> deviations = make_vector(width, [&](Index j) {
      return std::sqrt(covariance[j % n * (width + n + 1)].get(lane).real());
    });
    const Vector<double> scales = invert_positive(deviations);
    filters.unmixing[block * block_width + lane] = make_matrix<Complex>(
        n, width, [&](Index k, Index j) { return scales(k) * unmixing[k * width + j].get(lane); });
    filters.mixing[block * block_width + lane] =
        make_matrix<Complex>(n, width, [&](Index m, Index j) {
          return deviations(j) * mixing[m * width + j].get(lane);
        });
  }
}

/// Returns the filters for spectra that were divided by `scale`, with the sources sorted by their
/// power at `microphone`.
NISICA_LAZY BinFilters project_back(const ExecutionContext& context, const IvaSolver& solver,
                                    const SpectraWhitener& whitener, double scale,
                                    Index microphone) {
  const BlockedSpectra& spectra = solver.get_spectra();
  const Index n = spectra.get_channel_count();
  const Index length = 1 + solver.get_tap_count();
  const std::vector<Matrix<Complex>> empty(static_cast<std::size_t>(spectra.get_bin_count()));
  BinFilters filters{empty, empty};
  const auto for_each_bin = [&](Index block, const auto& visit) {
    for (Index bin = block * block_width; bin < block * block_width + spectra.count_bins(block);
         ++bin)
      visit(bin, filters.unmixing[bin], filters.mixing[bin]);
  };
  Matrix<double> amplitudes(n, spectra.get_bin_count());
  context.for_each(spectra.get_block_count(), [&](Index block) {
    regress_block(solver, block, filters);
    for_each_bin(block, [&](Index bin, const Matrix<Complex>& /*w*/, Matrix<Complex>& a) {
      a = multiply_matrices(whitener.compute_coloring(bin, n), a);
      for (Index k = 0; k < n; ++k) amplitudes(k, bin) = std::sqrt(std::norm(a(microphone, k)));
    });
  });
  const std::vector<Index> order = argsort_descending(compute_squared_row_norms(amplitudes));
  context.for_each(spectra.get_block_count(), [&](Index block) {
    for_each_bin(block, [&](Index bin, Matrix<Complex>& w, Matrix<Complex>& a) {
      const Matrix<Complex> whitening = whitener.compute_whitening(bin, n);
      const Index microphone_count = whitening.cols();
      w = make_matrix<Complex>(n, microphone_count * length, [&](Index k, Index j) {
        const auto [delay, m] = std::div(j, microphone_count);
        Complex sum = 0;
        for (Index i = 0; i < n; ++i)
          sum += multiply_finite(w(order[k], delay * n + i), whitening(i, m));
        return sum / scale;
      });
      a = make_matrix<Complex>(microphone_count, n * length, [&](Index m, Index j) {
        return scale * a(m, j - j % n + order[j % n]);
      });
    });
  });
  return filters;
}

/// Extends the filters to `bin_count` bins, in which each output gets an equal part of
/// `microphone`.
inline void append_unfitted_bins(BinFilters& filters, Index bin_count, Index microphone) {
  Matrix<Complex> w =
      make_zero_matrix<Complex>(filters.unmixing[0].rows(), filters.unmixing[0].cols());
  Matrix<Complex> a = make_zero_matrix<Complex>(filters.mixing[0].rows(), filters.mixing[0].cols());
  for (Index k = 0; k < w.rows(); ++k) {
    w(k, microphone) = 1 / static_cast<double>(w.rows());
    a(microphone, k) = 1;
  }
  filters.unmixing.resize(static_cast<std::size_t>(bin_count), w);
  filters.mixing.resize(static_cast<std::size_t>(bin_count), a);
}

} // namespace nisica::detail
