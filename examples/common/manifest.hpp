// The record of which files in an output directory a program wrote.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace example {

/// Paths relative to an output directory, such as "figures/sources.svg".
using FileNames = std::set<std::string>;

inline constexpr const char* manifest_file_name = "nisica-manifest.json";
inline constexpr const char* page_file_name = "index.html";
inline constexpr const char* results_file_name = "results.json";
inline constexpr const char* figure_directory_name = "figures";

/// Returns the regular files in `directory` and in its figure directory, without symbolic links.
FileNames list_files(const std::filesystem::path& directory);

/// Writes the manifest: the size and CRC-32 of each file of list_files(directory).
void write_manifest(const std::filesystem::path& directory);

struct PreviousOutput {
  /// Written by the previous run and unchanged since, including its manifest.
  FileNames unmodified_files;
  /// Written by the previous run, and edited or replaced since.
  FileNames modified_files;
};

/// Compares `directory` with its manifest. Both sets are empty if it has no valid manifest.
PreviousOutput find_previous_output(const std::filesystem::path& directory);

} // namespace example
