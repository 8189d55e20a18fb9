// The SIMD targets that kernels are compiled for. A target is a tag type with its register size, an
// entry point `run`, and the few operations that vector extensions cannot express for it. This is
// the only header with intrinsics or target attributes. It avoids <immintrin.h>, which takes half
// as long to parse as Eigen does.
#pragma once

#include <nisica/core/scalar.hpp>

#include <cmath>
#include <cstdint>

#ifdef __aarch64__
#include <arm_neon.h>
#endif

/// For the operations of a batch, which call no formula or lambda.
#define NISICA_PRIMITIVE [[gnu::always_inline]] inline

/// For a lambda between a target's entry point and those operations, which runs on the target only
/// if it is inlined. Clang's `flatten` is not transitive, so each level needs it. GCC's is, but it
/// stops at an `always_inline` function that calls an ordinary one.
#ifdef __clang__
#define NISICA_INLINE_CALLS __attribute__((always_inline, flatten))
#else
#define NISICA_INLINE_CALLS
#endif

/// The same for a function.
#define NISICA_INLINE NISICA_INLINE_CALLS inline

/// Prevents inlining and cloning; GCC does not flatten a clone. Without `hot`, it would optimize a
/// kernel for size once it has found that only cold functions call it.
#ifdef __clang__
#define NISICA_ENTRY_POINT [[gnu::noinline, gnu::flatten]]
#else
#define NISICA_ENTRY_POINT [[gnu::noinline, gnu::noclone, gnu::flatten, gnu::hot]]
#endif

/// Defined if this file is compiled for less than AVX2 with FMA, so that kernels are also compiled
/// for the wider targets. GCC on Windows cannot align the stack for their registers (GCC bug
/// 54412).
#if defined(__x86_64__) && defined(__SSE2__) && !defined(__AVX512F__) &&                           \
    !(defined(__AVX2__) && defined(__FMA__)) &&                                                    \
    (defined(__clang__) || !(defined(_WIN32) || defined(__CYGWIN__)))
#define NISICA_HAS_DISPATCH
#endif

// The operations take and return vectors by reference, because the calling convention for a vector
// value depends on the target.
// NOLINTBEGIN(bugprone-macro-parentheses)

/// GCC chooses the code for these before it inlines, so it needs a copy with each target's
/// attribute.
#define NISICA_DEFINE_LANE_OPERATIONS(attributes)                                                  \
  template <class V, class T>                                                                      \
  attributes static void broadcast(V& result, T value) {                                           \
    result = value - V{};                                                                          \
  }                                                                                                \
  template <class M, class V>                                                                      \
  attributes static void compare_less(M& result, const V& a, const V& b) {                         \
    result = reinterpret_cast<M>(a < b);                                                           \
  }                                                                                                \
  template <class M, class V>                                                                      \
  attributes static void compare_less_equal(M& result, const V& a, const V& b) {                   \
    result = reinterpret_cast<M>(a <= b);                                                          \
  }                                                                                                \
  template <class M, class V>                                                                      \
  attributes static void compare_equal(M& result, const V& a, const V& b) {                        \
    result = reinterpret_cast<M>(a == b);                                                          \
  }                                                                                                \
  template <class M, class V>                                                                      \
  attributes static void select(V& result, const M& mask, const V& a, const V& b) {                \
    result = mask ? a : b;                                                                         \
  }

/// `prefix` is "v" for the instructions of AVX, and empty for those of SSE2.
#define NISICA_DEFINE_X86_SQRT(attributes, prefix)                                                 \
  template <class V>                                                                               \
  attributes static void compute_sqrt(V& result, const V& x) {                                     \
    V root;                                                                                        \
    if constexpr (sizeof(x[0]) == sizeof(float)) {                                                 \
      asm(prefix "sqrtps {%1, %0|%0, %1}" : "=v"(root) : "v"(x));                                  \
    } else {                                                                                       \
      asm(prefix "sqrtpd {%1, %0|%0, %1}" : "=v"(root) : "v"(x));                                  \
    }                                                                                              \
    result = root;                                                                                 \
  }

/// GEMM's inner loop occupies every register of AVX2. Given intrinsics, GCC reloads an operand for
/// each product, and Clang spills an accumulator; they lose a quarter and a half of the throughput.
/// `volatile` stops Clang from hoisting the next broadcast, which would need one more register.
#define NISICA_DEFINE_X86_ADD_PRODUCT(attributes)                                                  \
  template <class V>                                                                               \
  attributes static void add_product(V& sum, const V& a, const V& b) {                             \
    V result = sum;                                                                                \
    if constexpr (sizeof(a[0]) == sizeof(float)) {                                                 \
      asm volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(result) : "v"(a), "v"(b));         \
    } else {                                                                                       \
      asm volatile("vfmadd231pd {%2, %1, %0|%0, %1, %2}" : "+v"(result) : "v"(a), "v"(b));         \
    }                                                                                              \
    sum = result;                                                                                  \
  }

