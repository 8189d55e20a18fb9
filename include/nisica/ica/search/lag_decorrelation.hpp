// Separates periodic sources that are dependent, such as the harmonics of one frequency. A mixture
// of them can be less Gaussian than they are, so no contrast finds them. Like independent sources,
// though, they are uncorrelated at every lag, and their mixtures are not.
#pragma once

#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>

#include <utility>
#include <vector>

namespace nisica::detail {

/// Lags 1, 2, 4, and so on. The longest is short beside a tile.
inline constexpr Index difference_lag_count = 6;
/// The sampling variance comes from the differences between this many blocks.
inline constexpr Index difference_block_count = 16;

/// The parts of a lagged covariance C.
enum class LagPart { hermitian, skew };

/// 2 I − C − Cᴴ or C − Cᴴ at the lag 2^`lag_index`, summed in each block of `y`, and then in all.
/// Both are from the differences y(t) − y(t − lag), which are precise for a slow signal.
template <ParameterScalar S>
NISICA_COLD std::vector<Matrix<S>> sum_lagged_products(const Matrix<S>& y, Index lag_index,
                                                       LagPart part) {
  const Index n = y.rows();
  const Index lag = Index{1} << lag_index;
  const Index length = y.cols() / difference_block_count;
  std::vector<Matrix<S>> sums(difference_block_count + 1, make_zero_matrix<S>(n, n));
  for (Index block = 0; block < difference_block_count; ++block) {
    // The samples may come in runs of whole tiles, so no difference spans two tiles.
    const Matrix<S> differences = make_matrix<S>(n, length, [&](Index i, Index j) {
      const Index t = block * length + j;
      return t % tile_width < lag ? S{} : y.data()[t * n + i] - y.data()[(t - lag) * n + i];
    });
    if (part == LagPart::hermitian) {
      sums[block] = compute_gram(differences);
    } else {
      const Matrix<S> samples = make_matrix<S>(
          n, length, [&](Index i, Index j) { return y.data()[(block * length + j) * n + i]; });
      const Matrix<S> product = multiply_matrices(differences, compute_adjoint(samples));
      sums[block] = add_scaled(product, -1, compute_adjoint(product));
    }
    sums.back() = add_scaled(std::move(sums.back()), 1, sums[block]);
  }
  return sums;
}

/// For each row, the squares of its off-diagonal entries in those sums, and their sampling
/// variance.
struct LaggedCorrelations {
  Vector<double> powers;
  Vector<double> variances;
};

template <ParameterScalar S>
NISICA_COLD LaggedCorrelations measure_lagged_correlations(const Matrix<S>& y,
                                                           LagPart part = LagPart::hermitian) {
  LaggedCorrelations result{make_constant_vector(y.rows(), 0), make_constant_vector(y.rows(), 0)};
  for (Index lag_index = 0; lag_index < difference_lag_count; ++lag_index) {
    const std::vector<Matrix<S>> sums = sum_lagged_products(y, lag_index, part);
    const Matrix<S>& total = sums.back();
    for (Index k = 0; k <= difference_block_count; ++k) {
      const bool is_total = k == difference_block_count;
      Matrix<S> entries = add_scaled(sums[k], is_total ? 0 : -1.0 / difference_block_count, total);
      for (Index i = 0; i < y.rows(); ++i) entries(i, i) = 0;
      add_multiple(get_reals(is_total ? result.powers : result.variances), 1,
                   compute_squared_row_norms(entries).data());
    }
  }
  return result;
}

/// Rotates the rows of `w` whose white, consecutive outputs `y` have lagged correlations, if that
/// removes those. Each lag proposes its eigenvectors (Tong et al., IEEE Trans. Circuits and Systems
/// 38, 1991). Returns whether it has changed `w`.
template <ParameterScalar S>
NISICA_COLD bool decorrelate_lagged_outputs(const Matrix<S>& y, Matrix<S>& w) {
  // A ratio of powers. Student's t for the blocks exceeds its root with a probability of 2e-4.
  constexpr double significance = 25;
  const auto [powers, variances] = measure_lagged_correlations(y);
  std::vector<Index> rows;
  for (Index i = 0; i < y.rows(); ++i) {
    if (powers(i) > significance * variances(i)) rows.push_back(i);
  }
  if (rows.size() < 2) return false;
  const Matrix<S> correlated = select_rows(y, rows);
  const Matrix<S> filters = select_rows(w, rows);
  double min_power = compute_sum(select_entries(powers, rows)) / significance;
  bool has_rotated = false;
  for (Index lag_index = 0; lag_index < difference_lag_count; ++lag_index) {
    const Matrix<S> rotation = compute_adjoint(
        decompose_hermitian(sum_lagged_products(correlated, lag_index, LagPart::hermitian).back())
            .vectors);
    const Matrix<S> outputs = multiply_matrices(rotation, correlated);
    // The sum and the difference of a source and its delayed copy have only a skew part. That is
    // noisy for slow signals, so it counts beyond 3 standard errors.
    constexpr double skew_significance = 9;
    const LaggedCorrelations skew = measure_lagged_correlations(outputs, LagPart::skew);
    const double power =
        compute_sum(measure_lagged_correlations(outputs).powers) +
        std::max(0.0, compute_sum(skew.powers) - skew_significance * compute_sum(skew.variances));
    if (!(power < min_power)) continue;
    min_power = power;
    has_rotated = true;
    const Matrix<S> rotated = multiply_matrices(rotation, filters);
    for (Index k = 0; k < rotated.rows(); ++k)
      overwrite_rows(w, rows[k], copy_rows(rotated, k, k + 1));
  }
  return has_rotated;
}

} // namespace nisica::detail
