#include <common/format.hpp>
#include <common/progress.hpp>

#include <cstdio>

namespace example {

void ProgressLog::log_step(const std::string& text) {
  last_line_seconds_ = get_elapsed_seconds();
  std::fprintf(stderr, "[%6.1f s] %s\n", last_line_seconds_, text.c_str());
}

void ProgressLog::log_throttled(const std::string& text) {
  if (get_elapsed_seconds() - last_line_seconds_ >= 2) log_step("  " + text);
}

void ProgressLog::log_iteration(int iterations, double gradient_norm) {
  log_throttled("iteration " + format_count(iterations) + ", gradient " +
                format_general(gradient_norm, 2));
}

double ProgressLog::get_elapsed_seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
}

} // namespace example