/// AVX2's operations on words of two 16-bit integers, which kernel/fixed_point.hpp describes.
#define NISICA_DEFINE_WORD_OPERATIONS(attributes)                                                  \
  template <class V>                                                                               \
  attributes static void broadcast_word(V& result, const float* word) {                            \
    V lanes;                                                                                       \
    asm volatile("vbroadcastss {%1, %0|%0, %1}" : "=x"(lanes) : "m"(*word));                       \
    result = lanes;                                                                                \
  }                                                                                                \
  template <class V>                                                                               \
  attributes static void add_word_products(V& sum, const V& a, const V& b) {                       \
    V result = sum;                                                                                \
    V products;                                                                                    \
    asm volatile("vpmaddwd {%3, %2, %1|%1, %2, %3}; vpaddd {%1, %0, %0|%0, %0, %1}"                \
                 : "+x"(result), "=&x"(products)                                                   \
                 : "x"(a), "x"(b));                                                                \
    sum = result;                                                                                  \
  }                                                                                                \
  /* Replaces 32-bit integers by the bits of the nearest floats. */                                \
  template <class V>                                                                               \
  attributes static void convert_integers(V& lanes) {                                              \
    V converted;                                                                                   \
    asm("vcvtdq2ps {%1, %0|%0, %1}" : "=x"(converted) : "x"(lanes));                               \
    lanes = converted;                                                                             \
  }

#ifdef __clang__
// Clang compiles the portable operations for the function that they are inlined into.
#define NISICA_DEFINE_X86_OPERATIONS(attributes)                                                   \
  NISICA_DEFINE_X86_ADD_PRODUCT(attributes)                                                        \
  NISICA_DEFINE_X86_SQRT(attributes, "v")
#else
// The last two arguments for AVX-512 select all lanes and the current rounding mode.
#define NISICA_DEFINE_X86_OPERATIONS(attributes)                                                   \
  NISICA_DEFINE_X86_ADD_PRODUCT(attributes)                                                        \
  NISICA_DEFINE_X86_SQRT(attributes, "v")                                                          \
  NISICA_DEFINE_LANE_OPERATIONS(attributes)                                                        \
  template <class V>                                                                               \
  attributes static void multiply_add(V& result, const V& a, const V& b, const V& c) {             \
    if constexpr (sizeof(V) == 32 && sizeof(a[0]) == sizeof(float)) {                              \
      result = __builtin_ia32_vfmaddps256(a, b, c);                                                \
    } else if constexpr (sizeof(V) == 32) {                                                        \
      result = __builtin_ia32_vfmaddpd256(a, b, c);                                                \
    } else if constexpr (sizeof(a[0]) == sizeof(float)) {                                          \
      result = __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);                                    \
    } else {                                                                                       \
      result = __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4);                                    \
    }                                                                                              \
  }
#endif

// NOLINTEND(bugprone-macro-parentheses)

namespace nisica::detail {

/// In ascending order of width within an architecture.
enum class InstructionSet : std::uint8_t { generic, neon, sse2, avx, avx2, avx512 };

/// A target that uses only vector extensions, and so runs on any processor at any width.
template <InstructionSet Set, int RegisterBytes>
struct PortableTarget {
  static constexpr InstructionSet instruction_set = Set;
  static constexpr int register_bytes = RegisterBytes;
  static constexpr int register_count =
      Set == InstructionSet::avx512 || Set == InstructionSet::neon ? 32 : 16;

  /// Returns `function(arguments...)`, inlined into a function that is compiled for this target.
  template <class Function, class... Arguments>
  NISICA_ENTRY_POINT static auto run(const Function& function, Arguments... arguments) {
    return function(arguments...);
  }

  NISICA_DEFINE_LANE_OPERATIONS(NISICA_PRIMITIVE)

  template <class V>
  NISICA_PRIMITIVE static void multiply_add(V& result, const V& a, const V& b, const V& c) {
#ifdef __clang__
#pragma clang fp contract(on)
#endif
    result = a * b + c;
  }

