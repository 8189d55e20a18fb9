// Tests each row for a departure from a Gaussian process, by the means of e = exp(−|y|²/2) and of
// y e (Hyvärinen 1998). Both are bounded, so heavy tails do not weaken the test.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Sums over one row's samples in one block of time.
struct ShapeSums {
  enum Field : Index {
    count,
    real,
    imag,
    real_square,
    imag_square,
    real_imag,
    kernel,
    real_kernel,
    imag_kernel,
    /// |y(t + k) − y(t)|² for k = 1 and 2.
    variogram_1,
    variogram_2,
    field_count
  };
  using Values = std::array<double, field_count>;
  static constexpr Index block_count = 16;
};

/// Ignores each sample that equals the next one, or that is zero in every channel. Padding and
/// dropouts make all rows look sparse, but say nothing about which rotation separates them.
template <DataScalar S>
class ShapeAccumulator {
  using enum ShapeSums::Field;

public:
  /// `zero_image` is the column of outputs for a sample that is zero in every channel.
  ShapeAccumulator(const Matrix<DoublePrecision<S>>& zero_image, Index sample_count)
      : zero_image_(zero_image),
        zero_tolerance_(1e-10 * (1 + compute_squared_column_norms(zero_image)(0))),
        block_length_(round_up(ceil_divide(sample_count, ShapeSums::block_count), max_batch_size)),
        sums_(make_zero_matrix<double>(field_count, ShapeSums::block_count * zero_image.size())) {}

  /// Overwrites the tile's padding.
  void add_tile(Tile<S> y, Index first) {
    for (Index line = 0; line < y.get_line_count(); ++line) {
      RealOf<S>* const values = y.get_line(line);
      std::fill_n(values + y.get_padded_sample_count(), 2, values[y.samples() - 1]);
    }
    dispatch_tiles([&](auto tile) { compute_weights(tile); }, y);
    for (Index begin = 0, end = 0; begin < y.samples(); begin = end) {
      const Index block = (first + begin) / block_length_;
      end = std::min(y.samples(), (block + 1) * block_length_ - first);
      const auto add_segments = [this, begin, end, block](auto tile) {
        for (Index row = 0; row < tile.rows(); ++row)
          add_segment(tile, row, begin, end,
                      get_column(sums_, row * ShapeSums::block_count + block).data());
      };
      dispatch_tiles(add_segments, y);
    }
  }

  Matrix<double> extract_sum() {
    return std::exchange(sums_, make_zero_matrix<double>(sums_.rows(), sums_.cols()));
  }

private:
  template <SimdTarget Target>
  NISICA_INLINE void compute_weights(Tile<S, Target> y) {
    using Real = Batch<RealOf<S>, Target>;
    for (Index index = 0; index < y.samples(); index += y.step) {
      Real change = 0;
      Real distance = 0;
      for (Index row = 0; row < y.rows(); ++row) {
        change += norm(y.load(row, index + 1) - y.load(row, index));
        distance += norm(y.load(row, index) - BatchOf<S, Target>(zero_image_.data()[row]));
      }
      // A large mean leaves too few digits to recognize a zero sample, which is then an outlier.
      if (zero_tolerance_ > 1e-4) distance = infinity;
      select(change == 0, Real(0), select(distance < zero_tolerance_, Real(0), Real(1)))
          .store(&weights_[static_cast<std::size_t>(index)]);
    }
  }

