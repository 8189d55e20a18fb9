// The termination status of a fit, as text for a page.
#pragma once

#include <nisica/ica/fit.hpp>

#include <string>

namespace example {

inline std::string format_fit_status(const nisica::IcaReport& report) {
  using enum nisica::Status;
  if (report.status == stopped_improving) return "converged: the likelihood stopped improving";
  if (report.status == iteration_limit) return "not converged: iteration limit";
  if (report.status == stalled) return "not converged: stalled";
  return report.converged() ? "converged" : "not converged";
}

} // namespace example
