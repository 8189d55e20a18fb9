#include <common/command_line.hpp>

#include <CLI/CLI.hpp>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <new>

namespace example {
namespace {

// CLI11 would read 010 as octal, and clamp a number that overflows.
CLI::Validator make_decimal_validator() {
  const auto normalize_integer = [](std::string& text) -> std::string {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size())
      return text + " must be a decimal integer of at most 18 digits";
    text = std::to_string(value);
    return "";
  };
  return {normalize_integer, ""};
}

} // namespace

CommandLine::CommandLine(Text name, Text description, int argc, char** argv)
    : app_(std::make_unique<CLI::App>(description, name)), argc_(argc), argv_(argv) {}

CommandLine::~CommandLine() = default;

void CommandLine::add_common_options(CommonOptions& options) {
  add_required_path("--out", options.output_directory,
                    "The output directory for index.html, results.json and the figures");
  app_->add_option("--seed", options.seed, "The random seed")
      ->transform(make_decimal_validator())
      ->capture_default_str();
  app_->add_option("--threads", options.thread_count, "The thread count; 0 is one per core")
      ->transform(make_decimal_validator())
      ->check(CLI::Range(0, 4096))
      ->capture_default_str();
}

void CommandLine::add_study_options(StudyOptions& options) {
  app_->add_option_function<std::vector<std::string>>(
          "images",
          [&](const std::vector<std::string>& names) {
            options.image_paths.assign(names.begin(), names.end());
          },
          "Image files or directories; by default the photographs in examples/data")
      ->type_name("PATH");
  add_common_options(options);
  add_choice("--encoding", options.encoding, {"srgb", "linear"},
             "The encoding of the pixel values; by default each file's tag or bit depth sets it");
  add_real("--pedestal", options.pedestal, 0, 1000,
           "Added before the logarithm, as a fraction of each image's mean");
  add_flag("--tables-only", options.tables_only,
           "Plot no figures, and use the paper's sample counts");
  add_flag("--full", options.full_size, "Run the paper's full sizes");
}

void CommandLine::add_flag(Text name, bool& value, Text help) { app_->add_flag(name, value, help); }

void CommandLine::add_integer(Text name, Integer& value, Integer minimum, Integer maximum,
                              Text help) {
  CLI::Option* option = app_->add_option(name, value, help)
                            ->transform(make_decimal_validator())
                            ->check(CLI::Range(minimum, maximum));
  if (value >= minimum && value <= maximum) option->capture_default_str();
}

void CommandLine::add_integer_list(Text name, std::vector<Integer>& values, Text help) {
  app_->add_option(name, values, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(make_decimal_validator());
}

void CommandLine::add_real(Text name, double& value, double minimum, double maximum, Text help) {
  // CLI::Range accepts NaN.
  const auto check_not_nan = [](Text text) -> std::string {
    return std::isnan(std::strtod(text.c_str(), nullptr)) ? text + " must be a number" : "";
  };
  CLI::Option* option = app_->add_option(name, value, help)
                            ->check(CLI::Range(minimum, maximum))
                            ->check(check_not_nan);
  if (value >= minimum && value <= maximum) option->capture_default_str();
}

void CommandLine::add_choice(Text name, std::string& value, const std::vector<std::string>& choices,
                             Text help) {
  app_->add_option(name, value, help)->check(CLI::IsMember(choices))->capture_default_str();
}

void CommandLine::add_text(Text name, std::string& value, Text help) {
  app_->add_option(name, value, help);
}

void CommandLine::add_required_path(Text name, std::filesystem::path& value, Text help) {
  app_->add_option_function<std::string>(
          name, [&](Text text) { value = text; }, help)
      ->type_name("PATH")
      ->required();
}

void CommandLine::parse_arguments() { app_->parse(argc_, argv_); }

bool CommandLine::has_option(Text name) const { return app_->count(name) > 0; }

int CommandLine::run_program(const std::function<void(CommandLine&)>& program) {
  try {
    program(*this);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? 0 : 2;
  } catch (const std::bad_alloc&) {
    std::cerr << app_->get_name() << ": error: out of memory; reduce the problem size\n";
  } catch (const std::exception& error) {
    std::cerr << app_->get_name() << ": error: " << error.what() << '\n';
  }
  return 1;
}

} // namespace example
