// Selects the SIMD target at run time, and calls kernels on it.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/function.hpp>
#include <nisica/simd/binary_interface.hpp>
#include <nisica/simd/target.hpp>

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace nisica {
namespace detail {

constexpr std::string_view get_name(InstructionSet instruction_set) {
  constexpr std::array names{"generic", "NEON", "SSE2", "AVX", "AVX2", "AVX-512"};
  return names[static_cast<std::size_t>(instruction_set)];
}

/// Calls `visit` with each compiled target that this processor supports, narrowest first.
NISICA_COLD inline void visit_instruction_sets(FunctionRef<void(InstructionSet)> visit) {
  visit(NativeTarget::instruction_set);
#ifdef NISICA_HAS_DISPATCH
  if (Avx2Target::is_supported()) visit(InstructionSet::avx2);
  if (Avx512Target::is_supported()) visit(InstructionSet::avx512);
#endif
}

/// Returns the supported target called `name`. Otherwise throws InvalidInput about
/// `parameter_name`.
NISICA_COLD inline InstructionSet find_instruction_set(const char* parameter_name,
                                                       std::string_view name) {
  std::string supported_names;
  InstructionSet match = NativeTarget::instruction_set;
  visit_instruction_sets([&](InstructionSet candidate) {
    if (get_name(candidate) == name) match = candidate;
    supported_names.append(supported_names.empty() ? "" : ", ").append(get_name(candidate));
  });
  check_argument(get_name(match) == name, parameter_name, " = \"", name,
                 "\" must be an instruction set that this build and this processor support: ",
                 supported_names.c_str());
  return match;
}

/// Returns the target that NISICA_INSTRUCTION_SET names, or else the widest supported one.
NISICA_COLD inline InstructionSet get_default_instruction_set() {
  const char* const name = std::getenv("NISICA_INSTRUCTION_SET");
  if (name != nullptr && *name != '\0')
    return find_instruction_set("the environment variable NISICA_INSTRUCTION_SET", name);
  InstructionSet widest{};
  visit_instruction_sets([&](InstructionSet candidate) { widest = candidate; });
  return widest;
}

/// The process-wide selection.
[[gnu::noinline]] inline std::atomic<InstructionSet>& get_active_instruction_set() {
  static std::atomic<InstructionSet> active = get_default_instruction_set();
  return active;
}

/// Returns `kernel(target)`, compiled for the target of `instruction_set`, which must be supported.
///
/// `kernel` is a generic lambda. Whatever it calls with batches must be NISICA_INLINE, and its
/// result must not depend on the target's type. If its constraints exclude a target, it runs on the
/// native one. Each call costs a few nanoseconds, and `kernel` is compiled up to three times, so
/// dispatch a loop over a tile or a row: neither one batch nor a whole algorithm.
template <class Kernel>
auto dispatch_simd([[maybe_unused]] InstructionSet instruction_set, const Kernel& kernel) {
#ifdef NISICA_HAS_DISPATCH
  if constexpr (std::invocable<Kernel, Avx2Target>) {
    if (instruction_set == InstructionSet::avx2) return Avx2Target::run(kernel, Avx2Target{});
    if (instruction_set == InstructionSet::avx512) return Avx512Target::run(kernel, Avx512Target{});
  }
#endif
  return NativeTarget::run(kernel, NativeTarget{});
}

/// The same on the active target.
template <class Kernel>
auto dispatch_simd(const Kernel& kernel) {
  return dispatch_simd(get_active_instruction_set(), kernel);
}

/// Returns the number of T in a batch of `instruction_set`.
template <RealScalar T>
Index get_batch_size(InstructionSet instruction_set) {
  return dispatch_simd(instruction_set,
                       [](auto target) { return target.register_bytes / Index{sizeof(T)}; });
}

} // namespace detail

/// Returns the names of the instruction sets that set_instruction_set accepts, narrowest first. An
/// x86-64 build without -march has "SSE2", "AVX2" and "AVX-512", as far as the processor supports
/// them. A build for AVX2 with FMA or wider, or for another architecture, has only its own.
inline std::vector<std::string_view> get_supported_instruction_sets() {
  std::vector<std::string_view> names;
  detail::visit_instruction_sets(
      [&](auto supported) { names.push_back(detail::get_name(supported)); });
  return names;
}

/// Returns the name of the instruction set that the library runs on. It is initially the value of
/// the environment variable NISICA_INSTRUCTION_SET, or else the widest supported one. Throws
/// InvalidInput, as does every computation, if that variable names an unsupported one.
inline std::string_view get_instruction_set() {
  return detail::get_name(detail::get_active_instruction_set());
}

/// Selects the instruction set for all threads. Results of different sets differ by rounding.
/// Throws InvalidInput unless `name` is in get_supported_instruction_sets().
inline void set_instruction_set(std::string_view name) {
  detail::get_active_instruction_set() =
      detail::find_instruction_set("set_instruction_set: name", name);
}

} // namespace nisica
