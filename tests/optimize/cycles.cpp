// The detection of cycles in the iteration loop.
#include <nisica/optimize/iteration.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <utility>

using namespace nisica;

namespace {

/// Approaches a cycle of `period` steps. Its objective changes after each, as a sign switch does.
struct CyclingMethod final : detail::IterativeMethod {
  int period;
  /// The value's decrease per step. With one, there is no cycle.
  double drift;
  int step_count = 0;
  bool has_changed = true;

  CyclingMethod(int cycle_period, double value_drift) : period(cycle_period), drift(value_drift) {}

  Measurement measure_point() override {
    const double position = step_count % period + std::pow(0.7, step_count);
    return {position - drift * step_count, 1 + position, 1, 1e-12};
  }

  bool take_step() override {
    ++step_count;
    has_changed = false;
    return true;
  }

  Review review_point(bool /*is_stopping*/) override {
    return std::exchange(has_changed, true) ? Review::unchanged : Review::changed;
  }
};

} // namespace

TEST_CASE("a cycle is stalled within 100 iterations, and a descent that oscillates is not") {
  for (int period = 2; period <= 30; ++period) {
    for (const double drift : {0.0, 0.0371}) {
      CyclingMethod method(period, drift);
      detail::ProgressMonitor monitor({});
      const Status status = detail::iterate(method, {1e-6, 100}, monitor);
      CHECK(status == (drift == 0 ? Status::stalled : Status::iteration_limit));
    }
  }
}