  template <class V>
  NISICA_PRIMITIVE static void compute_sqrt(V& result, const V& x) {
    result = x;
    for (unsigned lane = 0; lane < sizeof(V) / sizeof(x[0]); ++lane)
      result[lane] = std::sqrt(x[lane]);
  }
};

// NativeTarget is the target of the compiler's flags for this source file.
#ifdef __AVX512F__
struct NativeTarget : PortableTarget<InstructionSet::avx512, 64> {
  NISICA_DEFINE_X86_OPERATIONS(NISICA_PRIMITIVE)
};
#elif defined(__AVX2__) && defined(__FMA__)
struct NativeTarget : PortableTarget<InstructionSet::avx2, 32> {
  NISICA_DEFINE_X86_OPERATIONS(NISICA_PRIMITIVE)
  NISICA_DEFINE_WORD_OPERATIONS(NISICA_PRIMITIVE)
};
#elif defined(__AVX__)
struct NativeTarget : PortableTarget<InstructionSet::avx, 32> {
  NISICA_DEFINE_X86_SQRT(NISICA_PRIMITIVE, "v")
};
#elif defined(__SSE2__)
struct NativeTarget : PortableTarget<InstructionSet::sse2, 16> {
  NISICA_DEFINE_X86_SQRT(NISICA_PRIMITIVE, "") // NOLINT(bugprone-branch-clone): the asm differs
};
#elif defined(__aarch64__)
struct NativeTarget : PortableTarget<InstructionSet::neon, 16> {
  template <class V>
  NISICA_PRIMITIVE static void compute_sqrt(V& result, const V& x) {
    if constexpr (sizeof(x[0]) == sizeof(float)) {
      result = vsqrtq_f32(x);
    } else {
      result = vsqrtq_f64(x);
    }
  }

  template <class V>
  NISICA_PRIMITIVE static void multiply_add(V& result, const V& a, const V& b, const V& c) {
    if constexpr (sizeof(a[0]) == sizeof(float)) {
      result = vfmaq_f32(c, a, b);
    } else {
      result = vfmaq_f64(c, a, b);
    }
  }
};
#else
struct NativeTarget : PortableTarget<InstructionSet::generic, 16> {};
#endif

#ifdef NISICA_HAS_DISPATCH

#define NISICA_AVX2 [[gnu::target("avx2,fma")]]
// In these versions of Clang, 512-bit registers are a separate feature, which flags can disable.
#if defined(__clang__) && !defined(__apple_build_version__) && __clang_major__ >= 18 &&            \
    __clang_major__ < 22
#define NISICA_AVX512 [[gnu::target("avx2,fma,avx512f,avx512dq,avx512bw,avx512vl,evex512")]]
#else
#define NISICA_AVX512 [[gnu::target("avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]]
#endif

struct Avx2Target : PortableTarget<InstructionSet::avx2, 32> {
  static bool is_supported() {
    __builtin_cpu_init(); // required if a static initializer calls this
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }

  template <class Function, class... Arguments>
  NISICA_AVX2 NISICA_ENTRY_POINT static auto run(const Function& function, Arguments... arguments) {
    return function(arguments...);
  }

  NISICA_DEFINE_X86_OPERATIONS(NISICA_AVX2) // NOLINT(bugprone-branch-clone)
  NISICA_DEFINE_WORD_OPERATIONS(NISICA_AVX2)
};

#ifdef NISICA_EMULATE_AVX512
/// Tests the kernels at AVX-512's width on a processor without it.
struct Avx512Target : PortableTarget<InstructionSet::avx512, 64> {
  static bool is_supported() { return true; }
};
#else
struct Avx512Target : PortableTarget<InstructionSet::avx512, 64> {
  static bool is_supported() {
    return Avx2Target::is_supported() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
  }

  template <class Function, class... Arguments>
  NISICA_AVX512 NISICA_ENTRY_POINT static auto run(const Function& function,
                                                   Arguments... arguments) {
    return function(arguments...);
  }

  NISICA_DEFINE_X86_OPERATIONS(NISICA_AVX512) // NOLINT(bugprone-branch-clone)
};
#endif

#undef NISICA_AVX2
#undef NISICA_AVX512

#endif

template <class Target>
concept SimdTarget = Target::register_bytes > 0;

} // namespace nisica::detail

#undef NISICA_ENTRY_POINT
#undef NISICA_DEFINE_LANE_OPERATIONS
#undef NISICA_DEFINE_WORD_OPERATIONS
#undef NISICA_DEFINE_X86_ADD_PRODUCT
#undef NISICA_DEFINE_X86_OPERATIONS
#undef NISICA_DEFINE_X86_SQRT
