// Line searches. Each selects the step sizes to evaluate; Walk::descend moves to the best trial.
// Reference: Nocedal and Wright, Numerical Optimization, 2nd edition, 2006, chapter 3.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/optimize/traits.hpp>
#include <nisica/optimize/walk.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

namespace nisica {

template <class Search>
concept LineSearch = requires(const Search& search, Trial (*evaluate)(double), const Trial& origin,
                              double first_step) {
  // Calls `evaluate(step_size)` until an acceptance condition holds. Requires `origin.slope < 0`.
  search(evaluate, origin, first_step);
};

namespace detail {

inline void check_unit_interval(const char* type_name, const char* parameter_name, double value) {
  check_argument(value > 0 && value < 1, type_name, ": ", parameter_name, " = ", value,
                 " must be greater than 0 and less than 1");
}

inline void check_max_trials(const char* type_name, int max_trials) {
  check_argument(max_trials > 0, type_name, ": max_trials = ", max_trials, " must be at least 1");
}

/// The Armijo condition.
inline bool has_sufficient_decrease(const Trial& trial, const Trial& origin, double fraction) {
  return trial.change <= fraction * trial.step * origin.slope;
}

/// Returns the minimizer of the cubic Hermite interpolant of two trials, clamped to between 0.1 and
/// `max_fraction` of the interval from `a` to `b`.
inline double interpolate_cubic(const Trial& a, const Trial& b, double max_fraction) {
  const double width = b.step - a.step;
  const double d1 = a.slope + b.slope - 3 * (b.change - a.change) / width;
  const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), width);
  const double fraction = 1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
  return a.step +
         width * (std::isfinite(fraction) ? std::clamp(fraction, 0.1, max_fraction) : 0.25);
}

/// The best trial so far and, if `is_closed`, a second trial with a minimum between the two.
struct Bracket {
  Trial best;
  Trial bound = {};
  bool is_closed = false;

  void add_trial(const Trial& trial, bool is_acceptable) {
    if (!is_acceptable || trial.change >= best.change) {
      bound = trial;
      is_closed = true;
      return;
    }
    if (trial.slope * (trial.step - best.step) >= 0) {
      bound = best;
      is_closed = true;
    }
    best = trial;
  }
};

} // namespace detail

/// Backtracks until f(t) − f(0) ≤ `sufficient_decrease` · t f′(0), for at most `max_trials` trials.
struct Armijo {
  double sufficient_decrease = 1e-4;
  int max_trials = 20;

  void validate(detail::ValidationTag /*tag*/) const {
    detail::check_unit_interval("Armijo", "sufficient_decrease", sufficient_decrease);
    detail::check_max_trials("Armijo", max_trials);
  }

  template <std::invocable<double> Line>
  void operator()(const Line& evaluate, const Trial& origin, double step) const {
    for (int trial_index = 0; trial_index < max_trials; ++trial_index) {
      const Trial trial = evaluate(step);
      if (detail::has_sufficient_decrease(trial, origin, sufficient_decrease)) return;
      step = detail::interpolate_cubic(origin, trial, 0.5);
    }
  }
};

/// The strong Wolfe conditions: Armijo's, and |f′(t)| ≤ `slope_fraction` · |f′(0)|.
struct Wolfe {
  double sufficient_decrease = 1e-4;
  double slope_fraction = 0.9;
  int max_trials = 20;

  void validate(detail::ValidationTag /*tag*/) const {
    detail::check_unit_interval("Wolfe", "sufficient_decrease", sufficient_decrease);
    detail::check_unit_interval("Wolfe", "slope_fraction", slope_fraction);
    detail::check_max_trials("Wolfe", max_trials);
  }

  template <std::invocable<double> Line>
  void operator()(const Line& evaluate, const Trial& origin, double step) const {
    detail::Bracket bracket{origin};
    for (int trial_index = 0; trial_index < max_trials; ++trial_index) {
      const Trial trial = evaluate(step);
      const bool is_sufficient =
          detail::has_sufficient_decrease(trial, origin, sufficient_decrease);
      if (is_sufficient && std::abs(trial.slope) <= -slope_fraction * origin.slope) return;
      bracket.add_trial(trial, is_sufficient);
      step = bracket.is_closed ? detail::interpolate_cubic(bracket.best, bracket.bound, 0.9)
                               : 4 * step;
    }
  }
};

/// Brent's method with derivatives, for the minimum along the line. Inside a bracket it takes
/// secant steps on the slope, and bisects if the secant step would leave the bracket or exceeds
/// half of the second-to-last update.
struct Brent {
  /// The search ends when the update is at most this fraction of the step size.
  double tolerance = 1e-2;
  int max_trials = 40;

  void validate(detail::ValidationTag /*tag*/) const {
    detail::check_argument(tolerance >= 0, "Brent: tolerance = ", tolerance, " must be at least 0");
    detail::check_max_trials("Brent", max_trials);
  }

  template <std::invocable<double> Line>
  void operator()(const Line& evaluate, const Trial& origin, double step) const {
    detail::Bracket bracket{origin};
    double last_update = HUGE_VAL;
    double second_last_update = HUGE_VAL;
    for (int trial_index = 0; trial_index < max_trials; ++trial_index) {
      const Trial trial = evaluate(step);
      const Trial other = trial.change < bracket.best.change ? bracket.best : trial;
      bracket.add_trial(trial, true);
      const Trial& best = bracket.best;
      if (!bracket.is_closed) {
        step *= 2.618; // one plus the golden ratio
        continue;
      }
      const double width = bracket.bound.step - best.step;
      const double secant = (other.step - best.step) * best.slope / (best.slope - other.slope);
      const bool use_secant =
          secant / width > 0 && secant / width < 1 && std::abs(secant) < second_last_update / 2;
      const double update = use_secant ? secant : width / 2;
      if (std::abs(update) <= tolerance * best.step) return;
      second_last_update = std::exchange(last_update, std::abs(update));
      step = best.step + update;
    }
  }
};

} // namespace nisica
