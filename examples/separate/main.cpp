// Separates the signals of a recording into independent sources.
#include "files.hpp"
#include "options.hpp"
#include "page.hpp"
#include "separation.hpp"

#include <stdexcept>

namespace separate {
namespace {

void run_separation(example::CommandLine& command_line) {
  const Options options = parse_options(command_line);
  example::OutputOptions output_options{.directory = options.output_directory,
                                        .input_paths = {options.input_path},
                                        .data_file_names = list_data_files(options)};
  if (!options.model_path.empty()) output_options.input_paths.emplace_back(options.model_path);
  if (!options.positions_path.empty())
    output_options.input_paths.emplace_back(options.positions_path);
  example::OutputDirectory output(std::move(output_options));
  example::ProgressLog progress;
  const Separation separation = separate_recording(options, output, progress);
  progress.log_step("Plotting");
  write_page(separation, options, output);
  progress.log_step("Wrote " + output.commit().string());
  if (separation.report && !separation.report->converged())
    throw std::runtime_error("the fit did not converge; the output files hold its last iterate");
}

} // namespace
} // namespace separate

int main(int argc, char** argv) {
  return example::CommandLine("separate", "Separates signals into independent sources.", argc, argv)
      .run_program(separate::run_separation);
}
