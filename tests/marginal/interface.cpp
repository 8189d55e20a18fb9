// The conversion to Samples, the detection of optional members, and fits to exact zeros.
#include <nisica/marginal.hpp>
#include <nisica/statistics/histogram.hpp>

#include <support/models.hpp>

#include <type_traits>

using namespace nisica;

namespace {

struct NonConstSlope {
  double slope(double y);
};

struct SlopeWithTwoParameters {
  double slope(double y, double gain) const;
};

struct SlopeDataMember {
  double slope;
};

struct SlopeAccessor {
  double slope() const;
};

template <class M>
constexpr bool declares_slope = NISICA_DECLARES_FUNCTION(M, slope, (1.0));

double sum_ref(const Eigen::Ref<const Eigen::VectorXd>& y) { return y.sum(); }
double sum_samples(const Samples<>& y) { return sum_ref(y); }

} // namespace

static_assert(declares_slope<NonConstSlope> && declares_slope<SlopeWithTwoParameters>);
static_assert(!declares_slope<SlopeDataMember> && !declares_slope<SlopeAccessor> &&
              !declares_slope<Squared<support::MinimalExponential>>);

// An accessor of a temporary returns a copy, so binding it to a reference does not dangle.
static_assert(std::is_same_v<decltype(Squared<Gamma>().square()), Gamma>);
static_assert(std::is_same_v<decltype(Polar<Gamma, VonMises>().modulus()), Gamma>);
static_assert(std::is_same_v<decltype(Polar<Gamma, VonMises>().phase()), VonMises>);

TEST_CASE("Samples accepts one row or column of any expression") {
  const Matrix<double> x = Random(1).gaussian(4, 50);
  const Matrix<double> row = x.row(2);
  const auto expected = support::approx_relative(row.sum(), 1e-13);
  CHECK(sum_samples(row) == expected);
  CHECK(sum_samples(row.transpose()) == expected);
  CHECK(sum_samples(x.row(2)) == expected);
  CHECK(sum_samples(x.middleRows(2, 1)) == expected);
  CHECK(sum_samples(x.middleRows(2, 1).array() * 1.0) == expected);
  CHECK(sum_samples(x.reshaped()) == support::approx_relative(x.sum(), 1e-13));
  CHECK(Samples<>(x.col(3)).data() == &x(0, 3));
  CHECK(Samples<>(row).data() == row.data());
}

TEST_CASE("a matrix is not accepted as the samples of one variable") {
  const Matrix<double> x = Random(1).gaussian(4, 5000);
  CHECK_THROWS_INVALID_INPUT(histogram(x), "4 x 5000, and must be one row or one column");
  CHECK_THROWS_INVALID_INPUT(ExponentialPower::fit(x.transpose()), "5000 x 4");
  CHECK_THROWS_INVALID_INPUT(support::MinimalExponential::fit(x.cwiseAbs()), "4 x 5000");
}

TEST_CASE("the exponential power fit is accurate or rejects exact zeros, in memory and streamed") {
  const auto fit_streamed = [](const Vector<double>& y) {
    return fit_marginals<ExponentialPower>(support::StreamedSource<double>{y.transpose()})[0];
  };
  for (const double exponent : {0.6, 1.0, 2.0}) {
    CAPTURE(exponent);
    const auto model = ExponentialPower::with_deviation(exponent, 100);
    Vector<double> y = support::draw_samples(model, 20'000).array().rint();
    CHECK(std::abs(ExponentialPower::fit(y).entropy() - model.entropy()) < 0.03);
    CHECK(std::abs(fit_streamed(y).entropy() - model.entropy()) < 0.03);
    for (const Index zero_count : {2000, 6000, 19'000}) {
      y.head(zero_count).setZero();
      CHECK_THROWS_INVALID_INPUT(ExponentialPower::fit(y), "tied at exactly 0");
      CHECK_THROWS_INVALID_INPUT(fit_streamed(y), "tied at exactly 0");
    }
  }
}
