// Type erasure that compiles faster than std::function and std::make_shared: each callable costs
// one or two small functions, and all shared values have one type of control block.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace nisica::detail {

[[gnu::noinline]] inline std::shared_ptr<void> take_ownership(void* object,
                                                              void (*destroy)(void*)) {
  return {object, destroy};
}

/// As std::make_shared.
template <class T, class... Arguments>
std::shared_ptr<T> make_shared_object(Arguments&&... arguments) {
  T* const object = new T(std::forward<Arguments>(arguments)...);
  return {take_ownership(object, [](void* erased) { delete static_cast<T*>(erased); }), object};
}

template <class Signature>
class FunctionRef;

/// Refers to a function object, which must outlive it.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
public:
  template <class Function>
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* erased, Parameters... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(function_, std::forward<Parameters>(arguments)...);
  }

private:
  const void* function_;
  Result (*call_)(const void*, Parameters...);
};

template <class Signature>
class SharedFunction;

/// Owns a function object, which may be mutable or move-only. Copies call the same object.
template <class Result, class... Parameters>
class SharedFunction<Result(Parameters...)> {
public:
  SharedFunction() = default;

  template <class Function>
    requires(!std::same_as<Function, SharedFunction>)
  SharedFunction(Function function)
      : function_(take_ownership(new Function(std::move(function)),
                                 [](void* erased) { delete static_cast<Function*>(erased); })),
        call_([](void* erased, Parameters... arguments) -> Result {
          return (*static_cast<Function*>(erased))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(function_.get(), std::forward<Parameters>(arguments)...);
  }

private:
  std::shared_ptr<void> function_;
  Result (*call_)(void*, Parameters...) = nullptr;
};

} // namespace nisica::detail
