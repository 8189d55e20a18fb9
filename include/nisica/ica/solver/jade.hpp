// JADE: joint approximate diagonalization of the fourth-order cumulants.
#pragma once

#include <nisica/ica/gaussianity.hpp>
#include <nisica/ica/objective/objective.hpp>
#include <nisica/ica/solver/own_criterion.hpp>
#include <nisica/optimize/diagonalize_jointly.hpp>
#include <nisica/statistics/cumulants.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// For each row, the sums of |y|⁴, |y|⁶ and |y|⁸, and of the real and imaginary parts of y².
class KurtosisAccumulator {
public:
  explicit KurtosisAccumulator(Index row_count) : sums_(Matrix<double>::Zero(5, row_count)) {}

  template <ParameterScalar S>
  void add_tile(Tile<S> y, Index /*first*/) {
    for (Index row = 0; row < y.rows(); ++row) {
      Eigen::Vector<double, 5> sum = sums_.col(row);
      for (Index sample = 0; sample < y.samples(); ++sample) {
        const Complex square = y(row, sample) * y(row, sample);
        const double r2 = Eigen::numext::abs2(y(row, sample));
        const double r4 = r2 * r2;
        sum += Eigen::Vector<double, 5>(r4, r4 * r2, r4 * r4, square.real(), square.imag());
      }
      sums_.col(row) = sum;
    }
  }

  Matrix<double> extract_sum() {
    return std::exchange(sums_, Matrix<double>::Zero(5, sums_.cols()));
  }

private:
  Matrix<double> sums_;
};

} // namespace detail

/// JADE (Cardoso and Souloumiac, "Blind beamforming for non-Gaussian signals", IEE Proc. F 140,
/// 1993): the rotation that minimizes Σ |cum(yᵢ, ȳⱼ, yₖ, ȳₗ)|² over i ≠ j. It takes no contrast. An
/// iteration is one Jacobi sweep, and the tolerance bounds the largest remaining angle.
///
/// For n components and N samples, the cumulants cost O(n⁴ N), and a sweep O(n⁵).
struct Jade {
  /// `ica` throws InvalidInput for more components than these.
  static constexpr Index max_real_components = 80;
  static constexpr Index max_complex_components = 48;

  static constexpr bool separates_gaussian_sources = false;

  template <ParameterScalar S>
  static void validate(Index component_count) {
    constexpr Index limit = ComplexScalar<S> ? max_complex_components : max_real_components;
    detail::check_argument(component_count <= limit, "Jade: the component count, ", component_count,
                           ", must be at most ", limit,
                           "; set IcaOptions::components, or use the default solver");
  }

  template <ParameterScalar S>
  static Status solve(detail::IcaObjective<S, detail::NoContrast>& objective, Matrix<S>& w,
                      detail::StoppingRule rule, detail::ProgressMonitor& monitor) {
    const detail::WhitenedData<S>& data = objective.get_data();
    validate<S>(w.rows());
    const detail::FourthCumulants<S> cumulants(data.get_context(), get_exact_outputs(data, w));
    data.count_read_samples(2 * data.get_sample_count());
    std::vector<std::pair<Index, Index>> pairs;
    for (Index k = 0; k < w.rows(); ++k) {
      for (Index l = 0; l <= k; ++l) pairs.emplace_back(k, l);
    }
    // Slice (l, k) is the adjoint of slice (k, l), so one of them counts twice.
    const auto get_matrix = [&](Index index) {
      const auto [k, l] = pairs[static_cast<std::size_t>(index)];
      return detail::scale_matrix(cumulants.compute_slice(k, l), k == l ? 1 : std::numbers::sqrt2);
    };
    return detail::run_jacobi_sweeps<S>(
        {data.get_context(), w.rows(), std::ssize(pairs), get_matrix}, w, rule, monitor);
  }

  /// Flags the outputs whose kurtosis is not significant, if there are two or more: the cumulants
  /// then leave their rotation undetermined, even if they are not Gaussian.
  template <ParameterScalar S>
  static std::vector<bool> find_ambiguous_rows(const detail::WhitenedData<S>& data,
                                               const Matrix<S>& w) {
    const Matrix<double> means =
        detail::reduce_tiles(data.get_context(), get_exact_outputs(data, w), 10 * w.rows(), [&] {
          return detail::KurtosisAccumulator(w.rows());
        }).compute_means();
    const double threshold = detail::get_significance_threshold<S>(w.rows());
    std::vector<bool> is_ambiguous;
    for (const auto mean : means.colwise()) {
      const double c = mean(3) * mean(3) + mean(4) * mean(4); // |E y²|²
      const double kurtosis = mean(0) - 2 - c;
      // N times the estimate's variance is that of |y|⁴ − 2 E|y|⁴ |y|², exactly so for real or
      // circular y. A heavy tail inflates it, so the variance for a Gaussian is its upper bound.
      const double variance =
          mean(2) - 4 * mean(0) * mean(1) + mean(0) * mean(0) * (4 * mean(0) - 1);
      const double gaussian_variance = 4 + 16 * c + 4 * c * c;
      is_ambiguous.push_back(kurtosis * kurtosis * static_cast<double>(data.get_sample_count()) <=
                             threshold * threshold * std::min(variance, gaussian_variance));
    }
    if (std::ranges::count(is_ambiguous, true) < 2) is_ambiguous.assign(is_ambiguous.size(), false);
    return is_ambiguous;
  }
};

} // namespace nisica
