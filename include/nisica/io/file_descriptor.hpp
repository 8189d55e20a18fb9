// POSIX file descriptors: ownership, error reporting and a stream buffer.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <unistd.h>

#include <cerrno>
#include <concepts>
#include <filesystem>
#include <ios>
#include <streambuf>
#include <system_error>
#include <vector>

namespace nisica::detail {

/// Returns `function()`. If it throws InvalidInput, prefixes the message with the name and path.
template <std::invocable Function>
auto call_with_file_context(const char* function_name, const std::filesystem::path& path,
                            const Function& function) {
  return call_with_error_context(function, function_name, ": ", path.c_str());
}

[[noreturn]] inline void throw_system_error(int error_number) {
  throw_invalid_input(std::generic_category().message(error_number));
}

/// Throws InvalidInput with the message for errno if `result` is negative.
inline void check_system_call(Index result) {
  if (result < 0) throw_system_error(errno);
}

/// Owns an open file descriptor.
class FileDescriptor {
public:
  /// Takes the result of a call such as open(), and throws InvalidInput if that call failed.
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {
    check_system_call(descriptor);
  }

  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;

  ~FileDescriptor() { ::close(descriptor_); }

  int get() const { return descriptor_; }

private:
  int descriptor_;
};

/// Buffered output to a descriptor that it does not own. std::filebuf can neither create a file
/// with given permissions nor write to an inherited descriptor.
class DescriptorStreamBuffer : public std::streambuf {
public:
  explicit DescriptorStreamBuffer(int descriptor) : descriptor_(descriptor), buffer_(1 << 16) {
    setp(buffer_.data(), buffer_.data() + buffer_.size());
  }

  /// Returns the errno of the first failed write, or 0.
  int error_number() const { return error_number_; }

protected:
  int sync() override {
    write_bytes(pbase(), pptr() - pbase());
    setp(pbase(), epptr());
    return error_number_ == 0 ? 0 : -1;
  }

  int_type overflow(int_type character) override {
    if (sync() != 0) return traits_type::eof();
    if (character != traits_type::eof()) sputc(traits_type::to_char_type(character));
    return traits_type::not_eof(character);
  }

  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    if (count < std::ssize(buffer_)) return std::streambuf::xsputn(bytes, count);
    sync();
    write_bytes(bytes, count);
    return error_number_ == 0 ? count : 0;
  }

  pos_type seekoff(off_type offset, std::ios::seekdir direction, std::ios::openmode) override {
    const int origin = direction == std::ios::beg   ? SEEK_SET
                       : direction == std::ios::cur ? SEEK_CUR
                                                    : SEEK_END;
    return sync() == 0 ? ::lseek(descriptor_, offset, origin) : -1;
  }

  pos_type seekpos(pos_type position, std::ios::openmode mode) override {
    return seekoff(position, std::ios::beg, mode);
  }

private:
  void write_bytes(const char* bytes, Index count) {
    for (Index total = 0; total < count && error_number_ == 0;) {
      const Index result =
          ::write(descriptor_, bytes + total, static_cast<std::size_t>(count - total));
      if (result >= 0) {
        total += result;
      } else if (errno != EINTR) {
        error_number_ = errno;
      }
    }
  }

  int descriptor_;
  int error_number_ = 0;
  std::vector<char> buffer_;
};

} // namespace nisica::detail