  template <SimdTarget Target>
  NISICA_INLINE void add_segment(Tile<S, Target> y, Index row, Index begin, Index end,
                                 double* totals) const {
    using Real = Batch<RealOf<S>, Target>;
    std::array<Real, field_count> sums;
    sums.fill(0);
    for (Index index = begin; index < end; index += y.step) {
      const Real weight = Real::load(&weights_[static_cast<std::size_t>(index)]);
      const BatchOf<S, Target> value = y.load(row, index);
      const Real e = weight * exp_unchecked(-0.5 * at_most(norm(value), 120));
      sums[count] += weight;
      sums[kernel] += e;
      sums[variogram_1] += weight * norm(y.load(row, index + 1) - value);
      sums[variogram_2] += weight * norm(y.load(row, index + 2) - value);
      const Real re = Real::load(y.get_line(reals_per_scalar<S> * row) + index);
      sums[real] += weight * re;
      sums[real_square] += weight * re * re;
      sums[real_kernel] += re * e;
      if constexpr (ComplexScalar<S>) {
        sums[imag] += weight * value.imag();
        sums[imag_square] += weight * norm(value.imag());
        sums[real_imag] += weight * re * value.imag();
        sums[imag_kernel] += value.imag() * e;
      }
    }
#pragma GCC unroll 16
    for (std::size_t field = 0; field < sums.size(); ++field) totals[field] += sums[field].sum();
  }

  const Matrix<DoublePrecision<S>>& zero_image_;
  double zero_tolerance_;
  Index block_length_;
  Matrix<double> sums_;
  std::array<RealOf<S>, tile_width> weights_{};
};

/// How one row of about unit variance differs from the Gaussian with its mean and covariance.
class NonGaussianity {
  using enum ShapeSums::Field;

public:
  /// `blocks` points to the row's ShapeSums, block by block.
  NonGaussianity(const double* blocks, Index sample_count) {
    for (ShapeSums::Values& block : blocks_) {
      for (std::size_t field = 0; field < block.size(); ++field)
        total_[field] += block[field] = *blocks++;
    }
    excess_ = compute_excess(total_);
    // A tile's last sample has no next one, and is always ignored.
    const Index tested_count = sample_count - ceil_divide(sample_count, tile_width);
    ignored_fraction_ = std::max(1 - total_[count] / static_cast<double>(tested_count), 0.0);
  }

  /// The fraction of the samples that were ignored as repeats or zeros.
  double get_ignored_fraction() const { return ignored_fraction_; }
  bool is_mostly_constant() const { return ignored_fraction_ > 0.5; }
  /// E |y|² of the other samples.
  double get_power() const { return (total_[real_square] + total_[imag_square]) / total_[count]; }

  /// The mean of e. It is 0.71 for a real Gaussian, and tends to 1 for a sparse source.
  double get_mean_kernel() const { return total_[kernel] / total_[count]; }
  /// The excess in the mean of e: positive for a super-Gaussian row, negative for a sub-Gaussian
  /// one.
  double get_even_excess() const { return excess_.even; }
  /// The magnitude of the excess in the mean of y e, which measures skew.
  double get_odd_excess() const { return std::abs(excess_.odd); }

  /// The standard errors of the two excesses for independent Gaussian samples. For real y the
  /// variances are 3^(−1/2) − 9/16 and 3^(−3/2) − 1/8; for circular y the first is 1/162.
  double compute_even_error() const {
    const double circularity =
        std::hypot(total_[real_square] - total_[imag_square], 2 * total_[real_imag]) /
        (total_[real_square] + total_[imag_square]);
    return std::sqrt(std::lerp(0.00617, 0.01485, circularity * circularity) / total_[count]);
  }
  double compute_odd_error() const { return std::sqrt(0.06745 / total_[count]); }

  /// Whether either excess is above `threshold` standard errors. Autocorrelation widens the
  /// standard error. Each of three estimates of that is too wide for some sources, so the least is
  /// used.
  [[gnu::noinline]] bool is_significant(double threshold) const {
    const double even_ratio = std::abs(excess_.even) / threshold;
    const double odd_ratio = get_odd_excess() / threshold;
    const bool is_even = even_ratio > compute_even_error();
    const bool is_odd = odd_ratio > compute_odd_error();
    const auto exceeds = [&](double even_error, double odd_error) {
      return (is_even && even_ratio > even_error) || (is_odd && odd_ratio > odd_error);
    };
    const auto exceeds_jackknife = [&](const auto& statistic) {
      const Excess errors = compute_jackknife_errors(statistic);
      return exceeds(errors.even, errors.odd.real());
    };
    const double inflation = std::sqrt(estimate_correlation_time());
    return exceeds(inflation * compute_even_error(), inflation * compute_odd_error()) ||
           exceeds_jackknife(compute_excess) || exceeds_jackknife(compute_raw_means);
  }

private:
  struct Excess {
    double even;
    Complex odd;
  };

