// The rotation of two complex outputs that maximizes the sum of their squared fourth cumulants
// (Comon 1994).
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/ica/search/pair_entropy.hpp>

#include <cmath>
#include <complex>
#include <numbers>

namespace nisica::detail {

/// The moments of a pair (a, b) from which any combination's kurtosis follows. |α a + β b|² is
/// linear in v = (|a|², |b|², Re ā b, Im ā b), so its square needs only E v vᵀ.
class PairMoments {
public:
  PairMoments(const std::complex<float>* a, const std::complex<float>* b, Index count) {
    for (Index t = 0; t < count; ++t) {
      const Complex x = a[t];
      const Complex y = b[t];
      const Complex cross = multiply(conj(x), y);
      const Eigen::Vector4d v(norm(x), norm(y), cross.real(), cross.imag());
      second_order_ += v;
      fourth_order_.noalias() += v * v.transpose();
      aa_ += multiply(x, x);
      ab_ += multiply(x, y);
      bb_ += multiply(y, y);
    }
    count_ = static_cast<double>(count);
  }

  /// (E|y|⁴ − |E y²|²) / (E|y|²)² − 2 for y = α a + β b.
  double compute_kurtosis(Complex alpha, Complex beta) const {
    const Complex cross = 2.0 * conj(alpha) * beta;
    const Eigen::Vector4d weights(norm(alpha), norm(beta), cross.real(), -cross.imag());
    const Complex square = alpha * alpha * aa_ + 2.0 * alpha * beta * ab_ + beta * beta * bb_;
    const double power = weights.dot(second_order_);
    return (count_ * weights.dot(fourth_order_ * weights) - norm(square)) / (power * power) - 2;
  }

private:
  /// Unlike operator*, this does not branch on NaN.
  static Complex multiply(Complex x, Complex y) {
    return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
  }

  Eigen::Vector4d second_order_ = Eigen::Vector4d::Zero();
  Eigen::Matrix4d fourth_order_ = Eigen::Matrix4d::Zero();
  Complex aa_;
  Complex ab_;
  Complex bb_;
  double count_;
};

/// `a` and `b` hold `count` samples each.
inline PairRotation<Complex> find_best_rotation(const std::complex<float>* a,
                                                const std::complex<float>* b, Index count) {
  constexpr int angle_count = 8;
  constexpr int phase_count = 16;
  const PairMoments moments(a, b, count);
  const auto compute_criterion = [&](double cosine, Complex sine) {
    return std::pow(moments.compute_kurtosis(cosine, sine), 2) +
           std::pow(moments.compute_kurtosis(-conj(sine), cosine), 2);
  };
  const double current = compute_criterion(1, 0);
  // A Gaussian's sample kurtosis has a variance of at most 24 / count.
  const double min_gain = 0.05 * current + 200 / static_cast<double>(count);
  PairRotation<Complex> best;
  for (int k = 1; k <= angle_count; ++k) {
    const double angle = std::numbers::pi / 4 * k / angle_count;
    for (int m = 0; m < phase_count; ++m) {
      const Complex sine = std::polar(std::sin(angle), 2 * std::numbers::pi * m / phase_count);
      const double significance = (compute_criterion(std::cos(angle), sine) - current) / min_gain;
      if (significance > best.significance) best = {std::cos(angle), sine, significance};
    }
  }
  return best;
}

} // namespace nisica::detail
