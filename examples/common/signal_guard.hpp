// Cleanup when a signal terminates the process.
#pragma once

#include <array>
#include <csignal>
#include <functional>
#include <thread>

namespace example {

/// While it exists, SIGINT, SIGTERM, SIGHUP and SIGPIPE call `cleanup` on a separate thread, and
/// then terminate the process with their default action. A signal that the process ignores, as
/// under nohup, stays ignored. Guards may be nested; only the innermost is active.
class SignalGuard {
public:
  explicit SignalGuard(std::function<void()> cleanup);
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  /// Does not return if a signal has been received.
  ~SignalGuard();

private:
  static constexpr std::array signal_numbers = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

  std::array<struct sigaction, signal_numbers.size()> previous_actions_{};
  int previous_write_descriptor_ = -1;
  int read_descriptor_ = -1;
  std::thread cleanup_thread_;
};

} // namespace example
