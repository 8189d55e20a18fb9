// Atomic and durable file output.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/io/file_descriptor.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <locale>
#include <optional>
#include <ostream>
#include <string>
#include <system_error>

namespace nisica {
namespace detail {

/// Whether `path` is an entry of /dev/fd or /proc/PID/fd, which names an open file description.
/// Requires a canonical parent path.
inline bool is_descriptor_path(const std::filesystem::path& path) {
  return path.parent_path() == "/dev/fd" ||
         (path.native().starts_with("/proc/") && path.parent_path().filename() == "fd");
}

/// Returns the absolute path that `path` resolves to. Unlike std::filesystem::canonical, it follows
/// a dangling symbolic link, and stops at a descriptor path.
inline std::filesystem::path resolve_output_path(std::filesystem::path path) {
  namespace fs = std::filesystem;
  constexpr int max_link_count = 40; // the limit of Linux's path resolution
  for (int link_count = 0; link_count <= max_link_count; ++link_count) {
    std::error_code error;
    const fs::path directory =
        fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
    check_argument(!error, error.message());
    path = directory / path.filename();
    const fs::path link_target = fs::read_symlink(path, error);
    if (error || is_descriptor_path(path)) return path;
    path = directory / link_target;
  }
  throw_system_error(ELOOP);
}

/// The destination of write_file: a temporary file that commit() renames to the target, or the
/// target itself if it is a device, a pipe or a descriptor path.
class OutputFile {
public:
  explicit OutputFile(const std::filesystem::path& path)
      : target_path_(resolve_output_path(path)), descriptor_(open_destination()) {}

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  ~OutputFile() {
    if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
  }

  int descriptor() const { return descriptor_.get(); }

  /// For a library that opens files by name. Throws InvalidInput if the target is no regular file.
  const std::filesystem::path& get_temporary_path() const {
    check_argument(!temporary_path_.empty(), "the path must be a regular file");
    return temporary_path_;
  }

  void commit() {
    if (temporary_path_.empty()) return;
    if (target_status_) copy_permissions(*target_status_);
    synchronize(descriptor());
    check_system_call(::rename(temporary_path_.c_str(), target_path_.c_str()));
    temporary_path_.clear();
    const int directory = ::open(target_path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (directory < 0 && errno == EACCES) return; // a write-only directory cannot be synchronized
    synchronize(FileDescriptor(directory).get());
  }

private:
  using FileStatus = struct stat;

  int open_destination() {
    if (is_descriptor_path(target_path_)) return open_descriptor_path();
    FileStatus status{};
    if (::stat(target_path_.c_str(), &status) != 0)
      return errno == ENOENT ? create_temporary(0666) : -1;
    if (!S_ISREG(status.st_mode)) return ::open(target_path_.c_str(), O_WRONLY | O_CLOEXEC);
    // rename() ignores the target's permissions, and the superuser passes any access check.
    check_argument((status.st_mode & 0222) != 0, "the file is read-only");
    check_system_call(::faccessat(AT_FDCWD, target_path_.c_str(), W_OK, AT_EACCESS));
    target_status_ = status;
    return create_temporary(status.st_mode & 0600);
  }

  /// Duplicates a descriptor of this process, since reopening it would not share its file offset.
  int open_descriptor_path() const {
    std::fflush(nullptr); // output that is still buffered must precede this output
    const std::string name = target_path_.filename();
    int number = -1;
    const char* end = name.data() + name.size();
    std::error_code error;
    if (std::from_chars(name.data(), end, number).ptr == end &&
        equivalent(target_path_.parent_path(), "/dev/fd", error))
      return ::fcntl(number, F_DUPFD_CLOEXEC, 0);
    return ::open(target_path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  }

  int create_temporary(mode_t mode) {
    static std::atomic<std::uint64_t> next_number = 0;
    while (true) {
      temporary_path_ = target_path_.parent_path() / (".partial-" + std::to_string(::getpid()) +
                                                      '-' + std::to_string(next_number++));
      const int result =
          ::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (result >= 0 || errno != EEXIST) return result;
    }
  }

  /// Gives the temporary file the target's owner, group and mode, as far as the process may. If the
  /// group cannot be kept, the new group gets only the permissions that all other users have.
  void copy_permissions(const FileStatus& status) const {
    const bool has_same_group = ::fchown(descriptor(), status.st_uid, status.st_gid) == 0 ||
                                ::fchown(descriptor(), static_cast<uid_t>(-1), status.st_gid) == 0;
    const mode_t mask = has_same_group ? 0777 : 0707 | (status.st_mode & 07) << 3;
    // A failure, as on a file system without permissions, leaves the more restrictive mode.
    ::fchmod(descriptor(), status.st_mode & mask);
  }

  static void synchronize(int descriptor) {
    // EINVAL means that the file system does not support fsync for this file.
    if (::fsync(descriptor) != 0 && errno != EINVAL) throw_system_error(errno);
  }

  std::filesystem::path target_path_;
  std::filesystem::path temporary_path_;
  std::optional<FileStatus> target_status_;
  FileDescriptor descriptor_; // last, since open_destination() sets the members above
};

} // namespace detail

/// Calls `write(stream)` on a temporary file, flushes it to disk and renames it to `path`, so a
/// failure leaves the previous contents intact. An existing file keeps its permissions, and a
/// symbolic link is followed, even if it is dangling. A device, a pipe or an open descriptor such
/// as /dev/stdout is written directly. Calls may be nested or concurrent.
///
/// Throws InvalidInput if `path` is read-only or a directory, or on an I/O error. Exceptions from
/// `write` propagate.
template <std::invocable<std::ostream&> Write>
void write_file(const std::filesystem::path& path, const Write& write) {
  const auto call_with_context = [&](const auto& function) {
    return detail::call_with_error_context(function, "write_file: cannot write ", path.c_str());
  };
  detail::OutputFile file = call_with_context([&] { return detail::OutputFile(path); });
  detail::DescriptorStreamBuffer buffer(file.descriptor());
  std::ostream stream(&buffer);
  stream.imbue(std::locale::classic());
  write(stream);
  call_with_context([&] {
    if (buffer.pubsync() != 0) detail::throw_system_error(buffer.error_number());
    detail::check_argument(!stream.fail(), "the callback left the stream in a failed state");
    file.commit();
  });
}

} // namespace nisica
