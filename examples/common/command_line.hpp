// Option parsing and error reporting shared by the programs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace example {

struct CommonOptions {
  std::filesystem::path output_directory;
  std::int64_t seed = 0;
  int thread_count = 0;
};

/// The options of the programs that analyze images.
struct StudyOptions : CommonOptions {
  std::vector<std::filesystem::path> image_paths;
  /// "srgb", "linear", or empty to infer the encoding from each file.
  std::string encoding;
  double pedestal = 0.01;
  bool tables_only = false;
  bool full_size = false;
};

/// Wraps CLI11, so that it is compiled once. Each add_ call binds an option to a variable, whose
/// current value is the default.
class CommandLine {
public:
  using Text = const std::string&;
  using Integer = std::ptrdiff_t;

  CommandLine(Text name, Text description, int argc, char** argv);
  ~CommandLine();

  void add_common_options(CommonOptions& options);
  void add_study_options(StudyOptions& options);
  void add_flag(Text name, bool& value, Text help);
  void add_integer(Text name, Integer& value, Integer minimum, Integer maximum, Text help);
  /// Adds a comma-separated list, such as 1,4,5.
  void add_integer_list(Text name, std::vector<Integer>& values, Text help);
  void add_real(Text name, double& value, double minimum, double maximum, Text help);
  void add_choice(Text name, std::string& value, const std::vector<std::string>& choices,
                  Text help);
  void add_text(Text name, std::string& value, Text help);
  void add_required_path(Text name, std::filesystem::path& value, Text help);

  /// Assigns the bound variables. Throws on --help or a usage error, which run_program reports.
  void parse_arguments();
  bool has_option(Text name) const;

  /// Calls `program`, prints any exception's message, and returns the exit status: 0 on success, 2
  /// for a usage error, and 1 for any other error.
  int run_program(const std::function<void(CommandLine&)>& program);

private:
  std::unique_ptr<CLI::App> app_;
  int argc_;
  char** argv_;
};

} // namespace example
