// Runs a test on every SIMD target that the processor supports.
#pragma once

#include <nisica/simd/dispatch.hpp>

#include <doctest/doctest.h>

#include <string>

namespace support {

/// Calls `test()` once with each instruction set active.
template <class Test>
void for_each_instruction_set(const Test& test) {
  const std::string_view initial_name = nisica::get_instruction_set();
  for (const std::string_view name : nisica::get_supported_instruction_sets()) {
    const std::string instruction_set(name);
    CAPTURE(instruction_set);
    nisica::set_instruction_set(name);
    test();
  }
  nisica::set_instruction_set(initial_name);
}

} // namespace support
