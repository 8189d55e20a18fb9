#include <common/signal_guard.hpp>

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

namespace example {
namespace {

/// The write end of the self-pipe, which hands a signal number to the cleanup thread.
std::atomic<int> signal_descriptor = -1;

/// Async-signal-safe. `signal_number` = 0 stops the cleanup thread.
void forward_signal(int signal_number) {
  const int saved_errno = errno;
  [[maybe_unused]] const auto byte_count =
      ::write(signal_descriptor, &signal_number, sizeof signal_number);
  errno = saved_errno;
}

} // namespace

SignalGuard::SignalGuard(std::function<void()> cleanup) {
  std::array<int, 2> descriptors{};
  if (::pipe(descriptors.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "SignalGuard: pipe() failed");
  read_descriptor_ = descriptors[0];
  previous_write_descriptor_ = signal_descriptor.exchange(descriptors[1]);

  cleanup_thread_ = std::thread([this, callback = std::move(cleanup)] {
    int signal_number = 0;
    while (::read(read_descriptor_, &signal_number, sizeof signal_number) < 0 && errno == EINTR) {
    }
    if (signal_number == 0) return;
    callback();
    std::signal(signal_number, SIG_DFL);
    std::raise(signal_number);
  });

  struct sigaction action{};
  action.sa_handler = forward_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t index = 0; index < signal_numbers.size(); ++index) {
    ::sigaction(signal_numbers[index], nullptr, &previous_actions_[index]);
    if (previous_actions_[index].sa_handler != SIG_IGN)
      ::sigaction(signal_numbers[index], &action, nullptr);
  }
}

SignalGuard::~SignalGuard() {
  for (std::size_t index = 0; index < signal_numbers.size(); ++index)
    ::sigaction(signal_numbers[index], &previous_actions_[index], nullptr);
  forward_signal(0);
  cleanup_thread_.join();
  ::close(signal_descriptor.exchange(previous_write_descriptor_));
  ::close(read_descriptor_);
}

} // namespace example
