#include <common/gnuplot.hpp>
#include <common/output_directory.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace example {
namespace {

namespace fs = std::filesystem;

struct Rename {
  fs::path source;
  fs::path target;
};

/// Performs all of `renames` in order. If one fails, reverts the earlier ones and throws.
void rename_all(const std::vector<Rename>& renames) {
  std::size_t count = 0;
  try {
    for (; count < renames.size(); ++count)
      fs::rename(renames[count].source, renames[count].target);
  } catch (const fs::filesystem_error&) {
    std::error_code ignored;
    while (count-- > 0) fs::rename(renames[count].target, renames[count].source, ignored);
    throw;
  }
}

/// Sorts the manifest first and the page last. Files are published in this order and withdrawn in
/// the reverse, so even after SIGKILL the manifest covers every file, and a page is complete.
std::vector<std::string> sort_for_publication(const FileNames& names) {
  std::vector<std::string> sorted(names.begin(), names.end());
  std::ranges::sort(sorted, {}, [](const std::string& name) {
    return int{name == page_file_name} - int{name == manifest_file_name};
  });
  return sorted;
}

void check_writable_directory(const fs::path& directory) {
  // The trailing separator makes access() fail with ENOTDIR on any other type of file.
  if (::access((directory / "").c_str(), W_OK | X_OK) == 0) return;
  throw std::system_error(errno, std::generic_category(),
                          "--out: '" + directory.string() + "' must be a writable directory");
}

} // namespace

OutputDirectory::OutputDirectory(OutputOptions options)
    : options_(std::move(options)), staging_directory_(options_.directory / ".nisica-staging"),
      signal_guard_([this] {
        mutex_.lock(); // Never unlocked: the process terminates next.
        release_directory();
      }) {
  if (options_.has_figures) check_gnuplot();
  const std::scoped_lock lock(mutex_);
  try {
    lock_directory();
    const PreviousOutput previous = find_previous_output(options_.directory);
    FileNames output_names = options_.data_file_names;
    output_names.insert({manifest_file_name, page_file_name, results_file_name});
    const fs::path figure_directory = options_.directory / figure_directory_name;
    if (options_.has_figures && exists(symlink_status(figure_directory))) {
      check_writable_directory(figure_directory);
      // The figures' names are not known yet, so assume those of the previous run.
      for (const std::string& name : previous.modified_files) {
        if (fs::path(name).has_parent_path()) output_names.insert(name);
      }
    }
    find_replaceable_files(previous, output_names);

    remove_all(staging_directory_); // It exists only if a run was killed.
    create_directories(staging_directory_ / "new" / figure_directory_name);
    create_directories(staging_directory_ / "old" / figure_directory_name);
  } catch (...) {
    release_directory();
    throw;
  }
}

OutputDirectory::~OutputDirectory() {
  const std::scoped_lock lock(mutex_);
  release_directory();
}

fs::path OutputDirectory::get_staging_path(const std::string& name) const {
  return staging_directory_ / "new" / name;
}

fs::path OutputDirectory::commit() {
  write_manifest(get_staging_path(""));
  const FileNames new_names = list_files(get_staging_path(""));
  const FileNames old_names =
      find_replaceable_files(find_previous_output(options_.directory), new_names);

  std::vector<Rename> renames;
  for (const std::string& name : sort_for_publication(old_names))
    renames.push_back({options_.directory / name, staging_directory_ / "old" / name});
  std::ranges::reverse(renames);
  for (const std::string& name : sort_for_publication(new_names))
    renames.push_back({get_staging_path(name), options_.directory / name});

  const std::scoped_lock lock(mutex_);
  const fs::path figure_directory = options_.directory / figure_directory_name;
  if (options_.has_figures) create_directory(figure_directory);
  rename_all(renames);
  const auto is_figure = [](const fs::path& name) { return name.has_parent_path(); };
  if (std::ranges::any_of(old_names, is_figure)) ::rmdir(figure_directory.c_str()); // if empty
  release_directory();
  return options_.directory / page_file_name;
}

void OutputDirectory::lock_directory() {
  if (options_.directory.empty()) throw std::invalid_argument("--out must not be empty");
  for (fs::path path = options_.directory; !path.empty() && !exists(symlink_status(path));
       path = path.parent_path())
    created_directories_.push_back(path);
  std::error_code error;
  create_directories(options_.directory, error);
  if (error)
    throw std::system_error(error, "--out: cannot create '" + options_.directory.string() + "'");
  check_writable_directory(options_.directory);

  const int descriptor = ::open(options_.directory.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category(),
                            "--out: cannot open '" + options_.directory.string() + "'");
  }
  // Any other error means that the file system has no locks.
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor);
    throw std::runtime_error("--out: '" + options_.directory.string() +
                             "' is in use by another run; wait, or choose another directory");
  }
  lock_descriptor_ = descriptor;
}

bool OutputDirectory::is_input_file(const fs::path& path) const {
  return std::ranges::any_of(options_.input_paths, [&](const fs::path& input_path) {
    std::error_code ignored;
    if (equivalent(input_path, path, ignored)) return true;
    // The programs read only these of their own formats from an input directory.
    return (path.extension() == ".png" || path.extension() == ".npy") &&
           equivalent(input_path, path.parent_path(), ignored);
  });
}

FileNames OutputDirectory::find_replaceable_files(const PreviousOutput& previous,
                                                  const FileNames& output_names) const {
  FileNames replaceable = previous.unmodified_files;
  std::erase_if(replaceable, [&](const std::string& name) {
    const fs::path path = options_.directory / name;
    return is_input_file(path) ||
           (status(path).permissions() & fs::perms::owner_write) == fs::perms::none;
  });
  for (const std::string& name : output_names) {
    const fs::path path = options_.directory / name;
    if (replaceable.contains(name) || !exists(symlink_status(path))) continue;
    std::string reason = "was not written by this program";
    const char* remedy = "move that file";
    if (previous.modified_files.contains(name)) reason = "was modified after the previous run";
    if (previous.unmodified_files.contains(name)) reason = "is read-only";
    if (is_input_file(path)) {
      reason = "is an input";
    } else if (!previous.unmodified_files.contains(manifest_file_name)) {
      // Every other output file in the directory would cause the same error.
      reason = std::string("is in a directory without a valid ") + manifest_file_name;
      remedy = "move or delete the existing output";
    }
    throw std::runtime_error("--out: this run would replace '" + path.string() + "', which " +
                             reason + "; " + remedy + ", or choose another directory");
  }
  return replaceable;
}

void OutputDirectory::release_directory() noexcept {
  if (lock_descriptor_ < 0) return;
  // After a signal, the main thread may still be creating and renaming staged files.
  std::error_code error;
  for (int attempt = 0; attempt < 100 && exists(staging_directory_, error); ++attempt)
    remove_all(staging_directory_, error);
  for (const fs::path& directory : created_directories_) ::rmdir(directory.c_str()); // if empty
  ::close(std::exchange(lock_descriptor_, -1));
}

} // namespace example
