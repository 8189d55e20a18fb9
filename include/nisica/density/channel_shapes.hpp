// Scales and ties of each channel of a subsample. They commute with scaling and shifting a channel,
// and do not change if every sample is repeated.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Each row's median, and its median absolute deviation over the values that differ from that.
template <RealScalar T>
struct RobustScales {
  Vector<T> centers;
  Vector<T> scales;

  /// A constant row gets its entry of `fallback_scales`.
  RobustScales(const Matrix<T>& x, Vector<T> fallback_scales)
      : centers(x.rows()), scales(std::move(fallback_scales)) {
    std::vector<T> values;
    const auto compute_median = [&values] {
      const auto middle = values.begin() + std::ssize(values) / 2;
      std::nth_element(values.begin(), middle, values.end());
      return values.size() % 2 == 1 ? *middle
                                    : *middle / 2 + *std::max_element(values.begin(), middle) / 2;
    };
    for (Index i = 0; i < x.rows(); ++i) {
      values.clear();
      for (Index j = 0; j < x.cols(); ++j) values.push_back(x(i, j));
      centers(i) = compute_median();
      for (T& value : values) value = std::abs(value - centers(i));
      std::erase(values, T{0});
      if (!values.empty()) scales(i) = compute_median();
    }
  }

  Matrix<T> standardize(Matrix<T> x) const {
    for (Index j = 0; j < x.cols(); ++j) {
      for (Index i = 0; i < x.rows(); ++i) x(i, j) = (x(i, j) - centers(i)) / scales(i);
    }
    return x;
  }
};

/// The ties of one channel, and its distance from a Gaussian.
template <std::same_as<double> T>
class ChannelShape {
public:
  /// `values` must not be empty. `center` and `scale` are their RobustScales.
  ChannelShape(std::vector<T> values, T center, T scale) {
    sort_values(values);
    const Index count = std::ssize(values);
    // For each tied value, its interval's width per sample.
    std::vector<T> spacings(values.size());
    for (Index first = 0, last = 1; first < count; first = last++) {
      while (last < count && values[last] == values[first]) ++last;
      if (last - first == 1 || last - first == count) continue;
      const Tie& tie = ties_.emplace_back(measure_tie(values, first, last));
      std::fill_n(&spacings[first], last - first, tie.width / static_cast<T>(last - first));
    }
    std::sort(ties_.begin(), ties_.end(), [](Tie a, Tie b) { return a.width > b.width; });
    deviation_ = scale * compute_clipped_deviation(values, center, scale);
    entropy_scale_ = compute_entropy_scale(values, spacings);
    if (!(deviation_ > 0 && entropy_scale_ > 0)) deviation_ = entropy_scale_ = scale;
  }

  /// The standard deviation, without the effect of outliers.
  T get_deviation() const { return deviation_; }

  /// Proportional to the exponential of the entropy. Unlike a deviation, it measures the clusters'
  /// widths rather than the distances between them.
  T get_entropy_scale() const { return entropy_scale_; }

  /// What must be added to the `variance` of a Gaussian in this channel. Its density at a tie may
  /// not exceed that of the uniform distribution on the tie's interval, and its variance given the
  /// other channels may not fall below the rounding noise. A tie further than one deviation from
  /// `mean` has less than half of the samples (Cantelli's inequality), and does not count.
  T compute_variance_deficit(T mean, T variance, T conditional_variance) const {
    T deficit = 0;
    for (const auto& [value, step, width] : ties_) {
      const T min_variance = width * width / (2 * std::numbers::pi);
      if (min_variance <= conditional_variance) break;
      if ((value - mean) * (value - mean) > variance) continue;
      deficit =
          std::max({deficit, min_variance - variance, step * step / 12 - conditional_variance});
    }
    return deficit;
  }

private:
  struct Tie {
    T value;
    /// The distance to the nearest other value.
    T step;
    /// Of the interval that the tie stands for.
    T width;
  };

  /// The sorted `values` in [first, last) are equal. If the nearest other values are frequent too,
  /// the channel is rounded, and the width is the step. Otherwise the tie is a point mass, as in a
  /// zero-inflated channel. Its width is then the distance within which there are as many other
  /// values on each side, on average, or all but the most distant ones.
  static Tie measure_tie(const std::vector<T>& values, Index first, Index last) {
    constexpr Index max_rounded_ratio = 16; // a rounded Gaussian of deviation step / 4 has 20
    constexpr Index max_percentile = 90;    // so that no outlier sets the width
    const T value = values[first];
    const Index count = std::ssize(values);
    const Index tied_count = last - first;
    const auto add_neighbor = [&] {
      const T below = first > 0 ? value - values[first - 1] : infinity;
      const T above = last < count ? values[last] - value : infinity;
      below < above ? --first : ++last;
      return std::min(below, above);
    };
    const T step = add_neighbor();
    const auto grow_to = [&](Index other_count, T distance) {
      other_count = std::min(other_count, ceil_divide((count - tied_count) * max_percentile, 100));
      for (Index added = last - first - tied_count; added < other_count; ++added)
        distance = add_neighbor();
      return distance;
    };
    // Two steps on a grid differ by rounding errors, and the next distance is twice as large.
    const T distance = grow_to(ceil_divide(tied_count, max_rounded_ratio), step);
    return {value, step, distance < 1.5 * step ? step : grow_to(2 * tied_count, distance)};
  }

  /// In units of `scale`.
  static T compute_clipped_deviation(const std::vector<T>& values, T center, T scale) {
    constexpr T limit = 6; // 4 deviations of a Gaussian
    T sum = 0;
    T squared_sum = 0;
    for (const T value : values) {
      const T z = std::clamp((value - center) / scale, -limit, limit);
      sum += z;
      squared_sum += z * z;
    }
    const auto count = static_cast<T>(values.size());
    return std::sqrt(squared_sum / count - (sum / count) * (sum / count));
  }

  /// The geometric mean of the gaps between quantiles of the sorted `values` (Vasicek 1976).
  static T compute_entropy_scale(const std::vector<T>& values, const std::vector<T>& spacings) {
    constexpr Index quantile_count = 16; // resolves a few clusters
    const Index count = std::ssize(values);
    const auto get_index = [&](Index k, Index bias) {
      return ((2 * k + 1) * count - bias) / (2 * quantile_count);
    };
    const auto get_quantile = [&](Index k) {
      return values[get_index(k, 0)] / 2 + values[get_index(k, 1)] / 2;
    };
    T sum = 0;
    for (Index k = 1; k < quantile_count; ++k) {
      const T gap = get_quantile(k) - get_quantile(k - 1);
      sum += std::log(gap > 0 ? gap
                              : spacings[get_index(k, 1)] * static_cast<T>(count) / quantile_count);
    }
    return std::exp(sum / (quantile_count - 1));
  }

  /// By decreasing width.
  std::vector<Tie> ties_;
  T deviation_ = 1;
  T entropy_scale_ = 1;
};

} // namespace nisica::detail
