// Diagnoses a misdeclared optional member of a user's type, which would otherwise be ignored.
#pragma once

#include <type_traits>

namespace nisica::detail {

template <class Pointer>
concept FunctionPointer = std::is_member_function_pointer_v<Pointer> ||
                          std::is_function_v<std::remove_pointer_t<Pointer>>;

} // namespace nisica::detail

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are a type, a name and an argument list

/// True if the dependent type `Type` declares a function `member` that is callable with the
/// parenthesized `arguments` on a non-const object, or is a single non-template function of any
/// other signature. Data members,
/// accessors without parameters, and functions whose constraints are unsatisfied do not count.
#define NISICA_DECLARES_FUNCTION(Type, member, arguments)                                          \
  (requires(Type& object) { object.member arguments; } ||                                          \
   (!requires(const Type& object) { object.member(); } &&                                          \
    requires { requires ::nisica::detail::FunctionPointer<decltype(&Type::member)>; }))

// NOLINTEND(bugprone-macro-parentheses)
