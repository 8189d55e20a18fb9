// A libFuzzer harness. docs/files.md gives the commands.
#include "readers.hpp"

#include <support/files.hpp>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const support::TemporaryDirectory temporary_directory;
  support::count_accepting_readers(
      temporary_directory.write_file("input", std::string(bytes, size)));
  return 0;
}
