# One short program for each way to use or extend the library. Each is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)

function(nisica_add_example target source)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE nisica::compiled)
  target_compile_options(${target} PRIVATE -O0) # optimization takes far longer than the run
endfunction()

if(NOT NISICA_UNITY_BUILD)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    nisica_add_example(${name} ${source})
    add_test(NAME example_${name} COMMAND ${name})
  endforeach()
  return()
endif()

# One translation unit, so that the examples share their template instantiations. Its main() runs
# the example that argv[1] names.
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  string(APPEND includes "#define main run_${name}\n#include \"${source}\"\n#undef main\n")
  string(APPEND dispatch "  if (name == \"${name}\") return run_${name}();\n")
  add_test(NAME example_${name} COMMAND all_examples ${name})
endforeach()
file(CONFIGURE OUTPUT all_examples.cpp CONTENT [[
${includes}
#include <string_view>

int main(int argc, char** argv) {
  const std::string_view name = argc == 2 ? argv[1] : "";
${dispatch}  return 2;
}
]])
nisica_add_example(all_examples ${CMAKE_CURRENT_BINARY_DIR}/all_examples.cpp)
