// Reads image files and directories of them, and writes PNG. Link the CMake target
// nisica::image_files, or -lpng -ltiff -lturbojpeg.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/io/input_file.hpp>
#include <nisica/io/jpeg.hpp>
#include <nisica/io/plain_images.hpp>
#include <nisica/io/png.hpp>
#include <nisica/io/pnm.hpp>
#include <nisica/io/tiff.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace nisica {
namespace detail {

inline constexpr const char* image_format_names = "PNG, TIFF, JPEG, PGM, PPM, .iml, .imc or .npy";

/// Compares case-insensitively. `extensions` are lowercase, and include the dot.
inline bool has_extension(const std::filesystem::path& path,
                          std::initializer_list<std::string_view> extensions) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return std::ranges::find(extensions, extension) != extensions.end();
}

inline RawImage decode_image(const std::filesystem::path& path) {
  const InputFile file(path);
  if (has_extension(path, {".iml", ".imc"})) return decode_van_hateren(file); // no signature
  const std::string prefix = file.read_prefix(8);
  const auto has_signature = [&](auto... signatures) {
    return (prefix.starts_with(signatures) || ...);
  };
  const auto read_contents = [&] {
    check_argument(file.size() <= 4 * max_image_size, "the file size ", file.size(),
                   " must not exceed the limit of 2 GiB");
    return file.read_prefix(file.size());
  };
  if (has_signature("\x89PNG")) return PngDecoder(read_contents()).decode();
  if (has_signature("\xff\xd8")) return decode_jpeg(read_contents());
  if (has_signature("II*", "II+") || (has_signature("MM") && prefix.find_first_of("*+") == 3))
    return TiffDecoder(path).decode();
  if (has_signature("P2", "P3", "P5", "P6")) return decode_pnm(read_contents());
  if (has_signature(npy_magic)) return decode_npy_image(file);
  check_argument(!prefix.empty(), "the file is empty");
  check_argument(!has_signature("\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"),
                 "the file starts with a Unicode byte order mark; save a PGM or PPM file as ASCII");
  throw_invalid_input("the file is not an image in ", image_format_names, " format");
}

/// The files of one directory, each list sorted by name.
struct DirectoryListing {
  std::vector<std::filesystem::path> image_files;
  std::vector<std::filesystem::path> skipped_files;
};

inline DirectoryListing list_directory(const char* function_name,
                                       const std::filesystem::path& directory) {
  DirectoryListing listing;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::filesystem::path& path = entry.path();
    std::error_code ignored_error; // read_image reports an unreadable file
    if (path.filename().native().starts_with('.') || entry.is_directory(ignored_error)) continue;
    if (has_extension(path, {".png", ".tif", ".tiff", ".jpg", ".jpeg", ".pgm", ".ppm", ".pnm",
                             ".iml", ".imc", ".npy"})) {
      listing.image_files.push_back(path);
    } else if (!has_extension(path, {".txt", ".md", ".csv", ".json", ".xml", ".xmp", ".html",
                                     ".ini", ".db"})) {
      listing.skipped_files.push_back(path);
    }
  }
  check_argument(!error, function_name, ": ", directory.c_str(), ": ", error.message());
  std::ranges::sort(listing.image_files);
  std::ranges::sort(listing.skipped_files);
  return listing;
}

} // namespace detail

/// Returns the values that the file at `path` stores, without alpha. The format is detected from
/// the contents, except for .iml and .imc. Throws InvalidInput if the file is unreadable, corrupt,
/// truncated or unsupported, or has more than 2²⁹ values.
inline RawImage read_image(const std::filesystem::path& path) {
  RawImage raw = detail::call_with_file_context("read_image", path,
                                                [&] { return detail::decode_image(path); });
  raw.pixels.name = path.string();
  return raw;
}

/// Returns `paths` with each directory replaced by its image files, sorted by name. Subdirectories,
/// hidden files and unsupported extensions are skipped; see list_skipped_files. Throws InvalidInput
/// if a directory is unreadable or contains no image file.
inline std::vector<std::filesystem::path>
list_images(const std::vector<std::filesystem::path>& paths) {
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& path : paths) {
    std::error_code ignored_error; // read_image reports an unreadable file
    if (!is_directory(path, ignored_error)) {
      files.push_back(path);
      continue;
    }
    const auto [image_files, skipped_files] = detail::list_directory("list_images", path);
    detail::check_argument(!image_files.empty(), "list_images: ", path.c_str(),
                           ": the directory contains no ", detail::image_format_names, " file",
                           skipped_files.empty() ? ""
                                                 : "; convert unsupported files such as " +
                                                       skipped_files[0].filename().string());
    files.insert(files.end(), image_files.begin(), image_files.end());
  }
  return files;
}

/// Returns the files in the directories among `paths` that list_images skips for their extension,
/// such as .webp and .HEIC, except common text and metadata files. Throws InvalidInput if a
/// directory is unreadable.
inline std::vector<std::filesystem::path>
list_skipped_files(const std::vector<std::filesystem::path>& paths) {
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& path : paths) {
    std::error_code ignored_error;
    if (!is_directory(path, ignored_error)) continue;
    const auto skipped_files = detail::list_directory("list_skipped_files", path).skipped_files;
    files.insert(files.end(), skipped_files.begin(), skipped_files.end());
  }
  return files;
}

/// Returns read_image of each file in `list_images(paths)`, and throws as those do. `threads` = 0
/// uses one thread per core. ImageSet draws patches from more images than fit in memory.
inline std::vector<RawImage> read_images(const std::vector<std::filesystem::path>& paths,
                                         int threads = 0) {
  const std::vector<std::filesystem::path> files = list_images(paths);
  std::vector<RawImage> images(files.size());
  detail::ExecutionContext("read_images", threads).for_each(std::ssize(files), [&](Index i) {
    images[static_cast<std::size_t>(i)] = read_image(files[static_cast<std::size_t>(i)]);
  });
  return images;
}

} // namespace nisica
