// The power that uncorrelated signals share within frequency bands.
#pragma once

#include <nisica/kernel/tile_product.hpp>
#include <nisica/statistics/moments.hpp>
#include <nisica/statistics/shared_power.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Maps the reals of a segment to its spectrum under a Hann window, as pairs of a real and an
/// imaginary part. Their squares add up to about the signal's variance. A real signal has only the
/// bands of positive frequency.
template <ParameterScalar S>
NISICA_COLD PackedMatrix<float> make_band_filters(Index length) {
  const Index size = reals_per_scalar<S> * length;
  const Matrix<double> filters = make_matrix<double>(size, size, [=](Index row, Index column) {
    const Index t = column / reals_per_scalar<S>;
    const double angle =
        std::numbers::pi * (static_cast<double>(t) + 0.5) / static_cast<double>(length);
    const auto quarter_count = static_cast<double>(row % 2 - column % reals_per_scalar<S>);
    return std::pow(std::sin(angle), 2) * std::sqrt(16.0 / 3 / static_cast<double>(size * length)) *
           std::cos(static_cast<double>(row | 1) * angle + quarter_count * std::numbers::pi / 2);
  });
  return {filters.data(), size, size};
}

/// The spectra of one tile of segments. Tile f is band f, and its rows 2 i and 2 i + 1 are the
/// parts of signal i.
struct SegmentSpectra {
  TileBuffer<float> bands;
  Index segment_count;
};

/// Each sample of `segments` is a segment, whose row t n + i is signal i at time t.
template <DataScalar T>
[[gnu::noinline]] SegmentSpectra compute_segment_spectra(const PackedMatrix<float>& filters,
                                                         Tile<T> segments) {
  constexpr Index part_count = reals_per_scalar<T>;
  const Index n = segments.get_line_count() / filters.cols();
  const Index count = segments.samples();
  const Index width = segments.get_padded_sample_count();
  TileProduct<float> transform(filters);
  TileBuffer<float> buffer(filters.cols());
  const Tile<float> signal = buffer.get_tile(count);
  TileBuffer<float> bands(2 * n, filters.rows() / 2);
  for (Index i = 0; i < n; ++i) {
    for (Index line = 0; line < filters.cols(); ++line) {
      std::copy_n(segments.get_line(part_count * (line / part_count * n + i) + line % part_count),
                  width, signal.get_line(line));
    }
    const Tile<float> spectrum = transform(signal);
    for (Index line = 0; line < filters.rows(); ++line)
      std::copy_n(spectrum.get_line(line), width,
                  bands.get_tile(count, line / 2).get_line(2 * i + line % 2));
  }
  return {std::move(bands), count};
}

/// Σ |Sᵢⱼ|² / max(Sᵢᵢ, Sⱼⱼ) over the bands and over j, for the cross-spectra S of the rows of `y`:
/// the least power that filters between the signals must carry to explain their coherence.
template <ParameterScalar S>
[[gnu::noinline]] Vector<double> measure_coherence(const PackedMatrix<float>& filters,
                                                   const Matrix<S>& y) {
  const Index length = filters.cols() / reals_per_scalar<S>;
  const Index n = y.rows();
  const Index count = y.cols() / length;
  SharedPower shared(n);
  if (count < 2) return shared.select_significant();
  const Eigen::Map<const Matrix<S>> segments(y.data(), n * length, count);
  std::vector<SegmentSpectra> spectra;
  visit_tiles(round_tiles(AnySource(segments).get_tiles()), [&](Tile<SinglePrecision<S>> tile) {
    spectra.push_back(compute_segment_spectra(filters, tile));
  });
  TileBuffer<float> buffer(n);
  MomentAccumulator<float> part_products(2 * n);
  MomentAccumulator<float> power_products(n);
  for (Index band = 0; band < filters.rows() / 2; ++band) {
    const auto compute_powers = [](auto parts, auto powers) {
      for (Index i = 0; i < powers.rows(); ++i) {
        for (Index t = 0; t < powers.get_padded_sample_count(); t += powers.step)
          powers.store(i, t, norm(parts.load(2 * i, t)) + norm(parts.load(2 * i + 1, t)));
      }
    };
    for (auto& [bands, segment_count] : spectra) {
      const Tile<float> parts = bands.get_tile(segment_count, band);
      dispatch_tiles(compute_powers, parts, buffer.get_tile(parts.samples()));
      part_products.add_tile(parts, 0);
      power_products.add_tile(buffer.get_tile(parts.samples()), 0);
    }
    const Matrix<double> products = part_products.extract_sum().second_order;
    const MomentSums powers = power_products.extract_sum();
    for (Index j = 0; j < n; ++j) {
      const double* const real = get_column(products, 2 * j).data();
      const double* const imag = real + 2 * n;
      for (Index i = j + 1; i < n; ++i) {
        const double square =
            std::pow(real[2 * i] + imag[2 * i + 1], 2) + std::pow(real[2 * i + 1] - imag[2 * i], 2);
        const double noise = get_column(powers.second_order, j)[i];
        const double weight =
            1 / (static_cast<double>(count - 1) *
                 std::max({powers.first_order.data()[i], powers.first_order.data()[j], 1e-30}));
        // The window correlates adjacent bands, which doubles the variance of their sum.
        shared.add_pair(i, j, weight * (square - noise), 2 * std::pow(weight * noise, 2));
      }
    }
  }
  return shared.select_significant();
}

/// The same for segments of 64 samples; or of 192, which hold longer delays, if there are enough.
template <ParameterScalar S>
Vector<double> measure_coherence(const Matrix<S>& y) {
  if (y.cols() >= tile_width * tile_width)
    return measure_coherence(make_band_filters<S>(tile_width), y);
  static const PackedMatrix<float> short_filters = make_band_filters<S>(tile_width / 3);
  return measure_coherence(short_filters, y);
}

} // namespace nisica::detail
