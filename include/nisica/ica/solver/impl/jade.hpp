// The definitions for ica/solver/jade.hpp.
#pragma once

#include <nisica/ica/data/screening.hpp>
#include <nisica/ica/solver/direct_solver.hpp>
#include <nisica/ica/solver/jade.hpp>
#include <nisica/optimize/diagonalize_jointly.hpp>
#include <nisica/statistics/cumulants.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica::detail {

/// For each row, the sums of |y|⁴, |y|⁶ and |y|⁸, and of the real and imaginary parts of y².
class KurtosisAccumulator {
  static constexpr Index term_count = 5;

public:
  explicit KurtosisAccumulator(Index row_count)
      : sums_(make_zero_matrix<double>(term_count, row_count)) {}

  template <ParameterScalar S>
  void add_tile(Tile<S> y, Index /*first*/) {
    for (Index row = 0; row < y.rows(); ++row) {
      std::array<double, term_count> sums{};
      for (Index sample = 0; sample < y.samples(); ++sample) {
        const Complex square = y(row, sample) * y(row, sample);
        const double r2 = Eigen::numext::abs2(y(row, sample));
        const double r4 = r2 * r2;
        const std::array terms{r4, r4 * r2, r4 * r4, square.real(), square.imag()};
        add_multiple(std::span<double>(sums), y.get_weights()[sample], terms.data());
      }
      add_multiple(get_column(sums_, row), 1, sums.data());
    }
  }

  Matrix<double> extract_sum() {
    return std::exchange(sums_, make_zero_matrix<double>(term_count, sums_.cols()));
  }

private:
  Matrix<double> sums_;
};

template <ParameterScalar S>
class DirectSolver<S, Jade> final : public DirectSolverBase<S, Jade> {
public:
  using DirectSolverBase<S, Jade>::DirectSolverBase;

  void validate(Index component_count) const override {
    constexpr Index limit =
        ComplexScalar<S> ? Jade::max_complex_components : Jade::max_real_components;
    check_argument(component_count <= limit, "Jade: the component count, ", component_count,
                   ", must be at most ", limit,
                   "; set IcaOptions::components, or use the default solver");
  }

  Status solve(AnyObjective<S>& objective, Matrix<S>& w, StoppingRule rule,
               ProgressMonitor& monitor, IcaReviewer<S> /*review*/) override {
    const WhitenedData<S>& data = get_implementation(objective).get_data();
    validate(w.rows());
    const FourthCumulants<S> cumulants(data.get_context(), data.get_exact_outputs(w));
    data.count_read_samples(2 * data.get_sample_count());
    std::vector<std::pair<Index, Index>> pairs;
    for (Index k = 0; k < w.rows(); ++k) {
      for (Index l = 0; l <= k; ++l) pairs.emplace_back(k, l);
    }
    // Slice (l, k) is the adjoint of slice (k, l), so one of them counts twice.
    const auto get_matrix = [&](Index index) {
      const auto [k, l] = pairs[static_cast<std::size_t>(index)];
      return scale_matrix(cumulants.compute_slice(k, l), k == l ? 1 : std::numbers::sqrt2);
    };
    return run_jacobi_sweeps<S>({data.get_context(), w.rows(), std::ssize(pairs), get_matrix}, w,
                                rule, monitor);
  }

  /// Flags the outputs whose kurtosis is not significant, if there are two or more: the cumulants
  /// then leave their rotation undetermined, even if they are not Gaussian.
  std::vector<bool> find_ambiguous_rows(const AnyObjective<S>& objective,
                                        const Matrix<S>& w) const override {
    const WhitenedData<S>& data = get_implementation(objective).get_data();
    const Matrix<double> means =
        reduce_tiles(data.get_context(), data.get_exact_outputs(w), 10 * w.rows(), [&] {
          return KurtosisAccumulator(w.rows());
        }).compute_means();
    const double threshold = get_significance_threshold<S>(w.rows());
    std::vector<bool> is_ambiguous;
    for (Index row = 0; row < w.rows(); ++row) {
      const auto mean = [&](Index term) { return means(term, row); };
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

} // namespace nisica::detail
