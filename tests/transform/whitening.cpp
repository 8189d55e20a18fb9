#include <nisica/linalg/unitary.hpp>
#include <nisica/transform/whitening.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>

#include <Eigen/Eigenvalues>

using namespace nisica;

TEST_CASE_TEMPLATE("whitening gives the principal components at unit variance", S, double,
                   Complex) {
  for (const double condition : {3.0, 1e5}) {
    const Matrix<S> x =
        support::make_mixture<S>(
            {.source_count = 17, .sample_count = 3001, .condition_number = condition})
            .x.array() +
        2;
    const LinearMap<S> map = whiten(x);
    const Matrix<S> z = map.forward(x);
    CHECK(z.rowwise().mean().norm() < 1e-9);
    CHECK(support::compute_max_abs_difference(support::compute_cross_moment(z, z),
                                              Matrix<S>::Identity(17, 17)) < 1e-9);

    const Matrix<S> centered = x.colwise() - x.rowwise().mean();
    const Vector<double> variances =
        Eigen::SelfAdjointEigenSolver<Matrix<S>>(support::compute_cross_moment(centered, centered),
                                                 Eigen::EigenvaluesOnly)
            .eigenvalues()
            .reverse();
    const Matrix<S> gram = support::compute_product<S>(map.mixing().adjoint(), map.mixing());
    CHECK(support::compute_max_abs_difference(
              gram, Matrix<S>(variances.template cast<S>().asDiagonal())) < 1e-10);

    const LinearMap<S> reduced = whiten(x, {.components = 4});
    CHECK(support::compute_max_abs_difference(reduced.unmixing(), map.unmixing().topRows(4)) <
          1e-10);
  }
}

TEST_CASE("whitening is accurate wherever an outlier is, and in any units") {
  const Matrix<double> clean =
      support::make_mixture<double>({.source_count = 3, .sample_count = 64}).x;
  for (const double unit : {1e-200, 1.0, 1e200}) {
    for (Index sample = 0; sample < clean.cols(); ++sample) {
      Matrix<double> x = clean.array() + 1e5;
      x(1, sample) += 1e4;
      x *= unit;
      const Matrix<double> z = whiten(x).forward(x);
      CHECK(z.rowwise().mean().norm() < 1e-9);
      CHECK(support::compute_max_abs_difference(support::compute_cross_moment(z, z),
                                                Matrix<double>::Identity(3, 3)) < 1e-9);
    }
  }
}

TEST_CASE("whitening reads a well-conditioned source once") {
  struct CountingSource {
    using Scalar = double;
    Matrix<Scalar> data;
    mutable Index read_count = 0;

    Index rows() const { return data.rows(); }
    Index cols() const { return data.cols(); }
    void read(Index first_sample, Block<double> block) const {
      read_count += block.cols();
      block = data.middleCols(first_sample, block.cols());
    }
  };
  const CountingSource source{support::make_mixture<double>().x.array() + 1e3};
  whiten(source, {.threads = 1});
  CHECK(source.read_count < source.cols() + 100);
}

TEST_CASE("whitening finds the rank of generated cases") {
  Random random(6);
  for (int trial = 0; trial < 60; ++trial) {
    const Index n = 2 + random.below(20);
    const Index rank = 1 + random.below(n);
    Matrix<double> mixing = random_unitary(n, random).leftCols(rank);
    mixing =
        support::compute_product(mixing, support::draw_mixing_matrix<double>(rank, 100, random));
    Matrix<double> x = support::compute_product(mixing, random.gaussian(rank, 500));
    for (Index i = 0; i < n; ++i) {
      x.row(i).array() += random.normal();
      x.row(i) *= std::pow(10.0, 24 * random.uniform() - 12);
    }
    CHECK(whiten(x).outputs() == rank);
    CHECK(whiten(x.cast<float>().cast<double>()).outputs() == rank);
  }
}

TEST_CASE("whitening takes the data's precision from the caller when it is given") {
  Random random(7);
  Matrix<double> x = random.gaussian(3, 1000);
  x.row(2) = x.row(0) + 1e-6 * x.row(2);
  CHECK(whiten(x).outputs() == 3);
  CHECK(whiten(x, {.epsilon = 1e-6}).outputs() == 2);
  CHECK_THROWS_INVALID_INPUT(whiten(x, {.components = 4}), "at most the data's rank, 3");
  CHECK_THROWS_INVALID_INPUT(whiten(x, {.components = -1}), "negative");
  CHECK_THROWS_INVALID_INPUT(whiten(x * 1e300), "rescale");
}
