// Each check accepts a correct model and rejects a perturbed one.
#include <nisica/checks.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/marginal.hpp>
#include <nisica/transform/linear.hpp>

#include <support/checks.hpp>

using namespace nisica;

namespace {

struct Logistic {
  double density_error = 0;
  double score_error = 0;
  double slope_error = 0;
  double scale = 1;

  double log_density(double y) const {
    const double t = std::abs(y) / scale;
    return density_error - t - 2 * std::log1p(std::exp(-t)) - std::log(scale);
  }
  double score(double y) const { return (score_error + std::tanh(y / scale / 2)) / scale; }
  double slope(double y) const {
    return (slope_error + 0.5 / std::pow(std::cosh(y / scale / 2), 2)) / (scale * scale);
  }
  static Logistic fit(const Samples<>& /*samples*/) { return {}; }
};

struct BatchedNormal {
  double batch_error = 0;

  static double log_density(double y) { return -(y * y + std::log(2 * std::numbers::pi)) / 2; }
  template <Number T>
  T score(T y) const {
    return RealBatch<T> ? y + batch_error : y;
  }
  static BatchedNormal fit(const Samples<>& /*samples*/) { return {}; }
};

struct Sinh {
  double error = 0;

  static Matrix<double> forward(const Matrix<double>& x) { return x.array().sinh(); }
  Matrix<double> inverse(const Matrix<double>& y) const {
    return y.unaryExpr([this](double value) { return std::asinh(value) + error; });
  }
  Vector<double> log_jacobian(const Matrix<double>& x) const {
    return x.array().cosh().log().colwise().sum() + error;
  }
};

struct ComplexNormal {
  using Value = Complex;
  Complex score_factor = 2;

  template <ComplexNumber Z>
  PartOf<Z> log_density(Z y) const {
    return -norm(y) - std::log(std::numbers::pi);
  }

  template <ComplexNumber Z>
  Z score(Z y) const {
    return Z(score_factor) * y;
  }

  static ComplexNormal fit(const Samples<Complex>& /*samples*/) { return {}; }
};

} // namespace

TEST_CASE("check_normalised detects an incorrect normalizer") {
  CHECK(check_normalised(Logistic{}));
  CHECK_FALSE(check_normalised(Logistic{.density_error = 1e-3}));
  CHECK_FALSE(check_normalised(Logistic{.density_error = std::nan("")}));
  CHECK(check_normalised(Gamma(0.5, 1e6), {.lower = 0}));
  CHECK(check_normalised(VonMises(3, 1), {-std::numbers::pi, std::numbers::pi}));
  CHECK(check_normalised(Polar(Gamma(1.5, 2), VonMises(3, 1, 2))));
}

TEST_CASE("check_score detects an incorrect score or slope") {
  const Vector<double> points = Vector<double>::LinSpaced(9, -4, 4);
  CHECK(check_score(Logistic{}, points));
  CHECK_FALSE(check_score(Logistic{.score_error = 1e-4}, points));
  std::ostringstream text;
  text << check_score(Logistic{.slope_error = 1e-4}, points);
  CHECK(text.str().starts_with("FAILED: the slope"));
  CHECK_THROWS_INVALID_INPUT(check_score(Logistic{}, Vector<double>()), "must not be empty");
}

TEST_CASE("the transform checks detect an incorrect inverse or log-Jacobian") {
  Random random;
  const Matrix<double> x = random.gaussian(3, 5);
  CHECK(check_round_trip(Sinh{}, x));
  CHECK(check_log_jacobian(Sinh{}, x));
  CHECK_FALSE(check_round_trip(Sinh{1e-6}, x));
  CHECK_FALSE(check_log_jacobian(Sinh{1e-3}, x));
  const LinearMap<Complex> map(random.gaussian<Complex>(3, 3));
  CHECK(check_log_jacobian(map, random.gaussian<Complex>(3, 2)));
}

TEST_CASE("check_gradient detects a scaled gradient") {
  Random random;
  const Matrix<double> a = random.gaussian(3, 3);
  const Matrix<double> w = random_unitary(3, random);
  const auto make_objective = [&](double factor) {
    return [&a, factor](const Matrix<double>& point) {
      return Evaluation<double>{a.cwiseProduct(point).sum(), factor * a * point.transpose()};
    };
  };
  CHECK(check_gradient(make_objective(1), w));
  CHECK_FALSE(check_gradient(make_objective(1.001), w));
}

TEST_CASE("check_gradient does not depend on the objective's magnitude") {
  Random random;
  const Matrix<double> a = random.gaussian(3, 3);
  const Matrix<double> w = random_unitary(3, random);
  for (const double magnitude : {1e-100, 1e-12, 1e-7, 1e-3, 1.0, 1e7, 1e100}) {
    CAPTURE(magnitude);
    const auto check = [&](const Matrix<double>& target, double factor, double offset) {
      const auto objective = [&](const Matrix<double>& point) {
        return Evaluation<double>{magnitude * (offset + target.cwiseProduct(point).sum()),
                                  factor * magnitude * target * point.transpose()};
      };
      return check_gradient(objective, w);
    };
    CHECK(check(a, 1, 0));
    CHECK(check(a, 1, 1e7));
    CHECK(check(w, 1, -3)); // a stationary point, where the value is 0 by cancellation
    CHECK_FALSE(check(a, -1, 0));
    CHECK_FALSE(check(a, 0, 0));
    CHECK_FALSE(check(a, 1.001, 0));
    CHECK_FALSE(check(a, -1, 1e7));
  }
}

TEST_CASE("check_score detects an incorrect score of a complex marginal") {
  const Vector<Complex> points = Random(1).gaussian<Complex>(5, 1);
  CHECK(check_score(ComplexNormal{}, points));
  CHECK_FALSE(check_score(ComplexNormal{.score_factor = {2, 1e-4}}, points));
  CHECK_FALSE(check_score(ComplexNormal{.score_factor = 1}, points));
}

TEST_CASE("check_score does not depend on the model's scale") {
  for (const double scale : {1e-9, 1.0, 1e9}) {
    CAPTURE(scale);
    const Vector<double> points = scale * Vector<double>::LinSpaced(9, -4, 4);
    CHECK(check_score(Logistic{.scale = scale}, points));
    CHECK_FALSE(check_score(Logistic{.score_error = 1e-4, .scale = scale}, points));
    CHECK_FALSE(check_score(Logistic{.slope_error = 1e-4, .scale = scale}, points));
    CHECK(check_score(Gamma(3, scale), points.tail(4))); // includes the mode
  }
}

TEST_CASE("check_score compares a batch with a double") {
  const Vector<double> points = Vector<double>::LinSpaced(11, -4, 4);
  CHECK(check_score(BatchedNormal{}, points));
  const CheckResult result = check_score(BatchedNormal{.batch_error = 1e-4}, points);
  CHECK_FALSE(result);
  CHECK(result.claim.starts_with("the score of a batch"));
  CHECK_FALSE(check_score(BatchedNormal{.batch_error = std::nan("")}, points));
}

TEST_CASE("check_normalised resolves narrow peaks, cusps and extreme scales") {
  for (const double scale : {1e-12, 0.7, 1e12}) {
    CHECK(check_normalised(Gamma(1e8, scale), {}, 1e-5));
    CHECK(check_normalised(ExponentialPower(0.3, scale), {}, 1e-7));
    CHECK(check_normalised(ExponentialPower(50, scale), {}, 1e-7));
  }
}
