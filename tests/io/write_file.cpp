#include <nisica/io/file.hpp>
#include <nisica/io/npy.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>

using namespace nisica;
namespace fs = std::filesystem;

namespace {

void write_text(const fs::path& path, const std::string& text) {
  write_file(path, [&](std::ostream& stream) { stream << text; });
}

/// Returns the message of the InvalidInput that write_text throws, or an empty string.
std::string get_write_error(const fs::path& path, const std::string& text) {
  try {
    write_text(path, text);
    return "";
  } catch (const InvalidInput& error) {
    return error.what();
  }
}

std::vector<fs::path> list_entries(const support::TemporaryDirectory& directory) {
  return {fs::directory_iterator(directory.path()), fs::directory_iterator()};
}

unsigned get_mode(const fs::path& path) {
  return static_cast<unsigned>(fs::status(path).permissions());
}

/// Returns the result of `predicate` in a child process, which may change process-wide state.
bool evaluate_in_child_process(const std::function<bool()>& predicate) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) [&]() noexcept { ::_exit(predicate() ? 0 : 1); }();
  int status = -1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

constexpr uid_t unprivileged_id = 65534;

/// If set, is called with the argument of each fsync, and returns an errno to simulate or 0.
std::function<int(int)> fsync_hook;

} // namespace

#ifdef __linux__
// Interposes the C library's function in this test program.
extern "C" int fsync(int descriptor) {
  errno = fsync_hook ? fsync_hook(descriptor) : 0;
  return errno != 0 ? -1 : static_cast<int>(::syscall(SYS_fsync, descriptor));
}

TEST_CASE("write_file synchronizes the file before the rename, and the directory after it") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory.write_file("file", "old");
  std::vector<std::string> events;
  fsync_hook = [&](int descriptor) {
    const fs::path argument = "/proc/self/fd/" + std::to_string(descriptor);
    const bool is_parent = fs::equivalent(argument, directory.path());
    events.push_back((is_parent ? "directory" : support::read_file(argument)) + ", target is " +
                     support::read_file(path));
    return 0;
  };
  write_text(path, "new");
  CHECK(events == std::vector<std::string>{"new, target is old", "directory, target is new"});

  fsync_hook = [](int /*descriptor*/) { return EIO; };
  CHECK_THROWS_INVALID_INPUT(write_text(path, "newer"), "cannot write");
  fsync_hook = nullptr;
  CHECK(support::read_file(path) == "new");
  CHECK(list_entries(directory).size() == 1);
}
#endif

