#include <nisica/linalg/unitary.hpp>
#include <nisica/optimize.hpp>

#include <support/checks.hpp>

using namespace nisica;

namespace {

template <ParameterScalar S>
double compute_unitarity_error(const Matrix<S>& w) {
  return support::compute_max_abs_difference(w.lazyProduct(w.adjoint()),
                                             Matrix<S>::Identity(w.rows(), w.rows()));
}

/// Brockett's function, Re tr(N W A Wᴴ) with N = diag(1, ..., n). At its minimum W A Wᴴ is
/// diagonal, with A's largest eigenvalue first.
template <ParameterScalar S>
struct Brockett {
  static constexpr Index n = 5;
  Vector<double> weights = Vector<double>::LinSpaced(n, 1, n);
  Vector<double> eigenvalues = Vector<double>::LinSpaced(n, 2, -1);
  Matrix<S> a;

  explicit Brockett(Random& random) {
    const Matrix<S> q = random_unitary<S>(n, random);
    a = (q * eigenvalues.asDiagonal()).lazyProduct(q.adjoint());
  }

  Evaluation<S> operator()(const Matrix<S>& w) const {
    const Matrix<S> left = weights.asDiagonal() * w.lazyProduct(a);
    const Matrix<S> weighted = left.lazyProduct(w.adjoint());
    return {std::real(weighted.trace()), 2 * weighted};
  }
};

template <ParameterScalar S, class O>
void check_brockett_minimum(const O& optimizer) {
  for (int seed = 0; seed < 3; ++seed) {
    Random random(seed);
    const Brockett<S> objective(random);
    const auto [w, report] =
        minimize(objective, random_unitary<S>(5, random), optimizer, {.tolerance = 1e-10});
    CHECK(report.status == Status::converged);
    CHECK(std::abs(report.value - objective.weights.dot(objective.eigenvalues)) < 1e-11);
    CHECK(compute_unitarity_error(w) < 1e-12);

    REQUIRE(std::ssize(report.history) == report.iterations + 1);
    double max_increase = 0;
    for (std::size_t i = 1; i < report.history.size(); ++i) {
      support::update_max_error(max_increase,
                                report.history[i].value - report.history[i - 1].value);
    }
    CHECK(max_increase < 1e-13);
  }
}

/// ‖W − T‖², whose minimum over all matrices is T, and over unitary ones is T's polar factor.
template <class G>
struct Distance {
  using Group = G;
  Matrix<double> target;

  Evaluation<double> operator()(const Matrix<double>& w) const {
    return {(w - target).squaredNorm(), 2 * (w - target).lazyProduct(w.transpose())};
  }
};

} // namespace

TEST_CASE_TEMPLATE("every optimizer finds the minimum of Brockett's function", S, double, Complex) {
  check_brockett_minimum<S>(SteepestDescent{});
  check_brockett_minimum<S>(SteepestDescent<Armijo, Cayley>{});
  check_brockett_minimum<S>(ConjugateGradient{});
  check_brockett_minimum<S>(ConjugateGradient<Brent, Cayley>{});
  check_brockett_minimum<S>(Lbfgs{});
  check_brockett_minimum<S>(Lbfgs<Armijo, Cayley>{.memory = 7});
  check_brockett_minimum<S>(TruncatedNewton{});
  check_brockett_minimum<S>(TruncatedNewton<Wolfe, Cayley>{});
}

TEST_CASE("the objective's Group selects the constraint") {
  Random random(1);
  // target = rotation · positive definite, so its polar factor is the rotation.
  Matrix<double> rotation = Matrix<double>::Identity(4, 4);
  rotation.topLeftCorner(2, 2) << 0.6, -0.8, 0.8, 0.6;
  const Matrix<double> root = random.gaussian(4, 4);
  const Matrix<double> positive =
      2 * Matrix<double>::Identity(4, 4) + 0.1 * root.lazyProduct(root.transpose());
  const Matrix<double> target = rotation.lazyProduct(positive);
  const Matrix<double> start = Matrix<double>::Identity(4, 4);
  CHECK(support::compute_max_abs_difference(minimize(Distance<Unitary>{target}, start, Lbfgs{}).w,
                                            rotation) < 1e-5);
  CHECK(support::compute_max_abs_difference(
            minimize(Distance<GeneralLinear>{target}, start, Lbfgs{.memory = 5}).w, target) < 1e-5);
}

TEST_CASE_TEMPLATE("a retraction stays on the group, and its velocity matches finite differences",
                   R, Exponential, Cayley) {
  Random random(2);
  const Matrix<Complex> direction = Unitary::project(random.gaussian<Complex>(6, 6));
  for (const double t : {0.0, 1e-5, 0.3, 7.0}) {
    const auto [factor, velocity] = R::at(direction, t);
    CHECK(compute_unitarity_error(factor) < 1e-13);
    const Matrix<Complex> difference =
        (R::at(direction, t + 1e-6).factor - R::at(direction, t - 1e-6).factor) / 2e-6;
    CHECK(support::compute_max_abs_difference(difference, velocity.lazyProduct(factor)) < 1e-7);
  }
}

TEST_CASE("the exponential of a plane rotation is its closed form") {
  const Matrix<double> generator{{0, -1}, {1, 0}};
  for (const double t : {1e-9, 1e-3, 0.8, 30.0}) {
    const Matrix<double> expected{{std::cos(t), -std::sin(t)}, {std::sin(t), std::cos(t)}};
    CHECK(support::compute_max_abs_difference(Exponential::at(generator, t).factor, expected) <
          1e-14);
  }
}

