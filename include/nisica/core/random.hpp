// Seeded random numbers that are the same on every platform, which <random>'s distributions and
// Eigen's Matrix::Random are not.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica {

/// A random stream: Blackman and Vigna's xoshiro256++, seeded through SplitMix64.
///
/// Draw in separate statements: compilers evaluate `f(r.normal(), r.normal())` in different orders.
class Random {
public:
  /// Streams with one `seed` and different `stream` indices are independent. With one stream per
  /// row, image or sample, results do not depend on the thread count.
  explicit Random(std::int64_t seed = 0, std::int64_t stream = 0) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    std::uint64_t counter = mix_bits(mix_bits(static_cast<std::uint64_t>(seed) + golden_ratio) +
                                     static_cast<std::uint64_t>(stream));
    for (std::uint64_t& word : state_) word = mix_bits(counter += golden_ratio);
  }

  /// Returns 64 random bits.
  std::uint64_t bits() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t result = std::rotl(a + d, 23) + a;
    const std::uint64_t shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return result;
  }

  /// Draws uniformly from the open interval (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  /// Draws uniformly from 0, ..., count − 1.
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }

  /// Draws −1 or 1 with equal probability.
  double sign() { return (bits() >> 63) == 0 ? 1.0 : -1.0; }

  /// Draws from N(0, 1), by the Box-Muller transform.
  double normal() {
    if (std::exchange(has_cached_normal_, false)) return cached_normal_;
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    cached_normal_ = radius * std::sin(angle);
    has_cached_normal_ = true;
    return radius * std::cos(angle);
  }

  /// Draws from Gamma(shape, 1), by the rejection method of Marsaglia and Tsang (2000). Throws
  /// InvalidInput unless `shape` is positive and finite.
  double gamma(double shape) {
    detail::check_argument(shape > 0 && std::isfinite(shape), "Random::gamma: shape = ", shape,
                           " must be positive and finite");
    const double small_shape_factor = shape < 1 ? std::pow(uniform(), 1 / shape) : 1.0;
    const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    while (true) {
      const double x = normal();
      const double root = 1 + x / std::sqrt(9 * d);
      const double v = root * root * root;
      if (v > 0 && std::log(uniform()) < x * x / 2 + d * (1 - v + std::log(v))) {
        return small_shape_factor * d * v;
      }
    }
  }

  /// Returns a rows x cols matrix of independent Gaussian entries with E|x|² = 1, circular if S is
  /// complex.
  template <ParameterScalar S = double>
  Matrix<S> gaussian(Index rows, Index cols) {
    Matrix<S> result(rows, cols);
    double* values = detail::as_reals(result.data());
    const double deviation = ComplexScalar<S> ? 1 / std::numbers::sqrt2 : 1.0;
    for (Index i = 0; i < detail::reals_per_scalar<S> * result.size(); ++i)
      values[i] = deviation * normal();
    return result;
  }

  /// Returns a uniformly distributed permutation of 0, ..., count − 1.
  std::vector<Index> permutation(Index count);

private:
  static constexpr std::uint64_t mix_bits(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::array<std::uint64_t, 4> state_{};
  double cached_normal_ = 0;
  bool has_cached_normal_ = false;
};

namespace detail {

/// The Fisher-Yates shuffle. Unlike std::shuffle, it gives the same order on every platform.
template <class Iterator>
void shuffle_range(Iterator first, Iterator last, Random& random) {
  for (Index i = (last - first) - 1; i > 0; --i)
    std::iter_swap(first + i, first + random.below(i + 1));
}

} // namespace detail

inline std::vector<Index> Random::permutation(Index count) {
  std::vector<Index> order(static_cast<std::size_t>(count));
  std::iota(order.begin(), order.end(), Index{0});
  detail::shuffle_range(order.begin(), order.end(), *this);
  return order;
}

} // namespace nisica
