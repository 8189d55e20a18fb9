#include <common/gnuplot.hpp>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <vector>

extern char** environ;

namespace example {
namespace {

std::string spawn_gnuplot(const std::filesystem::path& working_directory,
                          std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"gnuplot", "--default-settings"});
  std::vector<char*> argv(arguments.size() + 1, nullptr);
  for (std::size_t index = 0; index < arguments.size(); ++index)
    argv[index] = arguments[index].data();

  std::array<int, 2> descriptors{};
  if (::pipe(descriptors.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "run_gnuplot: pipe() failed");
  const auto [read_descriptor, write_descriptor] = descriptors;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, working_directory.c_str());
  posix_spawn_file_actions_adddup2(&actions, write_descriptor, STDOUT_FILENO);
  posix_spawn_file_actions_addclose(&actions, read_descriptor);
  pid_t process_id = 0;
  const int error = posix_spawnp(&process_id, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  ::close(write_descriptor);

  std::string output;
  std::array<char, 1 << 16> buffer{};
  for (ssize_t count = 0; (count = ::read(read_descriptor, buffer.data(), buffer.size())) > 0;)
    output.append(buffer.data(), static_cast<std::size_t>(count));
  ::close(read_descriptor);

  if (error != 0) {
    throw std::system_error(error, std::generic_category(),
                            "gnuplot must be installed and on the PATH to plot the figures");
  }
  int status = 0;
  if (::waitpid(process_id, &status, 0) != process_id || status != 0)
    throw std::runtime_error("gnuplot failed on '" + arguments.back() + "'");
  return output;
}

} // namespace

std::string quote_for_gnuplot(const std::string& text) {
  std::string literal = "'";
  for (const char character : text) {
    literal += static_cast<unsigned char>(character) < ' ' ? ' ' : character;
    if (character == '\'') literal += character;
  }
  return literal + '\'';
}

void check_gnuplot() { spawn_gnuplot("/", {"-e", "set terminal svg"}); }

std::string run_gnuplot(const std::filesystem::path& script_path) {
  return spawn_gnuplot(absolute(script_path).parent_path(),
                       {"./" + script_path.filename().string()});
}

} // namespace example
