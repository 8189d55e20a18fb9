// A batch of complex numbers, stored as one register of real parts and one of imaginary parts.
#pragma once

#include <nisica/core/scalar.hpp>
#include <nisica/simd/batch.hpp>

#include <complex>
#include <concepts>
#include <type_traits>
#include <utility>

namespace nisica {

/// The subset of std::complex's interface that per-sample formulas need.
template <RealScalar T, detail::SimdTarget SimdTarget = detail::NativeTarget>
class ComplexBatch {
  using Part = Batch<T, SimdTarget>;

public:
  using Real = T;
  using Target = SimdTarget;
  static constexpr int size = Part::size;

  ComplexBatch() = default;
  NISICA_PRIMITIVE ComplexBatch(const Part& real, const Part& imag) : real_(real), imag_(imag) {}
  /// The same value in every lane.
  NISICA_PRIMITIVE ComplexBatch(Complex value) : real_(value.real()), imag_(value.imag()) {}

  NISICA_PRIMITIVE Part real() const { return real_; }
  NISICA_PRIMITIVE Part imag() const { return imag_; }
  NISICA_PRIMITIVE Complex sum() const { return {real_.sum(), imag_.sum()}; }

  NISICA_PRIMITIVE ComplexBatch& operator+=(const ComplexBatch& b) {
    real_ += b.real_;
    imag_ += b.imag_;
    return *this;
  }

  NISICA_PRIMITIVE friend ComplexBatch operator+(const ComplexBatch& a, const ComplexBatch& b) {
    return {a.real_ + b.real_, a.imag_ + b.imag_};
  }

  NISICA_PRIMITIVE friend ComplexBatch operator-(const ComplexBatch& a, const ComplexBatch& b) {
    return {a.real_ - b.real_, a.imag_ - b.imag_};
  }

  NISICA_PRIMITIVE friend ComplexBatch operator*(const Part& a, const ComplexBatch& b) {
    return {a * b.real_, a * b.imag_};
  }

  NISICA_PRIMITIVE friend ComplexBatch operator*(const ComplexBatch& a, const ComplexBatch& b) {
    return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
  }

private:
  Part real_;
  Part imag_;
};

using std::conj;
using std::norm;

template <RealScalar T, class Target>
NISICA_PRIMITIVE ComplexBatch<T, Target> conj(const ComplexBatch<T, Target>& z) {
  return {z.real(), -z.imag()};
}

/// Returns the squared modulus, as std::norm does.
template <RealScalar T, class Target>
NISICA_PRIMITIVE Batch<T, Target> norm(const ComplexBatch<T, Target>& z) {
  return z.real() * z.real() + z.imag() * z.imag();
}

template <RealScalar T, class Target>
NISICA_PRIMITIVE Batch<T, Target> norm(const Batch<T, Target>& x) {
  return x * x;
}

/// One complex number, or a batch of them.
template <class Z>
concept ComplexNumber =
    std::same_as<Z, Complex> || std::same_as<Z, ComplexBatch<typename Z::Real, typename Z::Target>>;

/// The Number type of a ComplexNumber's real and imaginary parts.
template <ComplexNumber Z>
using PartOf = decltype(std::declval<Z>().real());

/// A batch of S, real or complex.
template <DataScalar S, detail::SimdTarget Target = detail::NativeTarget>
using BatchOf =
    std::conditional_t<ComplexScalar<S>, ComplexBatch<RealOf<S>, Target>, Batch<RealOf<S>, Target>>;

namespace detail {

/// The real and the complex batch with the precision and the target of the batch B.
template <class B>
using RealBatchLike = Batch<typename B::Real, typename B::Target>;

template <class B>
using ComplexBatchLike = ComplexBatch<typename B::Real, typename B::Target>;

} // namespace detail
} // namespace nisica
