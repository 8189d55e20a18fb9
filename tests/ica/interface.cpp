// Calls that compile must do what they appear to do.
#include <nisica/ica.hpp>
#include <nisica/marginal/fit.hpp>
#include <nisica/optimize.hpp>

#include <support/fits.hpp>

#include <array>
#include <sstream>
#include <thread>
#include <vector>

using namespace nisica;

namespace {

struct OrderedKurtosis : Kurtosis {
  Index size = 3; // unrelated to subspaces
  static constexpr bool keeps_order = true;
};

/// Checks that output i of `model` is source n − 1 − i of `reference`.
void check_reversed_order(const LinearMap<>& model, const LinearMap<>& reference) {
  const Matrix<double> gains = support::compute_product(model.unmixing(), reference.mixing());
  REQUIRE(gains.rows() == reference.outputs());
  CHECK(gains.rowwise().reverse().diagonal().cwiseAbs().minCoeff() > 0.95);
}

} // namespace

TEST_CASE_TEMPLATE("keep_order keeps the signs or phases of the start", S, double, Complex) {
  const Matrix<S> x = support::make_mixture<S>({.source_count = 4}).x;
  const Matrix<S> unmixing = ica(x).model.unmixing();
  Random random(1);
  const Vector<S> phases = random.gaussian<S>(4, 1).rowwise().normalized();
  const Matrix<S> expected = detail::scale_rows(phases, unmixing);
  const IcaFit<S> fit = ica(x, {.start = expected, .keep_order = true});
  CHECK(support::compute_max_abs_difference(fit.model.unmixing(), expected) < 1e-3);
  CHECK(support::compute_round_trip_error(fit.model, x) < 1e-12);
}

TEST_CASE("compare_solvers runs each solver from the same starts") {
  const Matrix<double> x = support::make_mixture<double>({.source_count = 4}).x;
  const SolverComparison comparison =
      compare_solvers(x, LogCosh{}, {.start_count = 2, .ica = {.seed = 7}},
                      NamedSolver{"fixed point", FastIca{}}, NamedSolver{"L-BFGS", Lbfgs{}});
  REQUIRE(comparison.solvers.size() == 2);
  for (int start = 0; start < 2; ++start) {
    const IcaReport expected = ica(x, LogCosh{}, Lbfgs{}, {.seed = 7 + start}).report;
    CHECK(comparison.solvers[1].reports.at(start).value == expected.value);
    CHECK(comparison.solvers[0].reports.at(start).history[0].value == expected.history[0].value);
  }
  std::ostringstream text;
  text << comparison;
  CHECK(text.str().find("| L-BFGS      |       2 of 2 |") != std::string::npos);
  CHECK_THROWS_INVALID_INPUT(
      compare_solvers(x, LogCosh{}, {.start_count = 0}, NamedSolver{"", FastIca{}}),
      "start_count = 0");
}

TEST_CASE("Likelihood rejects a smoothing that its marginal would ignore") {
  CHECK_THROWS_INVALID_INPUT(Likelihood<LogSpline>{0.1}.prepare(2),
                             "smoothing = 0.1 must be the default");
  CHECK_NOTHROW(Likelihood<ExponentialPower>{0.1}.prepare(2));
}

TEST_CASE("an option or the contrast keeps the order of the start") {
  using support::Distribution;
  const Matrix<double> x = support::make_mixture<double>(
                               {.distributions = {Distribution::laplace, Distribution::uniform}})
                               .x;
  const LinearMap<> sorted = ica(x).model;
  const Matrix<double> start = sorted.unmixing().colwise().reverse();
  check_reversed_order(ica(x, {.start = start, .keep_order = true}).model, sorted);
  check_reversed_order(ica(x, OrderedKurtosis{}, FastIca{}, {.start = start}).model, sorted);
  CHECK(support::compute_max_abs_difference(ica(x, {.start = start}).model.mixing(),
                                            sorted.mixing()) < 1e-2);
}

TEST_CASE("a contrast's subspace_size must divide the component count") {
  struct Pairs : LogCosh {
    int subspace_size = 2;
  };
  CHECK(detail::get_subspace_sizes(Pairs{}, 6) == std::vector<Index>{2, 2, 2});
  CHECK_THROWS_INVALID_INPUT(detail::get_subspace_sizes(Pairs{}, 7), "subspace_size = 2");
  CHECK_THROWS_INVALID_INPUT(detail::get_subspace_sizes(Pairs{{}, 0}, 6), "subspace_size = 0");
}

TEST_CASE("copies of an objective can be evaluated on different threads") {
  const Matrix<double> x = support::make_mixture<double>({.sample_count = 30000}).x;
  auto objective = ica_objective(whiten(x).forward(x), LogCosh{}, 2);
  Random random;
  const std::array points{random_unitary(8, random), random_unitary(8, random)};
  const std::array expected{objective(points[0]).gradient, objective(points[1]).gradient};
  const auto count_errors = [&](auto copy, int& error_count) {
    for (std::size_t i = 0; i < 50; ++i)
      error_count += copy(points[i % 2]).gradient == expected[i % 2] ? 0 : 1;
  };
  std::array error_counts{0, 0};
  std::thread other([&] { count_errors(objective, error_counts[0]); });
  count_errors(objective, error_counts[1]);
  other.join();
  CHECK(error_counts == std::array{0, 0});
}

TEST_CASE("fit_marginals accepts a function that returns bool") {
  const Matrix<double> x = Random().gaussian(200, 200);
  const std::vector<bool> actual =
      fit_marginals(x, [](const Samples<>& y) { return y(0) > 0; }, {.threads = 4});
  for (Index row = 0; row < x.rows(); ++row) CHECK(actual[row] == (x(row, 0) > 0));
}

TEST_CASE("a strided indexed view gives the fit of its copy") {
  const Matrix<double> x = support::make_mixture<double>().x;
  const auto view = x(detail::all_indices, Eigen::seq(0, x.cols() - 1, 2));
  CHECK(ica(view).model.unmixing() == ica(Matrix<double>(view)).model.unmixing());
}

TEST_CASE("a solver that makes no progress stalls") {
  for (int seed = 0; seed < 3; ++seed) {
    const Matrix<double> x =
        support::make_mixture<double>({.source_count = 4, .sample_count = 2000, .seed = seed}).x;
    const IcaOptions options{.tolerance = 1e-30, .max_iterations = 1000};
    CHECK(ica(x, LogCosh{}, Lbfgs{}, options).report.status == Status::stalled);
    CHECK(ica(x, LogCosh{}, FastIca{}, options).report.status == Status::stalled);
    CHECK(ica(x, DeflationFastIca{}, options).report.status == Status::stalled);
  }
}
