// The progress and the termination status of an optimization.
#pragma once

#include <cmath>
#include <functional>
#include <ostream>
#include <string_view>
#include <vector>

namespace nisica {

enum class Status {
  /// The projected gradient's max-norm is at most the tolerance.
  converged,
  /// The value of a non-smooth likelihood has stopped decreasing; `converged()` is true.
  stopped_improving,
  iteration_limit,
  /// No step decreases the value, although the gradient exceeds the tolerance.
  stalled,
  /// The callback returned false.
  cancelled,
  /// A method without a stopping rule has taken all of its planned steps; `converged()` is true.
  completed,
};

/// Returns a one-line description of `status`.
constexpr std::string_view describe_status(Status status) {
  switch (status) {
  case Status::converged: return "converged";
  case Status::stopped_improving: return "converged: the likelihood stopped improving";
  case Status::iteration_limit: return "not converged: reached the iteration limit";
  case Status::stalled: return "not converged: no step lowers the value";
  case Status::cancelled: return "not converged: stopped by the callback";
  case Status::completed: return "completed the planned iterations";
  }
  return "";
}

/// The state of an optimization after `iterations` steps.
struct Progress {
  int iterations = 0;
  /// The number of objective calls, each of which computes the value and the gradient.
  int evaluations = 0;
  double value = 0;
  /// The max-norm of the projected gradient; NaN for a method that computes none.
  double gradient_norm = 0;
  double seconds = 0;
};

/// Called before each step; returning false cancels the optimization.
using Callback = std::function<bool(const Progress&)>;

/// The final Progress, the termination status, and the Progress at every iteration.
struct Report : Progress {
  Status status = Status::iteration_limit;
  std::vector<Progress> history;

  bool converged() const {
    return status == Status::converged || status == Status::stopped_improving ||
           status == Status::completed;
  }
};

/// Writes a three-line summary of `report` to `out`.
inline std::ostream& operator<<(std::ostream& out, const Report& report) {
  out << describe_status(report.status) << "\n  " << report.iterations << " iterations, "
      << report.evaluations << " evaluations, " << report.seconds << " s\n  value " << report.value;
  if (!std::isnan(report.gradient_norm)) out << ", gradient " << report.gradient_norm;
  return out << '\n';
}

} // namespace nisica
