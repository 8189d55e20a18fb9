#include <nisica/transform.hpp>

#include <support/models.hpp>

using namespace nisica;
using support::compute_max_abs_difference;

namespace {

struct Doubling {
  auto forward(const Eigen::MatrixXd& x) const { return 2 * x; }
};

/// Each member has a second parameter that is not a thread count.
struct Gain {
  static Eigen::MatrixXd forward(const Eigen::MatrixXd& x, double gain = 2) { return gain * x; }
  static Eigen::MatrixXd inverse(const Eigen::MatrixXd& y, int gain = 2) { return y / gain; }
  template <class G = double>
  static double log_jacobian(const Eigen::MatrixXd& x, G gain = 2) {
    return static_cast<double>(x.rows()) * std::log(gain);
  }
};

struct AddThreadCount {
  static Eigen::MatrixXd forward(const Eigen::MatrixXd& x, ThreadCount threads = {}) {
    return x.array() + threads.value();
  }
};

struct FirstRow {
  Eigen::MatrixXd forward(const Eigen::MatrixXd& x) const { return x.topRows(1); }
};

} // namespace

static_assert(TransformWithJacobian<LinearMap<Complex>> && !Transform<LinearMap<>, Complex>);
static_assert(InvertibleTransform<Chain<support::Sinh, LinearMap<>>>);
static_assert(InvertibleTransform<Chain<FourierHalfPlane, LinearMap<Complex>>>);
static_assert(InvertibleTransform<Blocks<Identity, LinearMap<Complex>>>);
static_assert(!InvertibleTransform<Chain<Doubling, LinearMap<>>>);
static_assert(!TransformWithJacobian<Blocks<Doubling, Identity>>);

TEST_CASE("chains and blocks of a user's transforms invert, and add their log-Jacobians") {
  Random random(1);
  const LinearMap<> full_map(random.gaussian(5, 5));
  const LinearMap<> bottom_map(random.gaussian(3, 3));
  const Matrix<double> x = random.gaussian(5, 40);
  const auto code =
      chain(support::Sinh{}, full_map, Blocks(support::Sinh{}, 2, bottom_map), Identity{});
  const Matrix<double> small = 0.3 * x;
  Matrix<double> expected = full_map.unmixing() * small.array().sinh().matrix();
  expected.topRows(2) = expected.topRows(2).array().sinh();
  expected.bottomRows(3) = bottom_map.unmixing() * expected.bottomRows(3);
  CHECK(compute_max_abs_difference(code.forward(0.3 * x), expected) < 1e-12);
  CHECK(compute_max_abs_difference(code.inverse(expected), small) < 1e-11);
  CHECK(code.log_jacobian(small)(7) ==
        support::approx_relative(support::estimate_log_jacobian(code, small.col(7)), 1e-6));
  CHECK(compute_max_abs_difference(chain(Doubling{}, Doubling{}).forward(x + x), 8 * x) == 0);
}

TEST_CASE("compositions reject incompatible shapes") {
  const Matrix<double> x = Random(2).gaussian(5, 9);
  CHECK_THROWS_INVALID_INPUT(Blocks(Identity{}, 5, Identity{}).forward(x), "must have more than");
  CHECK_THROWS_INVALID_INPUT(Blocks(FirstRow{}, 2, Identity{}).forward(x), "outputs()");
  CHECK_THROWS_INVALID_INPUT(chain(FirstRow{}, dc_split(5)).forward(x), "must have 5 rows");
  CHECK_THROWS_INVALID_INPUT(compose(ac_basis(5), dc_split(5)), "must equal second.inputs()");
  CHECK(Blocks(ac_basis(3), 3, Identity{}).inverse(x).rows() == 6);
}

TEST_CASE("a block may be a chain or blocks that change the row count") {
  const Matrix<double> x = Random(3).gaussian(7, 9);
  const auto top = chain(ac_basis(4), support::Sinh{}, ac_basis(3), Identity{});
  Matrix<double> expected(5, 9);
  expected << top.forward(x.topRows(4)), x.bottomRows(3);
  const Blocks blocks(top, 4, Identity{});
  CHECK(compute_max_abs_difference(blocks.forward(x), expected) == 0);
  CHECK(compute_max_abs_difference(blocks.forward(blocks.inverse(expected)), expected) < 1e-12);
  CHECK(compute_max_abs_difference(Blocks(blocks, 6, Identity{}).forward(x), expected) == 0);
}

TEST_CASE("only a ThreadCount parameter receives the thread count") {
  const Matrix<double> x = Random(4).gaussian(2, 9);
  const auto gains = chain(Gain{}, Gain{});
  CHECK(gains.forward(x, 3) == 4 * x);
  CHECK(gains.inverse(x, 3) == x / 4);
  CHECK(gains.log_jacobian(x, 3)(0) == support::approx_relative(4 * std::log(2), 1e-15));
  CHECK(chain(Identity{}, AddThreadCount{}).forward(x, 3) == (x.array() + 3).matrix());
}

TEST_CASE("an accessor of a temporary transform outlives it") {
  const Matrix<double> w = Random(5).gaussian(3, 3);
  const auto& unmixing = chain(LinearMap<>(w), Identity{}).first().unmixing();
  CHECK(unmixing == w);
  static_assert(!std::is_reference_v<decltype(LinearMap<>().unmixing())>);
  static_assert(!std::is_reference_v<decltype(LinearMap<>().mixing())>);
  static_assert(!std::is_reference_v<decltype(LinearMap<>().mean())>);
  static_assert(!std::is_reference_v<decltype(FourierHalfPlane(2, 2).frequencies())>);
  static_assert(!std::is_reference_v<decltype(Blocks(Identity{}, 1, Identity{}).top())>);
}
