// The histogram that a LogSpline is fitted from.
//
// A frame maps y to u = asinh((y − location) / scale). The bins are uniform in v = u / (1 + |u|/4),
// which is bounded, so a fixed set of bins covers the whole line and no pass is needed to find the
// range. Each sample is divided linearly between its two nearest bins, so the counts are continuous
// in the samples (Wand, Journal of Computational and Graphical Statistics 3, 1994).
#pragma once

#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

namespace nisica::detail {

template <Number T>
struct AsinhValue {
  T u;
  T cosh_u;
};

/// The default frame suits data of zero mean and unit variance.
struct AsinhFrame {
  double location = 0;
  double scale = 1.5;

  bool operator==(const AsinhFrame&) const = default;

  /// Returns u, with a small absolute error. An infinite `y` gives a finite u, and NaN gives NaN.
  template <Number T>
  NISICA_INLINE AsinhValue<T> transform(T y) const {
    const T z = (y - location) * (1 / scale);
    if constexpr (RealBatch<T>) {
      const T magnitude = at_most(abs(z), std::numeric_limits<typename T::Real>::max() / 4);
      const T root = at_most(sqrt(z.multiply_add(z, 1)), magnitude + 1); // z² may overflow
      const T u = magnitude.multiply_add(0, log_unchecked(magnitude + root));
      return {copysign(u, z), root};
    } else {
      const double clamped = std::copysign(at_most(std::abs(z), 1e307), z);
      return {std::asinh(clamped), std::hypot(clamped, 1.0)};
    }
  }
};

/// The bins, which are the same in every frame.
struct AsinhGrid {
  static constexpr std::size_t center = 232;
  static constexpr std::size_t bin_count = 2 * center + 1;
  /// The bin width in v, which is also the width in u at the center.
  static constexpr double width = 1.0 / 64;

  std::array<double, bin_count> u;
  std::array<double, bin_count> sinh_u;
  /// The logarithm of each bin's width in y / scale.
  std::array<double, bin_count> log_width;

  /// Returns the fractional bin index of `value`, a u. The outermost bins take all |u| above 38.
  template <Number T>
  NISICA_INLINE static T compute_position(T value) {
    const T offset = value / (width + width / 4 * abs(value));
    return at_least(at_most(offset, center - 0.01), 0.01 - center) + center;
  }
};

inline const AsinhGrid& get_asinh_grid() {
  static const AsinhGrid grid = [] {
    AsinhGrid result{};
    for (std::size_t bin = 0; bin < AsinhGrid::bin_count; ++bin) {
      const double v = (static_cast<double>(bin) - AsinhGrid::center) * AsinhGrid::width;
      const double stretch = 1 / (1 - std::abs(v) / 4);
      result.u[bin] = v * stretch;
      result.sinh_u[bin] = std::sinh(v * stretch);
      result.log_width[bin] =
          std::log(AsinhGrid::width * stretch * stretch * std::cosh(v * stretch));
    }
    return result;
  }();
  return grid;
}

/// Adds `samples` to `counts` (AsinhGrid::bin_count). A NaN sample makes a count NaN. `weights`
/// is empty, or has one entry per sample.
template <RealScalar T>
void accumulate_histogram(const AsinhFrame frame, std::span<const T> samples, double* counts,
                          std::span<const double> weights = {}) {
  constexpr std::size_t block_size = 256;
  std::array<T, block_size> values{};
  std::array<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>, block_size> bins;
  std::array<double, 2 * block_size> fractions;
  for (std::size_t first = 0; first < samples.size(); first += block_size) {
    const std::size_t count = std::min(block_size, samples.size() - first);
    std::copy_n(&samples[first], count, values.begin());
    dispatch_simd([&, frame, count]<class Target>(Target) {
      using B = Batch<T, Target>;
      constexpr double shift = Ieee<T>::integer_shift; // for the floor of a position
      const AsinhFrame local_frame = frame;            // stores cannot alias a local copy
      // Two short loops let the processor overlap successive batches.
      for (std::size_t i = 0; i < count; i += B::size)
        local_frame.transform(B::load(&values[i])).u.store(&values[i]);
      for (std::size_t i = 0; i < count; i += B::size) {
        const B position = AsinhGrid::compute_position(B::load(&values[i]));
        const B shifted = select(position > 0.5, position - 0.5, B(0)) + shift;
        const B fraction = position - (shifted - shift);
        const auto offsets = shifted.bits() - B(shift).bits();
        std::memcpy(&bins[i], &offsets.lanes, sizeof offsets.lanes);
        (1 - fraction).store(&fractions[i]);
        fraction.store(&fractions[block_size + i]);
      }
    });
    for (std::size_t i = 0; !weights.empty() && i < count; ++i) {
      fractions[i] *= weights[first + i];
      fractions[block_size + i] *= weights[first + i];
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      double* const pair = counts + bins[i];
      pair[0] += fractions[i];
      pair[1] += fractions[block_size + i];
    }
  }
}

/// Returns a frame for every `stride`-th of `values`, from the quartiles of a subsample. If those
/// are equal, the scale is from the mean absolute deviation. It is at least `min_scale`.
inline AsinhFrame make_initial_frame(std::span<const double> values, double min_scale,
                                     std::size_t stride = 1) {
  const std::size_t count = (values.size() + stride - 1) / stride;
  std::array<double, 255> subsample{};
  for (std::size_t i = 0; i < subsample.size(); ++i)
    subsample[i] = values[i * count / subsample.size() * stride];
  std::sort(subsample.begin(), subsample.end());
  const double location = (subsample[63] + subsample[191]) / 2;
  double deviation = (subsample[191] - subsample[63]) * 0.75;
  if (deviation == 0) {
    for (std::size_t i = 0; i < values.size(); i += stride)
      deviation += std::abs(values[i] - location) / static_cast<double>(count);
  }
  return {location, std::max(1.5 * deviation, min_scale)};
}

/// The first and last non-empty bins of a histogram with a positive total.
struct BinRange {
  std::size_t first = 0;
  std::size_t last = AsinhGrid::bin_count - 1;

