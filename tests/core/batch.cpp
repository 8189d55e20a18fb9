#include <nisica/core/random.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/simd/formula.hpp>
#include <nisica/simd/math.hpp>

#include <core/simd_targets.hpp>
#include <support/checks.hpp>

#include <vector>

using namespace nisica;

namespace {

/// Returns `formula(x[i], y[i])` for each i, evaluated on batches of the active target.
template <RealScalar T, class Formula>
std::vector<T> map_batches(std::vector<T> x, std::vector<T> y, const Formula& formula) {
  const std::size_t count = x.size();
  x.resize(count + detail::max_batch_size);
  y.resize(x.size());
  detail::dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
    using B = Batch<T, Target>;
    for (std::size_t i = 0; i < count; i += B::size)
      formula(B::load(&x[i]), B::load(&y[i])).store(&x[i]);
  });
  x.resize(count);
  return x;
}

/// Returns the maximum over i of |batch − scalar| / max(|scalar|, min_scale) in ulp, where scalar
/// is `formula(x[i], y[i])` on doubles. Equal values and two NaNs count as no error.
template <RealScalar T, class Formula>
double compute_max_ulp_error(const std::vector<T>& x, const std::vector<T>& y,
                             const Formula& formula, double min_scale = 0) {
  const std::vector<T> results = map_batches(x, y, formula);
  double max_error = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double actual = results[i];
    const double expected = formula(double{x[i]}, double{y[i]});
    if (actual == expected && std::signbit(actual) == std::signbit(expected)) continue;
    if (std::isnan(actual) && std::isnan(expected)) continue;
    support::update_max_error(max_error, std::abs(actual - expected) /
                                             std::max(std::abs(expected), min_scale));
  }
  return max_error / std::numeric_limits<T>::epsilon();
}

/// Every ordered pair of `values`, as a vector of first and a vector of second elements.
template <RealScalar T>
std::array<std::vector<T>, 2> make_all_pairs(std::initializer_list<double> values) {
  std::array<std::vector<T>, 2> pairs;
  for (const double first : values) {
    for (const double second : values) {
      pairs[0].push_back(static_cast<T>(first));
      pairs[1].push_back(static_cast<T>(second));
    }
  }
  return pairs;
}

constexpr double quiet_nan = std::numeric_limits<double>::quiet_NaN();

} // namespace

TEST_CASE_TEMPLATE("vector functions agree with the C library in every lane", T, float, double) {
  Random random(1);
  using Limits = std::numeric_limits<T>;
  std::vector<T> x{0, -1, -Limits::infinity(), Limits::infinity(), Limits::quiet_NaN(), 1000};
  std::vector<T> positive = x; // apart from these special values
  for (int trial = 0; trial < 20000; ++trial) {
    const double sign = random.sign();
    x.push_back(static_cast<T>(sign * 80 * std::pow(random.uniform(), 4)));
    positive.push_back(std::exp(x.back()));
  }
  support::for_each_instruction_set([&] {
    CHECK(compute_max_ulp_error(x, x, [](auto a, auto) { return exp(a); }) < 3);
    CHECK(compute_max_ulp_error(positive, x, [](auto a, auto) { return log(a); }) < 3);
    CHECK(compute_max_ulp_error(positive, x, [](auto a, auto) { return log1p(a); }) < 3);
    CHECK(compute_max_ulp_error(positive, x, [](auto a, auto) { return sqrt(a); }) <= 0.5);
    CHECK(compute_max_ulp_error(x, x, [](auto a, auto) { return tanh(a); }, 1) < 2);
  });
}

TEST_CASE_TEMPLATE("pow on a batch has the special cases of std::pow", T, float, double) {
  const auto pairs = make_all_pairs<T>({0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, -2.5,
                                        detail::infinity, -detail::infinity, quiet_nan});
  const auto power = [](auto base, auto exponent) { return pow(base, exponent); };
  // Above 1 / epsilon, every number is an integer; above twice that, an even one.
  const T large_odd = 1 / std::numeric_limits<T>::epsilon() + 1;
  support::for_each_instruction_set([&] {
    CHECK(compute_max_ulp_error(pairs[0], pairs[1], power) < 8);
    CHECK(map_batches<T>({-2, -1, -1}, {2, large_odd, 2 * large_odd}, power) ==
          std::vector<T>{4, -1, 1});
  });
  CHECK(pow(-2.0, Batch<T>(2))[0] == 4);
  CHECK(pow(-2, Batch<T>(2))[0] == 4);
  CHECK(nisica::pow(Batch<T>(-2), 2.0)[0] == 4);
  CHECK(nisica::pow(Batch<T>(-2), 2.0F)[0] == 4);
  CHECK(nisica::pow(Batch<T>(-2), 2)[0] == 4);
}

TEST_CASE_TEMPLATE("batches mix with scalar arguments and scalar formulas", T, float, double) {
  CHECK(nisica::copysign(3.0, Batch<T>(-2))[0] == -3);
  CHECK(nisica::copysign(Batch<T>(-2), 1)[0] == 2);
  const auto formula = [](long double y) { return 1 + y; };
  CHECK(detail::apply_to_batch(formula, Batch<T>(2))[0] == 3);
}

TEST_CASE_TEMPLATE("operators on a batch agree with those on a double", T, float, double) {
  const auto pairs = make_all_pairs<T>({0, 1, -1, 4, detail::infinity, quiet_nan});
  const auto assign_compound = [](auto a, auto b) { return (((a += b) *= b) -= 1) /= b; };
  const auto encode_conditions = []<class B>(B a, B b) {
    B code = 0;
    for (const auto& condition :
         {a<b, a <= b, a> b, a >= b, a == b, a != b, !(a < b), a > 0 && b > 0, a > 0 || b > 0})
      code = 2 * code + select(condition, B(1), B(0));
    return code;
  };
  const auto subtract_lanes = [](auto a, auto b) {
    return lane_by_lane([](double first, double second) { return first - second; }, a, b);
  };
  support::for_each_instruction_set([&] {
    CHECK(compute_max_ulp_error(pairs[0], pairs[1], assign_compound) == 0);
    CHECK(compute_max_ulp_error(pairs[0], pairs[1], encode_conditions) == 0);
    CHECK(compute_max_ulp_error(pairs[0], pairs[1], subtract_lanes) == 0);
  });
}
