// The contents of a directory tree, for before-and-after comparisons.
#pragma once

#include <support/files.hpp>

#include <map>
#include <set>
#include <string>

using Snapshot = std::map<std::string, std::string>;

/// Maps each relative path under `directory`, hidden or not, to its contents.
inline Snapshot take_snapshot(const std::filesystem::path& directory) {
  Snapshot snapshot;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    snapshot[entry.path().lexically_relative(directory).string()] =
        entry.is_regular_file() ? support::read_file(entry.path()) : "not a regular file";
  }
  return snapshot;
}

inline std::set<std::string> list_paths(const std::filesystem::path& directory) {
  std::set<std::string> paths;
  for (const auto& entry : take_snapshot(directory)) paths.insert(entry.first);
  return paths;
}
