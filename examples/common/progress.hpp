// Progress messages on standard error.
#pragma once

#include <chrono>
#include <string>

namespace example {

/// Prefixes each line with the elapsed time since construction.
class ProgressLog {
public:
  void log_step(const std::string& text);
  /// Logs `text` only if at least two seconds have elapsed since the last line.
  void log_throttled(const std::string& text);
  double get_elapsed_seconds() const;

  /// Returns an IcaOptions::callback that logs the iteration count and the gradient norm.
  auto make_fit_callback() {
    return [this](const auto& state) {
      log_iteration(state.iterations, state.gradient_norm);
      return true;
    };
  }

private:
  void log_iteration(int iterations, double gradient_norm);

  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  double last_line_seconds_ = 0;
};

} // namespace example
