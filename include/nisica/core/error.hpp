// The library's exception type, and the argument checks that all modules share. A message reads
// `function: parameter = value must <constraint>; <remedy>`.
#pragma once

#include <nisica/core/matrix.hpp>

#include <cmath>
#include <concepts>
#include <initializer_list>
#include <sstream>
#include <stdexcept>

namespace nisica {

/// Thrown for input that has no valid result. The message names the cause.
class InvalidInput : public std::invalid_argument {
public:
  using std::invalid_argument::invalid_argument;
};

namespace detail {

/// Refers to a value that can be written to a stream.
struct MessageFragment {
  const void* value;
  void (*write)(std::ostream&, const void*);
};

template <class T>
void write_fragment(std::ostream& out, const void* value) {
  out << *static_cast<const T*>(value);
}

[[noreturn]] NISICA_COLD inline void
throw_message(std::initializer_list<MessageFragment> fragments) {
  std::ostringstream message;
  for (const MessageFragment& fragment : fragments) fragment.write(message, fragment.value);
  throw InvalidInput(message.str());
}

// Fragments are taken by value, so that string literals of any length share one instantiation.
// NOLINTBEGIN(performance-unnecessary-value-param)

/// Throws InvalidInput with the concatenated fragments as its message.
template <class... Fragments>
[[noreturn]] NISICA_COLD void throw_invalid_input(Fragments... fragments) {
  throw_message({{static_cast<const void*>(&fragments), &write_fragment<Fragments>}...});
}

template <class... Fragments>
void check_argument(bool condition, Fragments... fragments) {
  if (!condition) throw_invalid_input(fragments...);
}

/// Returns `function()`. If it throws InvalidInput, prefixes the message with the fragments.
template <std::invocable Function, class... Fragments>
decltype(auto) call_with_error_context(const Function& function, Fragments... fragments) {
  try {
    return function();
  } catch (const InvalidInput& error) {
    throw_invalid_input(fragments..., ": ", error.what());
  }
}

// NOLINTEND(performance-unnecessary-value-param)

/// The compile error for std::log and the like on a batch. One instantiation serves all batch
/// types, so the message appears once.
template <class T>
T reject_standard_function() {
  static_assert(sizeof(T) == 0, "a Number may be a SIMD batch, which the functions in std:: do not "
                                "accept; call nisica::log, nisica::exp, nisica::abs, nisica::sqrt, "
                                "nisica::pow or nisica::tanh, or nisica::lane_by_lane for another");
  return 0;
}

template <DataScalar S>
bool is_finite(S value) {
  return std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
}

/// Throws InvalidInput at the first NaN or infinity of `block`, whose column 0 is sample
/// `first_sample`. This is a scalar loop: call it once a sum has shown that there is one.
template <MatrixExpression X>
void check_finite(const char* function_name, const X& block, Index first_sample = 0) {
  for (Index sample = 0; sample < block.cols(); ++sample) {
    for (Index channel = 0; channel < block.rows(); ++channel) {
      if (is_finite(block(channel, sample))) continue;
      throw_invalid_input(function_name, ": the value ", block(channel, sample), " at channel ",
                          channel, ", sample ", first_sample + sample,
                          " (zero-based) must be finite");
    }
  }
}

inline void check_not_empty(const char* function_name, Index rows, Index cols) {
  check_argument(rows > 0 && cols > 0, function_name, ": x is ", rows, " x ", cols,
                 ", and must not be empty");
}

inline void check_row_count(const char* function_name, Index expected, Index rows, Index cols) {
  check_argument(rows == expected, function_name, ": x is ", rows, " x ", cols, ", and must have ",
                 expected, " rows",
                 cols == expected ? "; transpose it, so that each column is one sample" : "");
}

} // namespace detail
} // namespace nisica
