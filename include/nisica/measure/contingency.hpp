// The permutation null distribution of a contingency table.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace nisica::detail {

/// The contingency tables that have the row and column totals of a given one.
class ContingencyNull {
public:
  explicit ContingencyNull(const Matrix<Index>& table)
      : row_totals_(table.rows()), column_totals_(table.cols()) {
    for (Index j = 0; j < table.cols(); ++j) {
      for (Index i = 0; i < table.rows(); ++i) {
        row_totals_[i] += table(i, j);
        column_totals_[j] += table(i, j);
        total_ += table(i, j);
      }
    }
    log_factorials_.resize(total_ + 1);
    log_factorials_(0) = 0;
    for (Index k = 1; k < log_factorials_.size(); ++k)
      log_factorials_(k) = log_factorials_(k - 1) + std::log(k);
  }

  /// Returns the plug-in estimate for a table with these totals, in nats.
  double compute_mutual_information(const Matrix<Index>& table) const {
    const auto total = static_cast<double>(total_);
    double sum = 0;
    for (Index j = 0; j < table.cols(); ++j) {
      for (Index i = 0; i < table.rows(); ++i) {
        const auto count = static_cast<double>(table(i, j));
        if (count > 0)
          sum += count *
                 std::log(count * total / static_cast<double>(row_totals_[i] * column_totals_[j]));
      }
    }
    return sum / total;
  }

  /// Draws the table of a random permutation of the samples, one cell at a time (Patefield, 1981).
  Matrix<Index> draw_table(Random& random) const {
    Matrix<Index> table(std::ssize(row_totals_), std::ssize(column_totals_));
    std::vector<Index> remaining = row_totals_;
    for (Index j = 0; j < table.cols(); ++j) {
      Index later_rows_total = std::accumulate(remaining.begin(), remaining.end(), Index{0});
      Index draws = column_totals_[j];
      for (Index i = 0; i < table.rows(); ++i) {
        later_rows_total -= remaining[i];
        table(i, j) = draw_hypergeometric(remaining[i], later_rows_total, draws, random);
        remaining[i] -= table(i, j);
        draws -= table(i, j);
      }
    }
    return table;
  }

private:
  double compute_log_binomial(Index n, Index k) const {
    return log_factorials_(n) - log_factorials_(k) - log_factorials_(n - k);
  }

  /// Draws the number of successes in `draws` draws without replacement, by inversion outward from
  /// the mode.
  Index draw_hypergeometric(Index successes, Index failures, Index draws, Random& random) const {
    const Index mode = (draws + 1) * (successes + 1) / (successes + failures + 2);
    const auto compute_ratio = [&](Index k) { // P(k + 1) / P(k)
      return static_cast<double>((successes - k) * (draws - k)) /
             static_cast<double>((k + 1) * (failures - draws + k + 1));
    };
    double upper_probability = std::exp(compute_log_binomial(successes, mode) +
                                        compute_log_binomial(failures, draws - mode) -
                                        compute_log_binomial(successes + failures, draws));
    double lower_probability = upper_probability;
    double residual = random.uniform() - upper_probability;
    for (Index step = 1; residual > 0 && upper_probability + lower_probability > 0; ++step) {
      upper_probability = mode + step <= std::min(successes, draws)
                              ? upper_probability * compute_ratio(mode + step - 1)
                              : 0;
      lower_probability = mode - step >= std::max<Index>(0, draws - failures)
                              ? lower_probability / compute_ratio(mode - step)
                              : 0;
      residual -= upper_probability + lower_probability;
      if (residual <= 0) return residual + lower_probability <= 0 ? mode + step : mode - step;
    }
    return mode;
  }

  std::vector<Index> row_totals_;
  std::vector<Index> column_totals_;
  Index total_ = 0;
  Vector<double> log_factorials_;
};

} // namespace nisica::detail
