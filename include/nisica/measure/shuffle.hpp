// The shuffle test: compares the data with a surrogate whose components are independent.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/marginal/rows.hpp>
#include <nisica/measure/entropy.hpp>
#include <nisica/transform/concepts.hpp>

#include <cstdint>
#include <utility>

namespace nisica {

/// Returns `x` (n x N) with each row permuted independently, as determined by `seed`. This keeps
/// the marginals and removes the dependence between rows. Throws InvalidInput if `x` is empty.
template <MatrixExpression X, class S = typename X::Scalar>
Matrix<S> shuffle_rows(const X& x, std::int64_t seed = 0, int threads = 0) {
  Matrix<S> transposed = detail::allocate_matrix<S>(x.cols(), x.rows());
  const auto shuffle_row = [&](Index row, const Samples<DoublePrecision<S>>& samples) {
    auto shuffled = transposed.col(row);
    shuffled = samples.template cast<S>();
    Random random(seed, row);
    detail::shuffle_range(shuffled.begin(), shuffled.end(), random);
    return row;
  };
  const detail::ExecutionContext context("shuffle_rows", threads);
  detail::map_rows(context, as_source(x).get_view(0, x.cols()), shuffle_row);
  return detail::read_columns(context, as_source(transposed.transpose()), 0, x.cols());
}

/// The coefficients in a second basis, before and after shuffling. The two agree if the components
/// were independent.
struct ShuffleTest {
  struct Side {
    Matrix<double> coefficients;
    /// The mean marginal entropy minus that of a Gaussian of the same variance, in nats.
    double entropy_minus_gaussian = 0;
  };

  Side original;
  Side shuffled;
};

/// Shuffles the outputs of `independent` (such as ICA) for `x` (n x N), inverts them, and applies
/// `observed` (such as a random whitening) to both that surrogate and `x`. Throws InvalidInput if a
/// transform or `estimator` rejects the data.
template <InvertibleTransform<double> Independent, Transform<double> Observed,
          EntropyEstimator E = FittedEntropy<>>
ShuffleTest shuffle_test(const Independent& independent, const Observed& observed,
                         const Matrix<double>& x, const E& estimator = {}, std::int64_t seed = 0,
                         int threads = 0) {
  const auto estimate_difference = [&](const Samples<>& y) {
    return estimator(y) - GaussianEntropy{}(y);
  };
  const auto evaluate_side = [&](const Matrix<double>& data) {
    ShuffleTest::Side side{detail::apply_forward(observed, data, threads)};
    side.entropy_minus_gaussian =
        marginal_entropies(side.coefficients, estimate_difference, threads).mean();
    return side;
  };
  Matrix<double> shuffled =
      shuffle_rows(detail::apply_forward(independent, x, threads), seed, threads);
  shuffled = detail::apply_inverse(independent, shuffled, threads);
  return {evaluate_side(x), evaluate_side(shuffled)};
}

} // namespace nisica
