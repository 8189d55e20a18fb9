// The definitions for ica/solver/sobi.hpp.
#pragma once

#include <nisica/ica/solver/direct_solver.hpp>
#include <nisica/ica/solver/sobi.hpp>
#include <nisica/optimize/diagonalize_jointly.hpp>
#include <nisica/statistics/lagged_covariance.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace nisica::detail {

/// Tests each pair of white outputs for different autocorrelations ρ at the given lags.
///
/// If two independent outputs have one spectrum, then ρᵢ − ρⱼ has the variance of twice their
/// symmetrized cross-correlation (half of that for complex data). Whitening removes ρ times the
/// cross-correlation at lag 0 from it. The variance is estimated from consecutive batches of
/// samples, so it holds for any distribution and for nonstationary sources.
template <ParameterScalar S>
class SpectrumTest {
public:
  SpectrumTest(const WhitenedData<S>& data, const Matrix<S>& w, std::vector<Index> lags)
      : lag_count_(std::ssize(lags)), diagonals_(make_zero_matrix<S>(w.rows(), lag_count_ + 1)),
        pair_counts_(make_constant_vector(lag_count_ + 1, 0)),
        squares_(make_zero_matrix<double>(w.size(), lag_count_ + 1)),
        cross_products_(make_zero_matrix<S>(w.size(), lag_count_ + 1)) {
    constexpr Index batch_count = 32;
    lags.push_back(0);
    const TileSource<S> y = data.get_exact_outputs(w);
    for (Index batch = 0; batch < batch_count; ++batch) {
      const LaggedSums<S> sums = sum_lagged_products(
          data.get_context(), y, data.get_source().get_mask(), lags,
          {batch * y.sample_count / batch_count, (batch + 1) * y.sample_count / batch_count});
      pair_counts_ += sums.pair_counts;
      const Matrix<S> at_zero = sums.get_sum(lag_count_);
      for (Index k = 0; k <= lag_count_; ++k) {
        const Matrix<S> sum = sums.get_sum(k);
        diagonals_.col(k) += sum.diagonal();
        for (Index entry = 0; entry < sum.size(); ++entry) {
          squares_(entry, k) += std::norm(sum(entry));
          cross_products_(entry, k) += Eigen::numext::conj(sum(entry)) * at_zero(entry);
        }
      }
    }
  }

  /// Σ |ρᵢ − ρⱼ|² over the lags, divided by its expectation for equal spectra. It is NaN for 0 / 0.
  double compute_statistic(Index i, Index j) const {
    double distance = 0;
    double variance = 0;
    for (Index k = 0; k < lag_count_; ++k) {
      const double count = pair_counts_(k);
      distance += std::norm((diagonals_(i, k) - diagonals_(j, k)) / count);
      const S factor = (diagonals_(i, k) + diagonals_(j, k)) / (2 * pair_counts_(lag_count_));
      for (const Index entry : {i + j * diagonals_.rows(), j + i * diagonals_.rows()}) {
        // Σ over the batches of |sum at this lag − factor · sum at lag 0|².
        variance += (squares_(entry, k) - 2 * std::real(factor * cross_products_(entry, k)) +
                     std::norm(factor) * squares_(entry, lag_count_)) /
                    (count * count);
      }
    }
    return distance / (2.0 / reals_per_scalar<S> * std::max(variance, 0.0));
  }

private:
  Index lag_count_;
  // One column or entry per lag, with lag 0 last.
  Matrix<S> diagonals_;
  Vector<double> pair_counts_;
  Matrix<double> squares_;
  Matrix<S> cross_products_;
};

template <ParameterScalar S>
class DirectSolver<S, Sobi> final : public DirectSolverBase<S, Sobi> {
public:
  using DirectSolverBase<S, Sobi>::DirectSolverBase;

  SolverProperties get_properties() const override { return {.separates_gaussian_sources = true}; }

  void validate(Index /*component_count*/) const override {
    const auto& [lag_count, lags] = this->get_parameters();
    const Index count = lags.empty() ? lag_count : std::ssize(lags);
    check_argument(count > 0 && count <= Sobi::max_lag_count,
                   "Sobi: ", lags.empty() ? "lag_count" : "lags.size()", " = ", count,
                   " must be from 1 to ", Sobi::max_lag_count);
    for (Index index = 0; const Index lag : lags) {
      check_argument(lag > 0 && lag <= Sobi::max_lag, "Sobi: lags[", index++, "] = ", lag,
                     " must be from 1 to ", Sobi::max_lag);
    }
  }

  Status solve(AnyObjective<S>& objective, Matrix<S>& w, StoppingRule rule,
               ProgressMonitor& monitor, IcaReviewer<S> /*review*/) override {
    const WhitenedData<S>& data = get_implementation(objective).get_data();
    check_argument(!data.get_passes().is_weighted,
                   "Sobi: IcaOptions::weights must all be 0 or 1, since a lag relates two samples");
    const std::vector<Index> all_lags = list_lags();
    std::uint32_t checksum = 0;
    for (const Index lag : all_lags)
      checksum = 1'000'003 * checksum + static_cast<std::uint32_t>(lag);
    data.get_context().check_shared_settings(
        {{"the checksum of Sobi's lags", static_cast<double>(checksum)}});

    const TileSource<S> y = data.get_exact_outputs(w);
    const LaggedSums<S> sums = sum_lagged_products(
        data.get_context(), y, data.get_source().get_mask(), all_lags, {0, y.sample_count});
    data.count_read_samples(data.get_sample_count());
    for (Index index = 0; const Index lag : all_lags) {
      check_argument(sums.pair_counts(index++) > 0, "Sobi: lag = ", lag,
                     " must be less than the longest run of adjacent samples; use shorter "
                     "lags, or skip fewer samples");
    }
    const auto get_matrix = [&](Index index) {
      return scale_matrix(sums.get_sum(index), 1 / sums.pair_counts(index));
    };
    return run_jacobi_sweeps<S>({data.get_context(), w.rows(), std::ssize(all_lags), get_matrix}, w,
                                rule, monitor);
  }

  /// Flags each output whose autocorrelations are not significantly different from another's.
  std::vector<bool> find_ambiguous_rows(const AnyObjective<S>& objective,
                                        const Matrix<S>& w) const override {
    // For one pair and one lag, the statistic is at most 2 F(2, 32), which exceeds this with
    // probability 0.0004.
    constexpr double threshold = 20;
    const SpectrumTest<S> test(get_implementation(objective).get_data(), w, list_lags());
    std::vector<bool> is_ambiguous(static_cast<std::size_t>(w.rows()));
    for (Index i = 0; i < w.rows(); ++i) {
      for (Index j = 0; j < i; ++j) {
        if (test.compute_statistic(i, j) > threshold) continue;
        is_ambiguous[static_cast<std::size_t>(i)] = true;
        is_ambiguous[static_cast<std::size_t>(j)] = true;
      }
    }
    return is_ambiguous;
  }

private:
  std::vector<Index> list_lags() const {
    const auto& [lag_count, lags] = this->get_parameters();
    if (!lags.empty()) return lags;
    std::vector<Index> consecutive(static_cast<std::size_t>(lag_count));
    std::iota(consecutive.begin(), consecutive.end(), Index{1});
    return consecutive;
  }
};

} // namespace nisica::detail
