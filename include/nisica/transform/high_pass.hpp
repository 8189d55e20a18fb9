// A zero-phase high-pass filter.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace nisica {

/// Filters forward and then backward through a second-order Butterworth high-pass filter, designed
/// by the bilinear transform (Oppenheim and Schafer, Discrete-Time Signal Processing, chapter 7).
/// The gain at frequency f is 1 / (1 + (tan(π cutoff / rate) / tan(π f / rate))⁴).
///
/// Samples that are skipped or not finite are gaps, and stay unchanged. A straight line bridges a
/// gap of up to a quarter of the cutoff's period. The runs beside a longer one are filtered
/// separately.
class HighPass {
public:
  /// Throws InvalidInput unless `cutoff` is between 0 and half of `sample_rate`.
  explicit HighPass(double cutoff, double sample_rate = 1) : frequency_(cutoff / sample_rate) {
    detail::check_argument(cutoff > 0 && frequency_ > 0 && frequency_ < 0.5,
                           "HighPass: cutoff = ", cutoff,
                           " must be positive and below half of sample_rate = ", sample_rate);
  }

  /// Filters each column of `x` (samples x signals), as Stft transforms each.
  template <MatrixExpression X, class T = typename X::Scalar>
  Matrix<T> forward(const X& x) const {
    Matrix<T> y = x.matrix();
    for (Index j = 0; j < y.cols(); ++j)
      filter_channels<T>(Eigen::Map<Matrix<T>>(y.col(j).data(), 1, y.rows()));
    return y;
  }

  /// Filters each row of `x` (channels x samples) in place. A sample is a gap in all channels if it
  /// is one in any. Throws InvalidInput unless `skip` is empty or has one flag per sample.
  template <DataScalar T>
  void filter_channels(Block<T> x, const std::vector<bool>& skip = {}) const {
    detail::check_argument(skip.empty() || std::ssize(skip) == x.cols(),
                           "HighPass::filter_channels: skip.size() = ", skip.size(),
                           " must be 0 or the sample count, ", x.cols());
    // The current run is [first, last), and `gaps` has the indices and values that it has replaced.
    Index first = 0;
    Index last = 0;
    std::vector<Index> gaps;
    std::vector<T> gap_values;
    const auto finish_run = [&] {
      if (last > first) filter_run<T>(x.middleCols(first, last - first));
      for (const T* values = gap_values.data(); const Index t : gaps) {
        std::copy_n(values, x.rows(), &x(0, t));
        values += x.rows();
      }
      gaps.clear();
      gap_values.clear();
    };
    for (Index t = 0; t < x.cols(); ++t) {
      const T* const sample = x.data() + t * x.outerStride();
      if ((!skip.empty() && skip[static_cast<std::size_t>(t)]) ||
          !std::all_of(sample, sample + x.rows(), detail::is_finite<T>))
        continue;
      if (last == first || 4 * frequency_ * static_cast<double>(t - last) > 1) {
        finish_run();
        first = last = t;
      }
      for (Index gap = last; gap < t; ++gap) {
        gaps.push_back(gap);
        const auto fraction =
            static_cast<RealOf<T>>(gap - last + 1) / static_cast<RealOf<T>>(t - last + 1);
        for (Index i = 0; i < x.rows(); ++i) {
          gap_values.push_back(x(i, gap));
          x(i, gap) = x(i, last - 1) + fraction * (x(i, t) - x(i, last - 1));
        }
      }
      last = t + 1;
    }
    finish_run();
  }

  template <DataScalar T>
  void filter_channels(Matrix<T>& x, const std::vector<bool>& skip = {}) const {
    filter_channels<T>(Block<T>(x), skip);
  }

private:
  template <DataScalar T>
  void filter_run(Block<T> x) const {
    using S = DoublePrecision<T>;
    const double k = std::tan(std::numbers::pi * frequency_);
    const double b0 = 1 / (1 + std::numbers::sqrt2 * k + k * k);
    const double a1 = 2 * (k * k - 1) * b0;
    const double a2 = (1 - std::numbers::sqrt2 * k + k * k) * b0;
    const auto row_count = static_cast<std::size_t>(x.rows());
    for (const bool is_backward : {false, true}) {
      const auto get_sample = [&](Index step) {
        return x.data() + (is_backward ? x.cols() - 1 - step : step) * x.outerStride();
      };
      // The filter removes any straight line. Subtracting the one that fits the first period of the
      // cutoff starts it in its steady state, even under a steep drift.
      const auto length =
          static_cast<Index>(std::min(static_cast<double>(x.cols()), 1 / frequency_));
      const double center = static_cast<double>(length - 1) / 2;
      const double spread = std::max(static_cast<double>(length) * center * (center + 1) / 3, 0.5);
      std::vector<S> means(row_count);
      std::vector<S> slopes(row_count);
      for (Index step = 0; step < length; ++step) {
        for (std::size_t i = 0; i < row_count; ++i) {
          const S value = S(get_sample(step)[i]) - S(get_sample(0)[i]);
          means[i] += value / static_cast<double>(length);
          slopes[i] += value * ((static_cast<double>(step) - center) / spread);
        }
      }
      for (std::size_t i = 0; i < row_count; ++i) means[i] += S(get_sample(0)[i]);
      std::vector<S> first_state(row_count);
      std::vector<S> second_state(row_count);
      for (Index step = 0; step < x.cols(); ++step) {
        T* const sample = get_sample(step);
        for (std::size_t i = 0; i < row_count; ++i) {
          const S input =
              b0 * (S(sample[i]) - means[i] - slopes[i] * (static_cast<double>(step) - center));
          const S output = input + first_state[i];
          first_state[i] = second_state[i] - 2.0 * input - a1 * output;
          second_state[i] = input - a2 * output;
          sample[i] = static_cast<T>(output);
        }
      }
    }
  }

  /// In cycles per sample.
  double frequency_;
};

} // namespace nisica