  explicit BinRange(std::span<const double> counts) {
    while (counts[first] <= 0) ++first;
    while (counts[last] <= 0) --last;
  }
};

/// Returns the plug-in entropy, in nats, of the `counts` in the default frame. Bins are merged to a
/// width of about 2 N^(−1/3), and the bias is corrected as in Miller (1955).
inline double estimate_histogram_entropy(std::span<const double> counts) {
  const AsinhGrid& grid = get_asinh_grid();
  const BinRange range(counts);
  double total = 0;
  for (std::size_t bin = range.first; bin <= range.last; ++bin) total += counts[bin];
  const auto group_size = 1 + 2 * static_cast<std::size_t>(std::round(40 / std::cbrt(total)));
  const double log_divisor = std::log(total * AsinhFrame{}.scale * static_cast<double>(group_size));
  // The groups are symmetric about the center, so that y and −y have the same estimate.
  const std::size_t last_of_center_group = AsinhGrid::center + group_size / 2;
  double sum = -0.5;
  double count = 0;
  for (std::size_t bin = range.first; bin <= range.last; ++bin) {
    count += counts[bin];
    sum += counts[bin] * grid.log_width[bin];
    if (bin % group_size != last_of_center_group % group_size && bin < range.last) continue;
    if (count > 0) sum += 0.5 - count * (std::log(count) - log_divisor);
    count = 0;
  }
  return sum / total;
}

using BinCounts = std::array<double, AsinhGrid::bin_count>;

/// Returns `counts` convolved with a Gaussian kernel of standard deviation `bandwidth`, in v.
inline BinCounts smooth_histogram(const BinCounts& counts, double bandwidth) {
  const auto radius = static_cast<int>(3 * bandwidth / AsinhGrid::width);
  if (radius == 0) return counts;
  const BinRange range(counts);
  BinCounts result{};
  double total_weight = 0;
  for (int offset = -radius; offset <= radius; ++offset) {
    const double weight = std::exp(-std::pow(offset * AsinhGrid::width / bandwidth, 2) / 2);
    total_weight += weight;
    const int first = std::max(static_cast<int>(range.first), -offset);
    const int last = std::min(static_cast<int>(range.last), int{AsinhGrid::bin_count} - 1 - offset);
    for (int bin = first; bin <= last; ++bin) result[bin + offset] += weight * counts[bin];
  }
  for (double& count : result) count /= total_weight;
  return result;
}

/// Returns the frame for the next histogram, given the `counts` in `frame`, which sum to `total`.
/// The location is the mean of the quartiles. The scale is from the median absolute deviation of
/// the samples that are not tied at the location, and is at least `min_scale`. If `frame` is close
/// to that it is returned unchanged, so that successive histograms share their bins.
inline AsinhFrame select_frame(const AsinhFrame& frame, std::span<const double> counts,
                               double total, double min_scale) {
  const AsinhGrid& grid = get_asinh_grid();
  const BinRange range(counts);
  double location = 0; // in units of frame.scale, from frame.location, as are the rest
  double cumulative = 0;
  for (std::size_t bin = range.first; bin <= range.last; cumulative += counts[bin++]) {
    for (const double quartile : {0.25 * total, 0.75 * total}) {
      if (cumulative < quartile && quartile <= cumulative + counts[bin])
        location += grid.sinh_u[bin] / 2;
    }
  }
  const auto center =
      static_cast<std::size_t>(std::lround(AsinhGrid::compute_position(std::asinh(location))));
  double untied_count = 0;
  double squared_deviation = 0;
  for (std::size_t bin = range.first; bin <= range.last; ++bin) {
    if (bin + 1 < center || bin > center + 1) untied_count += counts[bin];
    squared_deviation += counts[bin] * std::pow(grid.sinh_u[bin] - location, 2);
  }
  // Visit the bins by increasing distance from the location, until half of the count is reached.
  double median_deviation = infinity;
  auto left = static_cast<std::ptrdiff_t>(center) - 2;
  std::size_t right = center + 2;
  for (double count = 0; count < untied_count / 2;) {
    const double left_distance = left >= 0 ? location - grid.sinh_u[left] : infinity;
    const double right_distance = right <= range.last ? grid.sinh_u[right] - location : infinity;
    median_deviation = std::min(left_distance, right_distance);
    count += left_distance < right_distance ? counts[left--] : counts[right++];
  }
  const double deviation = std::min(2 * median_deviation, std::sqrt(squared_deviation / total));
  const double scale = std::max({1.5 * deviation, min_scale / frame.scale, AsinhGrid::width});
  if (std::abs(location) < 0.6 * scale && scale > 0.55 && scale < 1.6) return frame;
  return {frame.location + frame.scale * location, frame.scale * scale};
}

} // namespace nisica::detail
