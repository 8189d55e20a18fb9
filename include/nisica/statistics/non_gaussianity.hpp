// Describes the shape of each row's distribution, by the means of e = exp(−|y|²/2) and of
// y e (Hyvärinen 1998). Both are bounded, so heavy tails do not dominate them.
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

/// Sums over one row's samples.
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
    ignored_count,
    field_count
  };
  using Values = std::array<double, field_count>;
};

/// Ignores each sample that equals the next one, or that is zero in every channel. Padding and
/// dropouts make all rows look sparse, but say nothing about which rotation separates them.
template <DataScalar S>
class ShapeAccumulator {
  using enum ShapeSums::Field;

public:
  /// `zero_image` is the column of outputs for a sample that is zero in every channel.
  explicit ShapeAccumulator(const Matrix<DoublePrecision<S>>& zero_image)
      : zero_image_(zero_image),
        zero_tolerance_(1e-10 * (1 + compute_squared_column_norms(zero_image)(0))),
        sums_(make_zero_matrix<double>(field_count, zero_image.size())) {}

  /// Overwrites the tile's padding.
  void add_tile(Tile<S> y, Index /*first*/) {
    for (Index line = 0; line < y.get_line_count(); ++line) {
      RealOf<S>* const values = y.get_line(line);
      values[y.get_padded_sample_count()] = values[y.samples() - 1];
    }
    const auto add_rows = [this](auto tile) {
      this->flag_varying_samples(tile);
      // A tile's last sample has no next one, so it is neither used nor counted as ignored.
      double ignored_weight = 0;
      for (Index t = 0; t + 1 < tile.samples(); ++t) {
        ignored_weight += (1 - weights_.data()[t]) * tile.get_weights()[t];
        weights_.data()[t] *= tile.get_weights()[t];
      }
      for (Index row = 0; row < tile.rows(); ++row) {
        this->add_row(tile, row, get_column(sums_, row).data());
        get_column(sums_, row)[ignored_count] += ignored_weight;
      }
    };
    dispatch_tiles(add_rows, y);
  }

  Matrix<double> extract_sum() {
    return std::exchange(sums_, make_zero_matrix<double>(sums_.rows(), sums_.cols()));
  }

private:
  template <SimdTarget Target>
  NISICA_INLINE void flag_varying_samples(Tile<S, Target> y) {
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
  NISICA_INLINE void add_row(Tile<S, Target> y, Index row, double* totals) const {
    using Real = Batch<RealOf<S>, Target>;
    std::array<Real, field_count> sums;
    sums.fill(0);
    for (Index index = 0; index < y.samples(); index += y.step) {
      const Real weight = Real::load(&weights_[static_cast<std::size_t>(index)]);
      const BatchOf<S, Target> value = y.load(row, index);
      const Real e = weight * exp_unchecked(-0.5 * at_most(norm(value), 120));
      sums[count] += weight;
      sums[kernel] += e;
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
  Matrix<double> sums_;
  std::array<RealOf<S>, tile_width> weights_{};
};

/// How one row of about unit variance differs from the Gaussian with its mean and covariance.
class NonGaussianity {
  using enum ShapeSums::Field;

public:
  /// `sums` points to the row's ShapeSums.
  explicit NonGaussianity(const double* sums) {
    std::copy_n(sums, total_.size(), total_.begin());
    excess_ = compute_excess(total_);
  }

  /// The fraction of the samples that were ignored as repeats or zeros.
  double get_ignored_fraction() const {
    return total_[ignored_count] / (total_[ignored_count] + total_[count]);
  }
  bool is_mostly_constant() const { return get_ignored_fraction() > 0.5; }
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

  /// Whether either excess is above `threshold` of those standard errors.
  bool is_significant(double threshold) const {
    return std::abs(excess_.even) > threshold * compute_even_error() ||
           get_odd_excess() > threshold * compute_odd_error();
  }

private:
  struct Excess {
    double even;
    Complex odd;
  };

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
    return {mean(kernel) - expected,
            Complex(mean(real_kernel), mean(imag_kernel)) - expected * shrunk_mean};
  }

  ShapeSums::Values total_{};
  Excess excess_{};
};

/// One NonGaussianity per row of `y`, whose tiles must be writable.
template <DataScalar S>
std::vector<NonGaussianity> measure_non_gaussianity(const ExecutionContext& context,
                                                    const TileSource<S>& y,
                                                    const Matrix<DoublePrecision<S>>& zero_image) {
  const Matrix<double> sums = reduce_tiles(context, y, 40 * y.row_count, [&] {
                                return ShapeAccumulator<S>(zero_image);
                              }).sums;
  std::vector<NonGaussianity> rows;
  rows.reserve(static_cast<std::size_t>(y.row_count));
  for (Index row = 0; row < y.row_count; ++row) rows.emplace_back(&sums(0, row));
  return rows;
}

} // namespace nisica::detail
