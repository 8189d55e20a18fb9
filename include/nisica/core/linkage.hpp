// Decides what a source file compiles itself, and what it takes from nisica::compiled.
//
// That target defines NISICA_COMPILED. Without it, a header that only declares ends by including
// its definitions, which are in an impl/ directory. With it, they are compiled once, in
// cmake/compiled/.
#pragma once

/// For a function that is not a template, and is defined in impl/.
#ifdef NISICA_COMPILED
#define NISICA_FUNCTION
#else
#define NISICA_FUNCTION inline
#endif

/// Makes a function a template, so that a program which does not call it does not instantiate the
/// kernels that it calls. Its callers need the same. The other two replace NISICA_FUNCTION.
#define NISICA_LAZY template <class = void>
#ifdef NISICA_COMPILED
#define NISICA_LAZY_DECLARATION
#define NISICA_LAZY_DEFINITION
#else
#define NISICA_LAZY_DECLARATION NISICA_LAZY
#define NISICA_LAZY_DEFINITION template <class>
#endif

/// For a function that runs a few times per call of the library. It is optimized for size, which
/// takes less time. So is the code around a call of it, so it must not be called beside a loop over
/// samples, or directly by a user's code.
#define NISICA_COLD [[gnu::cold, gnu::noinline]]

// NOLINTBEGIN(bugprone-macro-parentheses)

/// NISICA_PRECOMPILE_REAL(f<double>) follows the definition of a function template that is not
/// overloaded. It instantiates that specialization in nisica::compiled, and nowhere else.
#ifndef NISICA_COMPILED
#define NISICA_PRECOMPILE_REAL(...) static_assert(true)
#elif defined(NISICA_INSTANTIATE_REAL)
#define NISICA_PRECOMPILE_REAL(...) template decltype(__VA_ARGS__) __VA_ARGS__
#else
#define NISICA_PRECOMPILE_REAL(...) extern template decltype(__VA_ARGS__) __VA_ARGS__
#endif

/// The same in the source file for complex data.
#ifndef NISICA_COMPILED
#define NISICA_PRECOMPILE_COMPLEX(...) static_assert(true)
#elif defined(NISICA_INSTANTIATE_COMPLEX)
#define NISICA_PRECOMPILE_COMPLEX(...) template decltype(__VA_ARGS__) __VA_ARGS__
#else
#define NISICA_PRECOMPILE_COMPLEX(...) extern template decltype(__VA_ARGS__) __VA_ARGS__
#endif

/// The same in the source file for everything outside ICA.
#ifndef NISICA_COMPILED
#define NISICA_PRECOMPILE_COMMON(...) static_assert(true)
#elif defined(NISICA_INSTANTIATE_COMMON)
#define NISICA_PRECOMPILE_COMMON(...) template decltype(__VA_ARGS__) __VA_ARGS__
#else
#define NISICA_PRECOMPILE_COMMON(...) extern template decltype(__VA_ARGS__) __VA_ARGS__
#endif

/// The real and the complex specialization of a template over a ParameterScalar.
#define NISICA_PRECOMPILE(function)                                                                \
  NISICA_PRECOMPILE_REAL(function<double>);                                                        \
  NISICA_PRECOMPILE_COMPLEX(function<::nisica::Complex>)

/// The same for a template with a second parameter.
#define NISICA_PRECOMPILE_WITH(function, ...)                                                      \
  NISICA_PRECOMPILE_REAL(function<double, __VA_ARGS__>);                                           \
  NISICA_PRECOMPILE_COMPLEX(function<::nisica::Complex, __VA_ARGS__>)

/// The same for a template over a DataScalar.
#define NISICA_PRECOMPILE_FOR_DATA(function)                                                       \
  NISICA_PRECOMPILE(function);                                                                     \
  NISICA_PRECOMPILE_REAL(function<float>);                                                         \
  NISICA_PRECOMPILE_COMPLEX(function<::std::complex<float>>)

// NOLINTEND(bugprone-macro-parentheses)
