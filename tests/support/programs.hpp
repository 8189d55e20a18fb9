// Runs an example program as a child process.
#pragma once

#include <support/files.hpp>

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

extern char** environ;

namespace support {

inline nlohmann::json read_json(const std::filesystem::path& path) {
  return nlohmann::json::parse(read_file(path));
}

/// One completed run of a program.
class ProgramRun {
public:
  /// Runs `program` with `arguments` and `--out output_directory`, which by default is temporary.
  ProgramRun(const std::string& program, std::vector<std::string> arguments,
             const std::filesystem::path& output_directory = {})
      : output_directory_(output_directory.empty() ? directory_ / "out put" : output_directory) {
    arguments.insert(arguments.begin(), program);
    arguments.insert(arguments.end(), {"--out", output_directory_.string()});
    std::vector<char*> argv(arguments.size() + 1, nullptr);
    std::ranges::transform(arguments, argv.begin(), [](std::string& text) { return text.data(); });

    const std::filesystem::path log_path = directory_ / "log";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log_path.c_str(), O_WRONLY | O_CREAT,
                                     0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    // A test started as a background job ignores SIGINT, which the child must not inherit.
    sigset_t default_signals;
    sigemptyset(&default_signals);
    sigaddset(&default_signals, SIGINT);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &default_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    pid_t process_id = 0;
    const int error =
        posix_spawnp(&process_id, argv[0], &actions, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0 || ::waitpid(process_id, &wait_status_, 0) != process_id)
      throw std::runtime_error("ProgramRun: cannot run " + program);
  }

  /// Returns the exit status, or minus the number of the signal that terminated the program.
  int get_exit_status() const {
    return WIFEXITED(wait_status_) ? WEXITSTATUS(wait_status_) : -WTERMSIG(wait_status_);
  }
  const std::filesystem::path& get_output_directory() const { return output_directory_; }
  /// Returns standard output and standard error.
  std::string read_log() const { return read_file(directory_ / "log"); }
  std::string read_page() const { return read_file(output_directory_ / "index.html"); }
  nlohmann::json read_results() const { return read_json(output_directory_ / "results.json"); }

  /// Whether the program exited with an error status and a message that contains `text`.
  bool has_error(const std::string& text) const {
    return (get_exit_status() == 1 || get_exit_status() == 2) &&
           read_log().find(text) != std::string::npos;
  }

private:
  TemporaryDirectory directory_;
  std::filesystem::path output_directory_;
  int wait_status_ = 0;
};

} // namespace support
