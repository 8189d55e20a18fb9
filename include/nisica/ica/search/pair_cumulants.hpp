// The rotation of two complex outputs that maximizes the sum of their squared fourth cumulants
// (Comon 1994).
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/ica/search/pair_entropy.hpp>

#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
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
      const Complex cross = multiply_finite(conj(x), y);
      const Terms v{norm(x), norm(y), cross.real(), cross.imag()};
#pragma GCC unroll 4
      for (std::size_t i = 0; i < v.size(); ++i) {
        second_order_[i] += v[i];
#pragma GCC unroll 4
        for (std::size_t j = 0; j < v.size(); ++j) fourth_order_[i][j] += v[i] * v[j];
      }
      aa_ += multiply_finite(x, x);
      ab_ += multiply_finite(x, y);
      bb_ += multiply_finite(y, y);
    }
    count_ = static_cast<double>(count);
  }

  /// (E|y|⁴ − |E y²|²) / (E|y|²)² − 2 for y = α a + β b.
  double compute_kurtosis(Complex alpha, Complex beta) const {
    const Complex cross = 2.0 * conj(alpha) * beta;
    const Terms weights{norm(alpha), norm(beta), cross.real(), -cross.imag()};
    const Complex square = alpha * alpha * aa_ + 2.0 * alpha * beta * ab_ + beta * beta * bb_;
    double power = 0;
    double fourth_moment = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      power += weights[i] * second_order_[i];
      for (std::size_t j = 0; j < weights.size(); ++j)
        fourth_moment += weights[i] * weights[j] * fourth_order_[i][j];
    }
    return (count_ * fourth_moment - norm(square)) / (power * power) - 2;
  }

private:
  using Terms = std::array<double, 4>;

  Terms second_order_{};
  std::array<Terms, 4> fourth_order_{};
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
