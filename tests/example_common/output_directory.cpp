#include "snapshot.hpp"

#include <common/output_directory.hpp>

#include <doctest/doctest.h>

namespace {

namespace fs = std::filesystem;
using example::FileNames;
using example::OutputDirectory;

/// Stages and commits files that each contain `text`.
void commit_files(const fs::path& directory, const FileNames& names, const std::string& text) {
  OutputDirectory output({.directory = directory, .data_file_names = names});
  for (const std::string& name : names) std::ofstream(output.get_staging_path(name)) << text;
  output.commit();
}

} // namespace

TEST_CASE("commit deletes the previous run's files, and no others") {
  const support::TemporaryDirectory directory;
  commit_files(directory.path(), {"a.npy", "stale.npy", "edited.npy", "figures/f.svg"}, "old");
  directory.write_file("edited.npy", "OLD");
  directory.write_file("figures/f.png", "user");
  commit_files(directory.path(), {"a.npy"}, "new");
  Snapshot actual = take_snapshot(directory.path());
  CHECK(actual.erase(example::manifest_file_name) == 1);
  CHECK(actual == Snapshot{{"a.npy", "new"},
                           {"edited.npy", "OLD"},
                           {"figures", "not a regular file"},
                           {"figures/f.png", "user"}});
}

TEST_CASE("a file that must not be replaced is an error at construction") {
  const support::TemporaryDirectory directory;
  commit_files(directory.path(), {"a.npy", "figures/f.gp"}, "old");
  example::OutputOptions options{.directory = directory.path(), .data_file_names = {"a.npy"}};
  const char* expected_message = "was not written by this program";
  SUBCASE("foreign file") { directory.write_file("index.html", "user"); }
  SUBCASE("dangling symbolic link") { create_symlink("missing", directory / "results.json"); }
  SUBCASE("modified script") {
    directory.write_file("figures/f.gp", "user");
    expected_message = "was modified";
  }
  SUBCASE("read-only file") {
    permissions(directory / "a.npy", fs::perms::owner_read);
    expected_message = "is read-only";
  }
  SUBCASE("input file") {
    options.input_paths = {directory / "figures/../a.npy"};
    expected_message = "is an input";
  }
  const Snapshot expected = take_snapshot(directory.path());
  CHECK_THROWS_WITH(OutputDirectory{options}, doctest::Contains(expected_message));
  CHECK(take_snapshot(directory.path()) == expected);
}

TEST_CASE("commit does not replace a file that appeared during the run") {
  const support::TemporaryDirectory directory;
  {
    OutputDirectory output({.directory = directory.path(), .has_figures = false});
    std::ofstream(output.get_staging_path("index.html")) << "new";
    directory.write_file("index.html", "user");
    CHECK_THROWS_WITH(output.commit(), doctest::Contains("index.html"));
  }
  CHECK(take_snapshot(directory.path()) == Snapshot{{"index.html", "user"}});
}

TEST_CASE("a failed rename restores the previous output") {
  const support::TemporaryDirectory directory;
  commit_files(directory.path(), {"a.npy", "index.html"}, "old");
  remove(directory / "figures");
  const Snapshot expected = take_snapshot(directory.path());
  {
    // Without has_figures there is no figure directory, so the second file's rename fails.
    OutputDirectory output({.directory = directory.path(), .has_figures = false});
    for (const char* name : {"a.npy", "figures/f.svg"})
      std::ofstream(output.get_staging_path(name)) << "new";
    CHECK_THROWS_AS(output.commit(), fs::filesystem_error);
  }
  CHECK(take_snapshot(directory.path()) == expected);
}

TEST_CASE("a second run cannot use a locked directory, and an uncommitted run leaves nothing") {
  const support::TemporaryDirectory directory;
  {
    const example::OutputOptions options{.directory = directory / "a/b"};
    const OutputDirectory output(options);
    std::ofstream(output.get_staging_path("a.npy")) << "new";
    CHECK_THROWS_WITH(OutputDirectory{options}, doctest::Contains("in use by another run"));
    CHECK(exists(output.get_staging_path("a.npy")));
  }
  CHECK(is_empty(directory.path()));
}

TEST_CASE("output without a valid manifest is kept, and the error names the cause and the remedy") {
  const support::TemporaryDirectory directory;
  commit_files(directory.path(), {"index.html", "results.json", "a.npy", "figures/f.gp"}, "old");
  SUBCASE("missing manifest") { remove(directory / example::manifest_file_name); }
  SUBCASE("truncated manifest") { directory.write_file(example::manifest_file_name, "{"); }
  const Snapshot expected = take_snapshot(directory.path());
  const std::string expected_message =
      "--out: this run would replace '" + (directory / "index.html").string() +
      "', which is in a directory without a valid nisica-manifest.json; move or delete the "
      "existing output, or choose another directory";
  const example::OutputOptions options{.directory = directory.path()};
  CHECK_THROWS_WITH(OutputDirectory{options}, expected_message.c_str());
  CHECK(take_snapshot(directory.path()) == expected);
}
