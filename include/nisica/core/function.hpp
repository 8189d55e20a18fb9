// Type erasure that compiles faster than std::function and std::make_shared: each callable costs
// one or two small functions, and all shared values have one type of control block.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace nisica::detail {

/// Shares the ownership of an object of any type. Its reference counting is compiled once, where
/// that of a std::shared_ptr is inlined into each copy and destruction.
class SharedOwner {
public:
  SharedOwner() = default;
  [[gnu::noinline]] SharedOwner(void* object, void (*destroy)(void*)) : pointer_(object, destroy) {}
  [[gnu::noinline]] SharedOwner(const SharedOwner&) = default;
  SharedOwner(SharedOwner&&) noexcept = default;
  [[gnu::noinline]] SharedOwner& operator=(const SharedOwner&) = default;
  [[gnu::noinline]] SharedOwner& operator=(SharedOwner&&) noexcept = default;
  [[gnu::noinline]] ~SharedOwner() = default;

  void* get() const { return pointer_.get(); }

private:
  std::shared_ptr<void> pointer_;
};

/// As std::shared_ptr<T>. make_shared_object creates one.
template <class T>
struct SharedPointer {
  SharedOwner owner;

  T* get() const { return static_cast<T*>(owner.get()); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return get() != nullptr; }
};

template <class T, class... Arguments>
SharedPointer<T> make_shared_object(Arguments&&... arguments) {
  return {{new std::remove_const_t<T>(std::forward<Arguments>(arguments)...),
           [](void* erased) { delete static_cast<T*>(erased); }}};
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
      : function_(new Function(std::move(function)),
                  [](void* erased) { delete static_cast<Function*>(erased); }),
        call_([](void* erased, Parameters... arguments) -> Result {
          return (*static_cast<Function*>(erased))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(function_.get(), std::forward<Parameters>(arguments)...);
  }

private:
  SharedOwner function_;
  Result (*call_)(void*, Parameters...) = nullptr;
};

} // namespace nisica::detail
