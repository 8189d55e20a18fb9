// The output guarantees of separate, redundancy_study and complex_study, on their executables.
#include "snapshot.hpp"

#include <nisica/core.hpp>
#include <nisica/io/npy.hpp>

#include <support/checks.hpp>
#include <support/programs.hpp>

namespace {

using Arguments = std::vector<std::string>;
using support::ProgramRun;

/// A small input, a mock gnuplot, and an output directory that holds a user's file.
class ProgramFixture {
public:
  ProgramFixture() {
    nisica::save_npy(directory_ / "image.npy", nisica::Random(1).gaussian(100, 100).array().exp());
    nisica::save_npy(directory_ / "signals.npy", nisica::Random(1).gaussian(2, 500).array().cube());
    create_directory(get_output_directory());
    directory_.write_file("out/notes.txt", "user");
    set_gnuplot_command("echo figure");
  }

  std::filesystem::path get_output_directory() const { return directory_ / "out"; }

  /// Installs a mock gnuplot that runs the shell `command` when it is given a script.
  void set_gnuplot_command(const std::string& command) const {
    permissions(directory_.write_file("gnuplot",
                                      "#!/bin/sh\ncase \"$*\" in *.gp) " + command + ";; esac\n"),
                std::filesystem::perms::owner_all);
  }

  void remove_gnuplot() const { remove(directory_ / "gnuplot"); }

  /// Runs `program` on a small problem, with only the mock on its PATH.
  ProgramRun run_program(const std::string& program, Arguments arguments) const {
    if (program == "complex_study")
      arguments.insert(arguments.end(),
                       {"--patch", "4", "--samples", "1000", "--tolerance", "0.1"});
    if (program == "redundancy_study") {
      arguments.insert(arguments.end(),
                       {"--patch", "2", "--repeats", "1", "--train", "300", "--test", "300"});
    }
    arguments.insert(arguments.begin(),
                     {"PATH=" + directory_.path().string(), PROGRAM_DIRECTORY "/" + program,
                      directory_ / (program == "separate" ? "signals.npy" : "image.npy")});
    return {"env", arguments, get_output_directory()};
  }

private:
  support::TemporaryDirectory directory_;
};

const Arguments program_names = {"separate", "redundancy_study", "complex_study"};

} // namespace

TEST_CASE("a failed or interrupted run leaves the previous output unchanged") {
  for (const std::string& program : program_names) {
    CAPTURE(program);
    const ProgramFixture fixture;
    REQUIRE(fixture.run_program(program, {}).get_exit_status() == 0);
    const Snapshot expected = take_snapshot(fixture.get_output_directory());
    // By the first figure, a run has computed its results and written some files.
    for (const auto& [command, expected_status] :
         {std::pair{"exit 1", 1}, {"kill -INT $PPID", -SIGINT}, {"kill -TERM $PPID", -SIGTERM}}) {
      fixture.set_gnuplot_command(command);
      CHECK(fixture.run_program(program, {"--seed", "1"}).get_exit_status() == expected_status);
      CHECK(take_snapshot(fixture.get_output_directory()) == expected);
    }
  }
}

TEST_CASE("a run leaves no file of an earlier run, even of a killed one") {
  for (const std::string& program : program_names) {
    CAPTURE(program);
    const bool is_study = program != "separate";
    const Arguments more_files = is_study ? Arguments{} : Arguments{"--remove", "0"};
    const Arguments fewer_files = is_study ? Arguments{"--tables-only"} : Arguments{};
    const ProgramFixture fresh_fixture;
    REQUIRE(fresh_fixture.run_program(program, fewer_files).get_exit_status() == 0);
    const auto expected = list_paths(fresh_fixture.get_output_directory());
    CHECK(expected.contains("notes.txt"));

    const ProgramFixture fixture;
    REQUIRE(fixture.run_program(program, more_files).get_exit_status() == 0);
    CHECK(list_paths(fixture.get_output_directory()).size() > expected.size());
    fixture.set_gnuplot_command("kill -KILL $PPID");
    CHECK(fixture.run_program(program, more_files).get_exit_status() == -SIGKILL);
    fixture.set_gnuplot_command("echo figure");
    REQUIRE(fixture.run_program(program, fewer_files).get_exit_status() == 0);
    CHECK(list_paths(fixture.get_output_directory()) == expected);
  }
}

TEST_CASE("an invalid option or a missing gnuplot is reported before any computation") {
  const ProgramFixture fixture;
  const auto check_early_error = [&](const std::string& program, const Arguments& arguments,
                                     const std::string& expected_message) {
    const ProgramRun run = fixture.run_program(program, arguments);
    INFO(program, ": ", run.read_log());
    CHECK(run.has_error(expected_message));
    CHECK(run.read_log().find(" s] ") == std::string::npos); // no progress line
    CHECK(take_snapshot(fixture.get_output_directory()) == Snapshot{{"notes.txt", "user"}});
  };
  check_early_error("separate", {"--remove", "2"}, "component 2 must be between 0 and 1");
  check_early_error("separate", {"--remove", "-1"}, "component -1");
  check_early_error("separate", {"--rate", "nan"}, "--rate");
  check_early_error("redundancy_study", {"--pedestal", "nan"}, "--pedestal");
  fixture.remove_gnuplot();
  for (const std::string& program : program_names)
    check_early_error(program, {}, "gnuplot must be installed");
  CHECK(fixture.run_program("complex_study", {"--tables-only"}).get_exit_status() == 0);
}

TEST_CASE("an input file in the output directory is kept, even if an earlier run wrote it") {
  const ProgramFixture fixture;
  const std::filesystem::path directory = fixture.get_output_directory();
  REQUIRE(fixture.run_program("separate", {"--remove", "0"}).get_exit_status() == 0);
  const std::string expected = support::read_file(directory / "cleaned.npy");
  const std::string program = PROGRAM_DIRECTORY "/separate";
  CHECK(ProgramRun(program, {directory / "sources.npy"}, directory).has_error("is an input"));
  CHECK(ProgramRun(program, {directory / "cleaned.npy"}, directory).get_exit_status() == 0);
  CHECK(fixture.run_program("separate", {}).get_exit_status() == 0);
  CHECK(support::read_file(directory / "cleaned.npy") == expected);
}
