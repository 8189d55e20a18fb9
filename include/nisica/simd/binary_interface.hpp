// Makes a source file fail to link with a nisica::compiled that was built with incompatible flags.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/simd/target.hpp>

#include <cstddef>
#include <vector>

namespace nisica::detail {

/// The compiler flags that change the layout or the allocation of the library's objects.
template <InstructionSet, int EigenAlignment, bool EigenUsesMalloc, std::size_t VectorBytes>
struct BinaryInterface {};

using ThisBinaryInterface =
    BinaryInterface<NativeTarget::instruction_set, EIGEN_DEFAULT_ALIGN_BYTES,
                    EIGEN_MALLOC_ALREADY_ALIGNED, sizeof(std::vector<int>)>;

#ifdef NISICA_COMPILED

/// nisica::compiled defines this for its own flags only. A file with other flags would corrupt the
/// heap, so it fails to link instead, and the linker's message shows this name.
bool nisica_compiled_needs_march_and_sanitizer_flags_in_cmake_cxx_flags(ThisBinaryInterface);

static const bool is_binary_interface_checked =
    nisica_compiled_needs_march_and_sanitizer_flags_in_cmake_cxx_flags({});

#endif

} // namespace nisica::detail
