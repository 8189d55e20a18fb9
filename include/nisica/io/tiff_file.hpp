// An open TIFF file: libtiff's error handling, tag access, and selection of the main image.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace nisica::detail {

class TiffFile {
public:
  /// Opens `path`, and makes the full-resolution image the current directory. Throws InvalidInput
  /// if the file is corrupt or contains a stack of images.
  explicit TiffFile(const std::filesystem::path& path) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 4 * max_image_size);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), record_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), record_warning, this);
    tiff_.reset(TIFFOpenExt(path.c_str(), "rm", options.get()));
    check_success(tiff_ != nullptr);
    check_argument(!has_stack_description(), stack_message);
    select_main_directory();
    check_success(!has_incomplete_offsets_);
    error_message_.clear(); // libtiff recovered from any error so far
  }

  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  /// Returns a scalar tag of the current directory, or its default. `Field` is libtiff's type.
  template <class Field>
  Index get_tag(std::uint32_t tag) const {
    Field value = 0;
    check_argument(TIFFGetFieldDefaulted(get(), tag, &value) != 0,
                   "the TIFF file lacks the required tag ", tag);
    return value;
  }

  bool has_error() const { return !error_message_.empty(); }

  void check_success(bool success) const {
    check_argument(success, "the TIFF file is corrupt or truncated: ", error_message_.c_str());
  }

private:
  static constexpr const char* stack_message =
      "the TIFF file is a stack of pages; save each page as a separate file, or all as the "
      "channels of a .npy array";
  /// A file with more directories is a stack, whatever their tags.
  static constexpr std::size_t max_directory_count = 1024;

  struct Directory {
    std::uint64_t offset;
    Index rows;
    Index cols;
    bool is_mask_or_preview;
  };

  /// ImageJ and tifffile can store a stack as one directory followed by the other pages' raw data.
  bool has_stack_description() const {
    const char* text = nullptr;
    if (TIFFGetField(get(), TIFFTAG_IMAGEDESCRIPTION, &text) == 0 || text == nullptr) return false;
    const std::string_view description = text;
    if (description.starts_with("{\"shape\":"))
      return description.find("\"truncated\": true") != description.npos;
    constexpr std::string_view key = "\nimages=";
    const std::size_t key_offset = description.find(key);
    if (!description.starts_with("ImageJ=") || key_offset == description.npos) return false;
    Index page_count = 1;
    std::from_chars(text + key_offset + key.size(), text + description.size(), page_count);
    return page_count > 1;
  }

  /// Returns the directories of the main chain and of all SubIFD chains.
  std::vector<Directory> read_directories() {
    std::vector<Directory> directories;
    std::vector<std::uint64_t> pending_offsets;
    while (true) {
      check_argument(directories.size() < max_directory_count, stack_message);
      const Index subfile_type = get_tag<std::uint32_t>(TIFFTAG_SUBFILETYPE);
      directories.push_back({TIFFCurrentDirOffset(get()),
                             get_tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                             get_tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                             (subfile_type & (FILETYPE_MASK | FILETYPE_REDUCEDIMAGE)) != 0});
      std::uint16_t child_count = 0;
      const std::uint64_t* child_offsets = nullptr;
      if (TIFFGetField(get(), TIFFTAG_SUBIFD, &child_count, &child_offsets) != 0)
        pending_offsets.insert(pending_offsets.end(), child_offsets, child_offsets + child_count);
      if (TIFFLastDirectory(get()) == 0) {
        check_success(TIFFReadDirectory(get()) != 0);
        continue;
      }
      // Sibling SubIFDs may be both listed and chained.
      std::erase_if(pending_offsets, [&](std::uint64_t offset) {
        return offset == 0 ||
               std::ranges::find(directories, offset, &Directory::offset) != directories.end();
      });
      if (pending_offsets.empty()) return directories;
      check_success(TIFFSetSubDirectory(get(), pending_offsets.front()) != 0);
    }
  }

  /// Selects the widest image that is not tagged as a mask or a preview. Any other untagged image
  /// must have at most half its rows and columns, as a thumbnail or a pyramid level does.
  void select_main_directory() {
    std::vector<Directory> directories = read_directories();
    std::erase_if(directories, [](const Directory& entry) { return entry.is_mask_or_preview; });
    check_argument(!directories.empty(),
                   "the TIFF file contains only reduced-resolution previews and masks");
    const Directory& largest = *std::ranges::max_element(directories, {}, &Directory::cols);
    for (const Directory& other : directories) {
      const bool is_thumbnail = other.cols < largest.cols &&
                                other.cols <= ceil_divide(largest.cols, 2) &&
                                other.rows <= ceil_divide(largest.rows, 2);
      check_argument(&other == &largest || is_thumbnail, stack_message);
    }
    if (largest.offset == TIFFCurrentDirOffset(get())) return;
    has_incomplete_offsets_ = false;
    check_success(TIFFSetSubDirectory(get(), largest.offset) != 0);
  }

  static int record_error(TIFF* /*tiff*/, void* file, const char* /*module*/, const char* format,
                          va_list arguments) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    std::string& message = static_cast<TiffFile*>(file)->error_message_;
    if (message.empty()) message = text.data();
    return 1; // handled, so libtiff prints nothing
  }

  // Most warnings concern unknown tags, but the JPEG and fax codecs warn of missing pixels. libtiff
  // also only warns of a short offset array, and pads it with zeros, which denote unwritten blocks.
  static int record_warning(TIFF* tiff, void* file, const char* module, const char* format,
                            va_list arguments) {
    const std::string_view name = module == nullptr ? "" : module;
    const bool is_short_array = name == "TIFFFetchStripThing";
    if (is_short_array) static_cast<TiffFile*>(file)->has_incomplete_offsets_ = true;
    const bool is_data_loss = is_short_array || name == "JPEGLib" || name.starts_with("Fax");
    return is_data_loss ? record_error(tiff, file, module, format, arguments) : 1;
  }

  std::string error_message_;
  bool has_incomplete_offsets_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

} // namespace nisica::detail
