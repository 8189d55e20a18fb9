#include <common/manifest.hpp>

#include <nisica/io/file.hpp>

#include <nlohmann/json.hpp>

#include <zlib.h>

#include <fstream>
#include <vector>

namespace example {
namespace {

namespace fs = std::filesystem;

nlohmann::json compute_fingerprint(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::vector<char> buffer(std::size_t{1} << 16);
  uLong checksum = 0;
  while (stream.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    checksum = ::crc32(checksum, reinterpret_cast<const Bytef*>(buffer.data()),
                       static_cast<uInt>(stream.gcount()));
  }
  return {{"size", file_size(path)}, {"crc32", checksum}};
}

} // namespace

FileNames list_files(const fs::path& directory) {
  FileNames names;
  for (const fs::path subdirectory : {"", figure_directory_name}) {
    if (!is_directory(directory / subdirectory)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory / subdirectory)) {
      if (is_regular_file(entry.symlink_status()))
        names.insert((subdirectory / entry.path().filename()).string());
    }
  }
  return names;
}

void write_manifest(const fs::path& directory) {
  nlohmann::json manifest;
  for (const std::string& name : list_files(directory))
    manifest["files"][name] = compute_fingerprint(directory / name);
  nisica::write_file(directory / manifest_file_name,
                     [&](std::ostream& stream) { stream << manifest.dump(1) << '\n'; });
}

PreviousOutput find_previous_output(const fs::path& directory) {
  const FileNames names = list_files(directory);
  if (!names.contains(manifest_file_name)) return {};

  const auto manifest = nlohmann::json::parse(std::ifstream(directory / manifest_file_name),
                                              nullptr, /*allow_exceptions=*/false);
  if (!manifest.contains("files")) return {};
  PreviousOutput output{{manifest_file_name}, {}};
  // Iterating over the directory, not the manifest, confines the result to the directory.
  for (const std::string& name : names) {
    if (!manifest["files"].contains(name)) continue;
    const bool is_unmodified = manifest["files"][name] == compute_fingerprint(directory / name);
    (is_unmodified ? output.unmodified_files : output.modified_files).insert(name);
  }
  return output;
}

} // namespace example
