// The update rules and the source models, against plain Eigen and finite differences.
#include <nisica/iva.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>
#include <support/rooms.hpp>

#include <cmath>
#include <vector>

using namespace nisica;

namespace iva_update_test {

BinMatrix broadcast_matrix(const Matrix<Complex>& a) {
  BinMatrix result(a.rows());
  for (Index i = 0; i < a.size(); ++i) result(i % a.rows(), i / a.rows()) = a(i);
  return result;
}

struct Surrogate {
  std::vector<Matrix<Complex>> covariances;
  std::vector<BinMatrix> batches;

  Surrogate(Index n, Random& random) {
    for (Index k = 0; k < n; ++k) {
      const Matrix<Complex> root = random.gaussian<Complex>(n, n + 1);
      batches.push_back(
          broadcast_matrix(covariances.emplace_back(support::compute_cross_moment(root, root))));
    }
  }

  /// Column k is W Vₖ wₖᴴ, so this is the identity at a stationary point.
  Matrix<Complex> compute_products(const BinMatrix& batch, double& value) const {
    const Matrix<Complex> w =
        detail::make_matrix<Complex>(batch.size(), batch.size(), [&](Index i, Index j) {
          return Complex(batch(i, j).real()[0], batch(i, j).imag()[0]);
        });
    Matrix<Complex> products = w;
    for (Index k = 0; k < w.rows(); ++k)
      products.col(k) = support::compute_product<Complex>(
                            support::compute_product(w, covariances[k]), w.adjoint())
                            .col(k);
    value = products.trace().real() - detail::compute_log_jacobian(w);
    return products;
  }
};

TEST_CASE_TEMPLATE("an update rule lowers the surrogate to a stationary point", U,
                   IterativeProjection, PairwiseProjection, IterativeSourceSteering) {
  Random random(1);
  for (Index trial = 0; trial < 20; ++trial) {
    const Index n = 1 + trial % 5;
    CAPTURE(trial);
    const Surrogate surrogate(n, random);
    BinMatrix w = broadcast_matrix(random.gaussian<Complex>(n, n));
    double value = 0;
    Matrix<Complex> products = surrogate.compute_products(w, value);
    const int step_count = std::same_as<U, PairwiseProjection> && n <= 2 ? 1 : 400;
    double max_increase = -1;
    for (int step = 0; step < step_count; ++step) {
      const double previous = value;
      U::update(w, surrogate.batches);
      products = surrogate.compute_products(w, value);
      support::update_max_error(max_increase, value - previous);
    }
    CHECK(max_increase < 1e-11);
    CHECK(support::compute_max_abs_difference(products, Matrix<Complex>::Identity(n, n)) < 1e-4);
  }
}

TEST_CASE_TEMPLATE("a source model's weights are the derivatives of its loss", M, SphericalLaplace,
                   FrameVariance, LocalVariance) {
  constexpr Index bin_count = 21;
  Random random(2);
  const Eigen::ArrayXXf powers = 0.5 + random.gaussian(32, 3).array().square().cast<float>();
  const auto compute_loss = [&](Eigen::ArrayXXf& values) {
    return 3 * bin_count *
           M{}.compute_weights({values.data(), bin_count, 3, Eigen::OuterStride<>(32)}, random);
  };
  Eigen::ArrayXXf weights = powers;
  compute_loss(weights);
  for (Index bin = 0; bin < bin_count; ++bin) {
    Eigen::ArrayXXf above = powers;
    Eigen::ArrayXXf below = powers;
    above(bin, 1) += 0.05F;
    below(bin, 1) -= 0.05F;
    CHECK(std::abs((compute_loss(above) - compute_loss(below)) / 0.1 - weights(bin, 1)) < 2e-3);
  }
}

TEST_CASE_TEMPLATE("every model's objective falls at each iteration, with and without taps", U,
                   IterativeProjection, PairwiseProjection, IterativeSourceSteering) {
  const support::Room room({.source_count = 3, .sample_count = 8000});
  for (const Index tap_count : {0, 2}) {
    const IvaStageOptions options{.iteration_count = 15, .tap_count = tap_count};
    for (const IvaStage& stage :
         {IvaStage(SphericalLaplace{}, U{}, options), IvaStage(FrameVariance{}, U{}, options),
          IvaStage(LowRankVariance(3), U{}, options), IvaStage(LocalVariance{}, U{}, options)}) {
      const std::vector<Progress> history =
          iva(room.x, std::vector{stage}, {.frame_length = 256}).report.history;
      REQUIRE(history.size() == 16);
      for (std::size_t i = 1; i < history.size(); ++i)
        CHECK(history[i].value < history[i - 1].value + 1e-5);
      CHECK(history.back().value < history.front().value - 0.1);
    }
  }
}

} // namespace iva_update_test
