// The type of the optional thread count parameter of transforms and densities.
#pragma once

namespace nisica {

/// A number of threads; 0 means one per core. It converts from int but not to it, so the library
/// never passes it to an unrelated parameter such as the gain in `forward(x, double gain = 2)`.
class ThreadCount {
public:
  constexpr ThreadCount(int value = 0) : value_(value) {}

  constexpr int value() const { return value_; }

private:
  int value_;
};

} // namespace nisica
