#include <common/manifest.hpp>

#include <nisica/io/file.hpp>

#include <nlohmann/json.hpp>

#include <fnmatch.h>
#include <zlib.h>

#include <chrono>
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

bool has_prefix(const fs::path& path, const std::string& prefix) {
  if (!is_regular_file(path)) return false;
  std::string bytes(prefix.size(), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes == prefix;
}

bool has_generated_page(const fs::path& directory, const std::string& title_prefix) {
  return has_prefix(directory / page_file_name,
                    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta "
                    "name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>" +
                        title_prefix);
}

/// Whether `path` is the script, data or image of a figure whose script has the generated header.
bool is_generated_figure_file(const fs::path& path) {
  const std::string stem = path.stem().string();
  const bool is_input = path.extension() == ".gp" || path.extension() == ".dat";
  return has_prefix(path.parent_path() / (stem + ".gp"),
                    "# gnuplot " + stem + ".gp > " +
                        (is_input ? stem + '.' : path.filename().string() + '\n'));
}

/// Version 0.1 wrote figures/cleaned.gp just after each cleaned.npy, and never deleted either.
bool is_generated_cleaned_file(const fs::path& directory) {
  const fs::path script = directory / figure_directory_name / "cleaned.gp";
  return is_generated_figure_file(script) && last_write_time(directory / "cleaned.npy") <
                                                 last_write_time(script) + std::chrono::minutes(1);
}

FileNames find_files_without_manifest(const fs::path& directory) {
  const bool has_page = has_generated_page(directory, "Independent sources of ") ||
                        has_generated_page(directory, "Redundancy in natural images<") ||
                        has_generated_page(directory, "Complex ICA of natural images<");
  if (!has_page) return {};
  const bool has_sources =
      is_generated_figure_file(directory / figure_directory_name / "sources.gp");
  const auto is_generated = [&](const fs::path& name) {
    if (::fnmatch(".partial-[0-9]*-[0-9]*", name.filename().c_str(), 0) == 0) return true;
    if (name.has_parent_path()) return is_generated_figure_file(directory / name);
    if (name == "sources.npy" || name == "model.npy") return has_sources;
    if (name == "cleaned.npy") return is_generated_cleaned_file(directory);
    return name == page_file_name || name == results_file_name;
  };
  FileNames names = list_files(directory);
  std::erase_if(names, [&](const std::string& name) { return !is_generated(name); });
  return names;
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
  if (!names.contains(manifest_file_name)) return {find_files_without_manifest(directory), {}};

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
