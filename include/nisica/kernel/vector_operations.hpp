// Operations on arrays, at the width of the compiler's flags.
#pragma once

#include <nisica/simd/batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>

namespace nisica::detail {

/// y += factor · x, where x has the length of y.
[[gnu::noinline]] inline void add_multiple(std::span<double> y, double factor, const double* x) {
  using B = Batch<double>;
  std::size_t i = 0;
  for (; i + B::size <= y.size(); i += B::size)
    B::load(x + i).multiply_add(factor, B::load(&y[i])).store(&y[i]);
  for (; i < y.size(); ++i) y[i] += factor * x[i];
}

[[gnu::noinline]] inline void scale_values(std::span<double> x, double factor) {
  using B = Batch<double>;
  std::size_t i = 0;
  for (; i + B::size <= x.size(); i += B::size) (factor * B::load(&x[i])).store(&x[i]);
  for (; i < x.size(); ++i) x[i] *= factor;
}

/// Σ xᵢ yᵢ, where y has the length of x.
[[gnu::noinline]] inline double compute_dot_product(std::span<const double> x, const double* y) {
  using B = Batch<double>;
  constexpr std::size_t step = B::size;
  B even = 0;
  B odd = 0;
  std::size_t i = 0;
  for (; i + 2 * step <= x.size(); i += 2 * step) {
    even = B::load(&x[i]).multiply_add(B::load(y + i), even);
    odd = B::load(&x[i + step]).multiply_add(B::load(y + i + step), odd);
  }
  double sum = (even + odd).sum();
  for (; i < x.size(); ++i) sum += x[i] * y[i];
  return sum;
}

/// Replaces (x, y) by (cosine x + sine y, cosine y − conj(sine) x).
[[gnu::noinline]] inline void rotate_vectors(std::span<double> x, double* y, double cosine,
                                             double sine) {
  using B = Batch<double>;
  std::size_t i = 0;
  for (; i + B::size <= x.size(); i += B::size) {
    const B old = B::load(&x[i]);
    (cosine * old + sine * B::load(y + i)).store(&x[i]);
    (cosine * B::load(y + i) - sine * old).store(y + i);
  }
  for (; i < x.size(); ++i)
    y[i] = cosine * y[i] - sine * std::exchange(x[i], cosine * x[i] + sine * y[i]);
}

/// The same for complex values. The product is Σ xᵢ conj(yᵢ).
inline void add_multiple(std::span<Complex> y, Complex factor, const Complex* x) {
  for (Complex& value : y) value += multiply_finite(factor, *x++);
}

inline Complex compute_dot_product(std::span<const Complex> x, const Complex* y) {
  Complex sum = 0;
  for (const Complex value : x) sum += multiply_finite(value, std::conj(*y++));
  return sum;
}

inline void rotate_vectors(std::span<Complex> x, Complex* y, double cosine, Complex sine) {
  for (Complex& value : x) {
    const Complex old = std::exchange(value, cosine * value + multiply_finite(sine, *y));
    *y = cosine * *y - multiply_finite(std::conj(sine), old);
    ++y;
  }
}

/// max |xᵢ| and Σ |xᵢ|. If a value is NaN, so is the sum.
struct Magnitudes {
  double maximum = 0;
  double sum = 0;
};

[[gnu::noinline]] inline Magnitudes measure_magnitudes(std::span<const double> x) {
  using B = Batch<double>;
  B maxima = 0;
  B sums = 0;
  std::size_t i = 0;
  for (; i + B::size <= x.size(); i += B::size) {
    maxima = at_least(maxima, abs(B::load(&x[i])));
    sums += abs(B::load(&x[i]));
  }
  Magnitudes result{0, sums.sum()};
  for (int lane = 0; lane < B::size; ++lane)
    result.maximum = std::max(result.maximum, maxima[lane]);
  for (; i < x.size(); ++i)
    result = {std::max(result.maximum, std::abs(x[i])), result.sum + std::abs(x[i])};
  return result;
}

/// Σ (factor · xᵢ)². With a factor of 1 / max |xᵢ|, it neither overflows nor underflows.
[[gnu::noinline]] inline double sum_scaled_squares(std::span<const double> x, double factor) {
  using B = Batch<double>;
  B sums = 0;
  std::size_t i = 0;
  for (; i + B::size <= x.size(); i += B::size) {
    const B scaled = factor * B::load(&x[i]);
    sums = scaled.multiply_add(scaled, sums);
  }
  double sum = sums.sum();
  for (; i < x.size(); ++i) sum += factor * x[i] * (factor * x[i]);
  return sum;
}

/// The Euclidean norm of finite values of any magnitude.
inline double compute_stable_norm(std::span<const double> x) {
  const double scale = std::max(measure_magnitudes(x).maximum, std::numeric_limits<double>::min());
  return scale * std::sqrt(sum_scaled_squares(x, 1 / scale));
}

} // namespace nisica::detail