TEST_CASE("Brent's search finds a line's minimum from any first step") {
  for (const double first_step : {1e-3, 0.5, 20.0}) {
    Trial best;
    const auto evaluate = [&](double t) { // exp t − 3 t − 1, with its minimum at log 3
      const Trial trial{t, std::exp(t) - 3 * t - 1, std::exp(t) - 3};
      if (trial.change < best.change) best = trial;
      return trial;
    };
    Brent{.tolerance = 1e-6}(evaluate, Trial{.slope = -2}, first_step);
    CHECK(std::abs(best.step - std::log(3)) < 1e-5);
  }
}

TEST_CASE_TEMPLATE("a trial step that overflows is rejected", Search, Armijo, Wolfe, Brent) {
  int overflow_count = 0;
  const auto objective = [&](const Matrix<double>& w) { // 50 (angle − 0.05)², up to an angle of 0.1
    const double angle = std::atan2(w(1, 0), w(0, 0));
    overflow_count += angle > 0.1 ? 1 : 0;
    const double half_slope = angle > 0.1 ? std::nan("") : 50 * (angle - 0.05);
    return Evaluation<double>{angle > 0.1 ? -HUGE_VAL : half_slope * (angle - 0.05),
                              Matrix<double>{{0, -half_slope}, {half_slope, 0}}};
  };
  const auto [w, report] = minimize(objective, Matrix<double>::Identity(2, 2), Lbfgs<Search>{});
  CHECK(overflow_count > 0);
  CHECK(report.converged());
  CHECK(std::abs(w(1, 0) - std::sin(0.05)) < 1e-7);
}

TEST_CASE("the report gives the termination status") {
  Random random(3);
  const Brockett<double> objective(random);
  const Matrix<double> start = Matrix<double>::Identity(5, 5);
  const Report limited = minimize(objective, start, Lbfgs{}, {.max_iterations = 2}).report;
  CHECK(limited.status == Status::iteration_limit);
  CHECK(limited.iterations == 2);
  const Report cancelled =
      minimize(objective, start, Lbfgs{},
               {.callback = [](const Progress& progress) { return progress.iterations < 3; }})
          .report;
  CHECK(cancelled.status == Status::cancelled);
  CHECK(cancelled.iterations == 3);
  CHECK_FALSE(cancelled.converged());
  const auto negated_gradient = [&](const Matrix<double>& w) {
    return Evaluation<double>{objective(w).value, -objective(w).gradient};
  };
  const auto [w, stalled] = minimize(negated_gradient, start, Lbfgs{}, {.max_iterations = 100});
  CHECK(stalled.status == Status::stalled);
  CHECK(stalled.iterations == 0);
  CHECK(w.isIdentity());
  CHECK_FALSE(stalled.converged());
}

TEST_CASE("invalid parameters throw before the objective is evaluated") {
  int evaluation_count = 0;
  const auto objective = [&](const Matrix<double>& w) {
    ++evaluation_count;
    return Evaluation<double>{0, w};
  };
  const Matrix<double> start = Matrix<double>::Identity(5, 5);
  CHECK_THROWS_INVALID_INPUT(minimize(objective, 2 * start, Lbfgs{}), "not unitary");
  CHECK_THROWS_INVALID_INPUT(minimize(objective, start.topRows(2), Lbfgs{}), "square");
  CHECK_THROWS_INVALID_INPUT(minimize(objective, start, Lbfgs{}, {.tolerance = -1}), "tolerance");
  CHECK_THROWS_INVALID_INPUT(minimize(objective, start, Lbfgs{.memory = 0}), "memory = 0");
  CHECK_THROWS_INVALID_INPUT(
      minimize(objective, start, Lbfgs<>{.line_search = {.slope_fraction = 2}}),
      "Wolfe: slope_fraction = 2");
  CHECK(evaluation_count == 0);
  CHECK_THROWS_INVALID_INPUT(
      detail::validate_optimizer(SteepestDescent<>{.line_search = {.tolerance = -1}}),
      "Brent: tolerance = -1");
  CHECK_THROWS_INVALID_INPUT(
      detail::validate_optimizer(ConjugateGradient<>{.line_search = {.max_trials = 0}}),
      "Wolfe: max_trials = 0");
  CHECK_THROWS_INVALID_INPUT(
      detail::validate_optimizer(TruncatedNewton<>{.line_search = {.sufficient_decrease = 1}}),
      "Armijo: sufficient_decrease = 1");
  CHECK_THROWS_INVALID_INPUT(
      detail::validate_optimizer(TruncatedNewton{.max_inner_iterations = -1}),
      "max_inner_iterations = -1");
}

TEST_CASE("performance regression: evaluation counts on Brockett's function") {
  for (int seed = 0; seed < 3; ++seed) {
    Random random(seed);
    const Brockett<double> objective(random);
    const Matrix<double> start = random_unitary<double>(5, random);
    const auto count_evaluations = [&](const auto& optimizer) {
      return minimize(objective, start, optimizer, {.tolerance = 1e-10}).report.evaluations;
    };
    CHECK(count_evaluations(SteepestDescent{}) <= 1200);
    CHECK(count_evaluations(ConjugateGradient{}) <= 250);
    CHECK(count_evaluations(Lbfgs{}) <= 80);
    CHECK(count_evaluations(TruncatedNewton{}) <= 120);
  }
}
