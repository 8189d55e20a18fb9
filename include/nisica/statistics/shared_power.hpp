// Measures what uncorrelated signals still share: their dependence, and in coherence.hpp their
// coherence.
//
// Both measures are sums of squared means. A squared mean is estimated from the products between
// different blocks of time, (Σ m)² − Σ m², so it has no bias from sampling noise, whatever the
// signals' distributions and autocorrelations. The same sums give its standard error.
#pragma once

#include <nisica/linalg/algebra.hpp>
#include <nisica/statistics/blocks.hpp>
#include <nisica/statistics/dependence.hpp>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

/// For each signal, the power that it shares with all others.
class SharedPower {
public:
  explicit SharedPower(Index n) : powers_(make_constant_vector(n, 0)), variances_(powers_) {}

  /// `variance` is that of `power` if the signals i and j are independent.
  void add_pair(Index i, Index j, double power, double variance) {
    for (const Index row : {i, j}) {
      powers_.data()[row] += power;
      variances_.data()[row] += variance;
    }
  }

  /// Zero for each signal whose power is within sampling noise.
  NISICA_COLD Vector<double> select_significant() const {
    // In standard deviations. Even a single squared Gaussian exceeds it in only 0.2% of the tests.
    constexpr double significance = 6;
    return make_vector(powers_.size(), [&](Index i) {
      return powers_(i) > significance * std::sqrt(variances_(i)) ? powers_(i) : 0;
    });
  }

private:
  Vector<double> powers_;
  Vector<double> variances_;
};

/// The squared covariances, within blocks, between the features of different rows of `y`, as the
/// power of the interference that would cause them.
template <ParameterScalar S>
[[gnu::noinline]] Vector<double> measure_dependence(const Matrix<S>& y) {
  constexpr Index k = feature_count<S>;
  const Index size = k * y.rows();
  const Index length = get_block_length(y.cols());
  const Index block_count = y.cols() / length;
  const double weight = 1 / static_cast<double>(length);
  // Σ m, Σ m² and Σ m⁴ for each covariance m.
  Matrix<double> sums = make_zero_matrix<double>(3, size * size);
  Vector<double> variances = make_constant_vector(size, 0);
  Vector<double> means = variances;
  MomentAccumulator<float> accumulator(size);
  for (Index block = 0; block < block_count; ++block) {
    visit_features(copy_block(y, block, length),
                   [&](Tile<float> features) { accumulator.add_tile(features, 0); });
    const MomentSums moments = accumulator.extract_sum();
    const double* const totals = moments.first_order.data();
    add_multiple(get_reals(means), weight / static_cast<double>(block_count), totals);
    for (Index b = 0; b < size; ++b) {
      const auto get_covariance = [&](Index a) {
        return weight *
               (moments.second_order.data()[a + b * size] - weight * totals[a] * totals[b]);
      };
      variances.data()[b] += get_covariance(b);
      for (Index a = round_up(b + 1, k); a < size; ++a) {
        const double m = get_covariance(a);
        double* const entry = sums.data() + 3 * (a + b * size);
        entry[0] += m;
        entry[1] += m * m;
        entry[2] += m * m * m * m;
      }
    }
  }
  const double scale = 1 / std::max(static_cast<double>(block_count * (block_count - 1)), 1.0);
  SharedPower shared(y.rows());
  for (Index j = 0; j < y.rows(); ++j) {
    for (Index i = j + 1; i < y.rows(); ++i) {
      double power = 0;
      double deviation = 0; // the features of a discrete signal may be fully correlated
      for (Index term = 0; term < k * k; ++term) {
        const Index a = k * i + term % k;
        const Index b = k * j + term / k;
        const double* const entry = sums.data() + 3 * (a + b * size);
        power += entry[0] * entry[0] - entry[1];
        // Σ m² of independent samples is a lower limit, which counts if events rarely coincide.
        const double expected =
            variances.data()[a] * variances.data()[b] / static_cast<double>(y.cols());
        deviation += std::sqrt(2 * std::max(entry[1] * entry[1] - entry[2], expected * expected));
      }
      // Interference of power p in a signal adds about this times p times the squared mean of its
      // first feature: from 40 to 110 for sparse, Laplace, uniform and binary signals.
      constexpr double sensitivity = 50;
      const double factor =
          scale / (1 + sensitivity * (std::pow(means(k * i), 2) + std::pow(means(k * j), 2)));
      shared.add_pair(i, j, factor * power, std::pow(factor * deviation, 2));
    }
  }
  return shared.select_significant();
}

} // namespace nisica::detail
