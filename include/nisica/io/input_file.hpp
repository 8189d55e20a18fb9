// Thread-safe positional reads of a regular file.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/io/file_descriptor.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>

namespace nisica::detail {

/// A regular file, open for reading at any offset.
class InputFile {
public:
  explicit InputFile(const std::filesystem::path& path)
      : descriptor_(open_regular_file(path)), size_(::lseek(descriptor_.get(), 0, SEEK_END)) {}

  /// Returns the file size in bytes.
  Index size() const { return size_; }

  /// Reads bytes [offset, offset + byte_count) into `buffer`. Safe to call concurrently.
  void read(Index offset, Index byte_count, void* buffer) const {
    for (Index total = 0; total < byte_count;) {
      const Index result = ::pread(descriptor_.get(), static_cast<char*>(buffer) + total,
                                   static_cast<std::size_t>(byte_count - total), offset + total);
      if (result < 0 && errno == EINTR) continue;
      check_system_call(result);
      check_argument(result > 0, "the file is truncated");
      total += result;
    }
  }

  /// Returns the first min(byte_count, size()) bytes.
  std::string read_prefix(Index byte_count) const {
    std::string bytes(static_cast<std::size_t>(std::min(byte_count, size_)), '\0');
    read(0, std::ssize(bytes), bytes.data());
    return bytes;
  }

private:
  static int open_regular_file(const std::filesystem::path& path) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    check_argument(!error, error.message());
    check_argument(is_regular_file(status), "the path must be a regular file",
                   is_directory(status) ? ", not a directory" : "");
    return ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }

  FileDescriptor descriptor_;
  Index size_;
};

} // namespace nisica::detail
