// Transactional replacement of a program's output files.
#pragma once

#include <common/manifest.hpp>
#include <common/signal_guard.hpp>

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

namespace example {

struct OutputOptions {
  std::filesystem::path directory{};
  /// The run's input files, or directories of them. They are never replaced or deleted.
  std::vector<std::filesystem::path> input_paths{};
  /// The files that the run writes in addition to index.html, results.json and the figures.
  FileNames data_file_names{};
  /// Whether the run plots figures, and so needs gnuplot.
  bool has_figures = true;
};

/// A run writes into a staging directory, and commit() replaces the previous run's files with the
/// staged ones. After an exception or a terminating signal, the previous output remains. Files that
/// no run wrote, or that were modified or write-protected since, are never replaced or deleted.
class OutputDirectory {
public:
  /// Creates and locks the directory. Construct it before computing: it throws if gnuplot is
  /// missing, if the directory is not writable or is in use, or if an output file's name is taken.
  explicit OutputDirectory(OutputOptions options);
  OutputDirectory(const OutputDirectory&) = delete;
  OutputDirectory& operator=(const OutputDirectory&) = delete;
  ~OutputDirectory();

  /// Returns the path to write the output file `name` to, such as "figures/sources.svg".
  std::filesystem::path get_staging_path(const std::string& name) const;

  /// Publishes the staged files, and returns the path of index.html. If it throws, the previous
  /// output remains.
  std::filesystem::path commit();

private:
  void lock_directory();
  bool is_input_file(const std::filesystem::path& path) const;
  /// Returns the previous run's files that may be deleted. Throws if any other file has one of
  /// `output_names`.
  FileNames find_replaceable_files(const PreviousOutput& previous,
                                   const FileNames& output_names) const;
  /// Removes the staging directory and releases the lock. The caller holds `mutex_`.
  void release_directory() noexcept;

  OutputOptions options_;
  std::filesystem::path staging_directory_;
  /// The directories that this run created, innermost first.
  std::vector<std::filesystem::path> created_directories_;
  int lock_descriptor_ = -1;
  /// Makes the cleanup after a signal wait for a commit in progress.
  std::mutex mutex_;
  SignalGuard signal_guard_;
};

} // namespace example