TEST_CASE("a failed write keeps the previous contents and removes the temporary file") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory.write_file("file", "old");
  const auto write_and_throw = [](std::ostream& stream) {
    stream << "new" << std::flush;
    throw InvalidInput("callback error");
  };
  CHECK_THROWS_INVALID_INPUT(write_file(path, write_and_throw), "callback error");
  const auto set_failbit = [](std::ostream& stream) { stream.setstate(std::ios::failbit); };
  CHECK_THROWS_INVALID_INPUT(write_file(path, set_failbit), "failed state");
  CHECK(evaluate_in_child_process([&] {
    const rlimit file_size_limit{1000, 1000};
    std::signal(SIGXFSZ, SIG_IGN);
    return ::setrlimit(RLIMIT_FSIZE, &file_size_limit) == 0 &&
           get_write_error(path, std::string(2000, 'x')).ends_with("File too large") &&
           get_write_error(path, std::string(200'000, 'x')).ends_with("File too large");
  }));
  CHECK(support::read_file(path) == "old");
  CHECK(list_entries(directory).size() == 1);
  CHECK_THROWS_INVALID_INPUT(write_text(directory / "missing/file", ""), "file: No such file");
  CHECK_THROWS_INVALID_INPUT(write_text(directory.path(), ""), "Is a directory");
}

TEST_CASE("the stream of write_file supports writes of any size, and seeking") {
  const support::TemporaryDirectory directory;
  std::string expected;
  write_file(directory / "file", [&](std::ostream& stream) {
    for (const std::size_t size : {1, 65'535, 1, 40'000, 40'000, 65'536, 200'000, 3}) {
      const std::string chunk(size, static_cast<char>('a' + expected.size() % 23));
      stream << chunk << '\xff';
      expected += chunk + '\xff';
    }
    CHECK(stream.tellp() == std::ssize(expected));
    stream.seekp(2) << "header";
  });
  CHECK(support::read_file(directory / "file") == expected.replace(2, 6, "header"));
}

TEST_CASE("nested calls of write_file use distinct temporary files") {
  const support::TemporaryDirectory directory;
  const Matrix<double> expected = Matrix<double>::Identity(3, 4);
  write_file(directory / "outer", [&](std::ostream& stream) {
    stream << "before" << std::flush;
    save_npy(directory / "inner.npy", expected);
    stream << " after";
  });
  CHECK(support::read_file(directory / "outer") == "before after");
  CHECK(load_npy(directory / "inner.npy") == expected);
  CHECK(list_entries(directory).size() == 2);
}

TEST_CASE("a read-only target is an error, even for the superuser") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory.write_file("file", "old");
  fs::permissions(directory.path(), fs::perms::all);
  fs::permissions(path, fs::perms{0444});
  CHECK_THROWS_INVALID_INPUT(write_text(path, "new"), "read-only");

  // The file has a write permission, but not for its owner. The superuser drops its privileges.
  fs::permissions(path, fs::perms{0464});
  CHECK(evaluate_in_child_process([&] {
    if (::chdir(directory.path().c_str()) != 0) return false;
    if (::geteuid() == 0 &&
        (::chown("file", unprivileged_id, 0) != 0 || ::seteuid(unprivileged_id) != 0))
      return false;
    return get_write_error("sibling", "new").empty() &&
           get_write_error("file", "new").ends_with("Permission denied");
  }));
  CHECK(support::read_file(path) == "old");
}

TEST_CASE("the temporary file never has permissions that the target lacks") {
  const support::TemporaryDirectory directory;
  const mode_t previous_umask = ::umask(022);
  const fs::path path = directory / "file";
  write_text(path, "old");
  CHECK(get_mode(path) == 0644);
  for (const unsigned mode : {0600U, 0640U, 0200U, 0775U}) {
    CAPTURE(mode);
    fs::permissions(path, static_cast<fs::perms>(mode));
    write_file(path, [&](std::ostream& /*stream*/) {
      CHECK(list_entries(directory).size() == 2);
      for (const fs::path& entry : list_entries(directory)) CHECK((get_mode(entry) & ~mode) == 0);
    });
    CHECK(get_mode(path) == mode);
  }
  ::umask(previous_umask);
}

TEST_CASE("a replaced file keeps its owner and group" * doctest::skip(::geteuid() != 0)) {
  const support::TemporaryDirectory directory;
  const fs::path path = directory.write_file("file", "old");
  REQUIRE(::chown(path.c_str(), unprivileged_id, unprivileged_id) == 0);
  write_text(path, "new");
  struct stat status{};
  REQUIRE(::stat(path.c_str(), &status) == 0);
  CHECK((status.st_uid == unprivileged_id && status.st_gid == unprivileged_id));
}

TEST_CASE("symbolic links are followed, whether or not they are dangling") {
  const support::TemporaryDirectory directory;
  fs::create_directory(directory / "data");
  fs::create_symlink("data/second_link", directory / "first_link");
  fs::create_symlink("target", directory / "data/second_link");
  for (const std::string text : {"created", "replaced"}) {
    write_text(directory / "first_link", text);
    CHECK(support::read_file(directory / "data/target") == text);
    CHECK(fs::is_symlink(directory / "first_link"));
    CHECK(fs::is_symlink(directory / "data/second_link"));
  }
  fs::create_symlink("cycle", directory / "cycle");
  CHECK_THROWS_INVALID_INPUT(write_text(directory / "cycle", ""), "symbolic links");
}

TEST_CASE("a redirected /dev/stdout is written at its current offset") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory / "log";
  CHECK(evaluate_in_child_process([&] {
    if (std::freopen(path.c_str(), "w", stdout) == nullptr) return false;
    std::fputs("first ", stdout);
    write_text("/dev/stdout", "second ");
    write_text("/dev/fd/1", "third ");
    std::fputs("fourth", stdout);
    return std::fflush(stdout) == 0;
  }));
  CHECK(support::read_file(path) == "first second third fourth");
  CHECK(list_entries(directory).size() == 1);
}

TEST_CASE("a named pipe is written directly") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory / "pipe";
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  const detail::FileDescriptor reader(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  write_text(path, "data");
  std::string actual(4, '\0');
  CHECK(::read(reader.get(), actual.data(), actual.size()) == 4);
  CHECK(actual == "data");
  CHECK(fs::is_fifo(path));
}