  static Excess compute_raw_means(const ShapeSums::Values& sums) {
    return {sums[kernel] / sums[count],
            Complex(sums[real_kernel], sums[imag_kernel]) / sums[count]};
  }

  /// For y ~ N(μ, Σ) in the plane and A = I + Σ: E e = exp(−μᵀ A⁻¹ μ / 2) / √det A, and
  /// E y e = A⁻¹ μ E e.
  [[gnu::noinline]] static Excess compute_excess(const ShapeSums::Values& sums) {
    const auto mean = [&](Index field) { return sums[field] / sums[count]; };
    const double a = 1 + mean(real_square) - mean(real) * mean(real);
    const double b = mean(real_imag) - mean(real) * mean(imag);
    const double c = 1 + mean(imag_square) - mean(imag) * mean(imag);
    const double determinant = a * c - b * b;
    const Complex shrunk_mean((c * mean(real) - b * mean(imag)) / determinant,
                              (a * mean(imag) - b * mean(real)) / determinant);
    const double expected =
        std::exp(-(mean(real) * shrunk_mean.real() + mean(imag) * shrunk_mean.imag()) / 2) /
        std::sqrt(determinant);
    const Excess raw = compute_raw_means(sums);
    return {raw.even - expected, raw.odd - expected * shrunk_mean};
  }

  /// The delete-one-block jackknife (Künsch 1989). It suits periodic sources.
  Excess compute_jackknife_errors(Excess (*statistic)(const ShapeSums::Values&)) const {
    const Excess full = statistic(total_);
    double even_variance = 0;
    double odd_variance = 0;
    for (ShapeSums::Values others : blocks_) {
      for (std::size_t field = 0; field < others.size(); ++field)
        others[field] = total_[field] - others[field];
      const Excess partial = statistic(others);
      even_variance += std::pow(partial.even - full.even, 2);
      odd_variance += std::norm(partial.odd - full.odd);
    }
    return {std::sqrt(even_variance), std::sqrt(odd_variance)};
  }

  /// Σₖ |ρ(k)|³ for the AR(1) process that is as predictable as this row is from two samples. It
  /// suits non-stationary sources.
  double estimate_correlation_time() const {
    const double variance = total_[real_square] + total_[imag_square] -
                            std::norm(Complex(total_[real], total_[imag])) / total_[count];
    const double rho_1 = 1 - total_[variogram_1] / (2 * variance);
    const double rho_2 = 1 - total_[variogram_2] / (2 * variance);
    const double partial = (rho_2 - rho_1 * rho_1) / (1 - rho_1 * rho_1);
    const double innovation =
        std::max(1 - rho_1 * rho_1, 0.0) * std::max(1 - partial * partial, 0.0);
    const double cube = std::pow(1 - innovation, 1.5);
    return (1 + cube) / (1 - cube);
  }

  std::array<ShapeSums::Values, ShapeSums::block_count> blocks_{};
  ShapeSums::Values total_{};
  Excess excess_{};
  double ignored_fraction_;
};

/// One NonGaussianity per row of `y`, whose tiles must be writable.
template <DataScalar S>
std::vector<NonGaussianity> measure_non_gaussianity(const ExecutionContext& context,
                                                    const TileSource<S>& y,
                                                    const Matrix<DoublePrecision<S>>& zero_image) {
  const auto [sums, sample_count] = reduce_tiles(context, y, 40 * y.row_count, [&] {
    return ShapeAccumulator<S>(zero_image, y.sample_count);
  });
  std::vector<NonGaussianity> rows;
  rows.reserve(static_cast<std::size_t>(y.row_count));
  for (Index row = 0; row < y.row_count; ++row)
    rows.emplace_back(&sums(0, row * ShapeSums::block_count), sample_count);
  return rows;
}

} // namespace nisica::detail
