// The files that make_files.py generates.
#pragma once

#include <filesystem>
#include <string>

namespace support {

inline std::filesystem::path get_fixture_path(const std::string& name) {
  return std::filesystem::path(NISICA_TEST_DIRECTORY) / "io/files" / name;
}

} // namespace support
