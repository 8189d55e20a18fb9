// Runs gnuplot as a child process, without a shell.
#pragma once

#include <filesystem>
#include <string>

namespace example {

/// Returns `text` as a gnuplot string literal in which nothing is interpreted.
std::string quote_for_gnuplot(const std::string& text);

/// Throws unless gnuplot is on the PATH and has the SVG terminal.
void check_gnuplot();

/// Runs the script in its own directory, and returns its standard output. Throws if it fails.
std::string run_gnuplot(const std::filesystem::path& script_path);

} // namespace example
