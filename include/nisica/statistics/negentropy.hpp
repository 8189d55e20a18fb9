// A smooth approximation of negentropy (Hyvärinen 1998): J = ½ Σ (E G(y))², over real functions G
// that are orthonormal under a standard Gaussian, and orthogonal to 1, y and |y|². It is bounded,
// detects skew and both signs of kurtosis, and costs one exponential per sample.
#pragma once

#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <span>

namespace nisica::detail {

/// The a of e = exp(−a |y|²). A faster decay misses the corners of a constellation, and a slower
/// one is sensitive to heavy tails.
inline constexpr double negentropy_decay = 0.2;

/// The term yᵐ |y|²ᵏ, times e unless it is one of the first polynomial_count.
struct NegentropyTerm {
  int m;
  int k;
};

template <ParameterScalar S>
inline constexpr std::size_t polynomial_count = ComplexScalar<S> ? 4 : 3;

template <ParameterScalar S>
inline constexpr auto negentropy_terms = [] {
  using T = NegentropyTerm;
  if constexpr (ComplexScalar<S>) {
    return std::to_array<T>(
        {{0, 0}, {1, 0}, {0, 1}, {2, 0}, {0, 0}, {1, 0}, {2, 0}, {3, 0}, {4, 0}, {0, 1}});
  } else {
    return std::to_array<T>({{0, 0}, {1, 0}, {0, 1}, {0, 0}, {1, 0}, {0, 1}, {1, 1}});
  }
}();

/// One value for each of those terms.
template <ParameterScalar S>
using TermValues = std::array<S, negentropy_terms<S>.size()>;

/// The functions G as combinations of the terms, by Gram-Schmidt orthonormalization.
template <ParameterScalar S>
class NegentropyBasis {
public:
  static constexpr std::size_t size = negentropy_terms<S>.size();
  std::array<std::array<double, size>, size> functions{};

  NISICA_COLD NegentropyBasis() {
    for (std::size_t j = 0; j < size; ++j) {
      auto& function = functions[j];
      function[j] = 1;
      double squared_norm = compute_product(j, j);
      for (std::size_t i = 0; i < j; ++i) {
        double overlap = 0;
        for (std::size_t t = 0; t <= i; ++t) overlap += functions[i][t] * compute_product(t, j);
        for (std::size_t t = 0; t <= i; ++t) function[t] -= overlap * functions[i][t];
        squared_norm -= overlap * overlap;
      }
      for (double& coefficient : function) coefficient /= std::sqrt(squared_norm);
    }
  }

private:
  /// The Gaussian mean of one term times the conjugate of another. |y|² has a Gamma distribution of
  /// shape h and mean 1, so E |y|²ᵖ exp(−b |y|²) = (1 + b/h)⁻ʰ Πᵢ (h + i) / (h + b), for i < p.
  static double compute_product(std::size_t s, std::size_t t) {
    const NegentropyTerm first = negentropy_terms<S>[s];
    const NegentropyTerm second = negentropy_terms<S>[t];
    if (first.m != second.m) return 0;
    constexpr double h = reals_per_scalar<S> / 2.0;
    const double b =
        negentropy_decay * ((s < polynomial_count<S> ? 0 : 1) + (t < polynomial_count<S> ? 0 : 1));
    double mean = std::pow(1 + b / h, -h);
    for (int i = 0; i < first.m + first.k + second.k; ++i) mean *= (h + i) / (h + b);
    return mean;
  }
};

/// J of one variable of unit variance, and its tangent there: the loss −Re Σ c̄ₜ termₜ(y). The mean
/// of that loss is at least −J for every variable, and equals it for this one.
template <ParameterScalar S>
struct NegentropyTangent {
  double negentropy = 0;
  TermValues<S> coefficients{};

  /// That of a symmetric, slightly super-Gaussian variable.
  NegentropyTangent() {
    add_function(polynomial_count<S>, 0.1);
    negentropy = 0; // none was measured
  }

  /// `sums` are those of the terms over the samples.
  [[gnu::noinline]] explicit NegentropyTangent(std::span<const S> sums) {
    TermValues<S> means;
    for (std::size_t t = 0; t < Basis::size; ++t) means[t] = sums[t] / std::real(sums[0]);
    if constexpr (ComplexScalar<S>) {
      fit_noncircular(means);
    } else {
      add_functions(means);
    }
    // The constant makes the loss's mean equal to −J.
    coefficients[0] = 0;
    coefficients[0] =
        negentropy - std::real(compute_dot_product(std::span<const S>(means), coefficients.data()));
  }

  /// The tangent for the variable times `phase`, which has modulus 1.
  NegentropyTangent rotate_variable(S phase) const {
    NegentropyTangent rotated = *this;
    for (std::size_t t = 0; t < coefficients.size(); ++t)
      rotated.coefficients[t] *= std::pow(phase, negentropy_terms<S>[t].m);
    return rotated;
  }

private:
  using Basis = NegentropyBasis<S>;

  [[gnu::noinline]] static const Basis& get_basis() {
    static const Basis basis;
    return basis;
  }

  void add_functions(const TermValues<S>& means) {
    for (std::size_t j = polynomial_count<S>; j < Basis::size; ++j) {
      S mean = 0;
      for (std::size_t t = 0; t <= j; ++t) mean += get_basis().functions[j][t] * means[t];
      add_function(j, mean);
    }
  }

  void add_function(std::size_t j, S mean) {
    // A complex function is two real ones, each of variance ½.
    const double weight = negentropy_terms<S>[j].m == 0 ? 1 : reals_per_scalar<S>;
    for (std::size_t t = 0; t <= j; ++t)
      coefficients[t] += weight * get_basis().functions[j][t] * mean;
    negentropy += weight * std::norm(mean) / 2;
  }

  /// J = |γ|²/2, plus that of the difference from the Gaussian with γ = E y². That Gaussian has
  /// more kurtosis than a circular one. Without the subtraction, this would cancel the negative
  /// kurtosis of a nearly real source, and a mixture of two such sources would have the larger J.
  void fit_noncircular(TermValues<S> means) {
    constexpr std::size_t index = 3; // of y²
    constexpr double step = 1e-4;
    const S gamma = means[index] / std::max(std::abs(means[index]), 1.0);
    const TermValues<S> gaussian_means = compute_gaussian_means(gamma);
    for (std::size_t t = 1; t < Basis::size; ++t) means[t] -= gaussian_means[t];
    add_functions(means);
    // The chain rule through the Gaussian's means, by central differences.
    S derivative = gamma;
    for (const S direction : {S(1), S(0, 1)}) {
      const auto project = [&](double offset) {
        const TermValues<S> shifted = compute_gaussian_means(gamma + offset * direction);
        return std::real(compute_dot_product(std::span<const S>(shifted), coefficients.data()));
      };
      derivative -= direction * (project(step) - project(-step)) / (2 * step);
    }
    coefficients[index] += derivative;
    negentropy += std::norm(gamma) / 2;
  }

  /// The terms' means for a Gaussian with E y² = `gamma`, less those for a circular one. Times e,
  /// its density is `mass` times that of a Gaussian with another variance and pseudo-variance.
  static TermValues<S> compute_gaussian_means(S gamma) {
    constexpr double a = negentropy_decay;
    const double determinant = (1 + a) * (1 + a) - a * a * std::norm(gamma);
    const double mass = 1 / std::sqrt(determinant);
    const S pseudo_variance = gamma / determinant;
    const double variance = (1 + a - a * std::norm(gamma)) / determinant;
    const S second = mass * pseudo_variance;
    return {0,
            0,
            0,
            gamma,
            mass - 1 / (1 + a),
            0,
            second,
            0,
            3.0 * pseudo_variance * second,
            mass * variance - 1 / ((1 + a) * (1 + a))};
  }
};

/// The terms at one batch, and the derivatives of a tangent's loss: ψ, ∂ψ/∂y and ∂ψ/∂ȳ.
template <class B, std::size_t Size>
struct NegentropyPoint {
  std::array<B, Size> terms;
  B score;
  RealBatchLike<B> slope;
  B conjugate_slope;
};

/// The damped terms add up to p e, for a cubic p.
template <RealScalar T, class Target>
NISICA_INLINE auto evaluate_terms(Batch<T, Target> y, const std::array<Batch<T, Target>, 7>& c) {
  using B = Batch<T, Target>;
  const B r = y * y;
  const B e = exp_unchecked(-negentropy_decay * at_most(r, 200)); // the limit avoids subnormals
  const B g = -2 * negentropy_decay * y;
  const B cubic = c[6] * y;
  const B p = y.multiply_add(y.multiply_add(cubic + c[5], c[4]), c[3]);
  const B half_curvature = cubic.multiply_add(3, c[5]);
  const B derivative = y.multiply_add(half_curvature + c[5], c[4]);
  const B q = g.multiply_add(p, derivative);
  const B q_slope = g.multiply_add(q + derivative, 2 * (half_curvature - negentropy_decay * p));
  return NegentropyPoint<B, 7>{{1, y, r, e, y * e, r * e, r * (y * e)},
                               -(c[1] + 2 * c[2] * y + e * q),
                               -(2 * c[2] + e * q_slope),
                               0};
}

/// The damped terms add up to f e, where f is the real part of a quartic in ȳ, plus a multiple of
/// |y|².
template <RealScalar T, class Target>
NISICA_INLINE auto evaluate_terms(ComplexBatch<T, Target> y,
                                  const std::array<ComplexBatch<T, Target>, 10>& c) {
  using Z = ComplexBatch<T, Target>;
  using B = Batch<T, Target>;
  constexpr double a = negentropy_decay;
  const B r = norm(y);
  const B e = exp_unchecked(-a * at_most(r, 200));
  const Z y2 = y * y;
  const Z w = conj(y);
  const Z quartic = c[8] * w;
  const B f = (c[4] + w * (c[5] + w * (c[6] + w * (c[7] + quartic)))).real() + c[9].real() * r;
  // 2 ∂f/∂ȳ and 2 ∂²f/∂ȳ².
  const Z first =
      c[5] + w * (B(2) * c[6] + w * (B(3) * c[7] + B(4) * quartic)) + 2 * c[9].real() * y;
  const Z second = B(2) * (c[6] + w * (B(3) * c[7] + B(6) * quartic));
  const B slope = 2 * c[9].real() - 2 * a * ((w * first).real() + (1 - a * r) * f);
  const B radial = 2 * c[2].real();
  const Z elliptical = B(2) * c[3];
  return NegentropyPoint<Z, 10>{
      {Complex(1), y, Z(r, 0), y2, Z(e, 0), e * y, e * y2, e * y * y2, e * y2 * y2, Z(r * e, 0)},
      (2 * a * f * e - radial) * y - e * first - c[1] - elliptical * w,
      -(radial + e * slope),
      e * (B(2 * a) * y * first - second - 2 * a * a * f * y2) - elliptical};
}

template <ParameterScalar S>
struct NegentropySums {
  TermValues<S> terms{};
  double slope = 0;
  S conjugate_slope = 0;
};

/// Overwrites row `row` of `tile` with the score of `tangent`, and returns the row's sums.
template <DataScalar T, class S = DoublePrecision<T>>
NegentropySums<S> evaluate_negentropy_row(Tile<T> tile, Index row,
                                          const NegentropyTangent<S>& tangent) {
  constexpr std::size_t size = negentropy_terms<S>.size();
  NegentropySums<S> sums;
  const auto kernel = [&, row]<class Target>(Tile<T, Target> y) NISICA_INLINE_CALLS {
    using B = BatchOf<T, Target>;
    std::array<B, size> coefficients;
    NegentropyPoint<B, size> total{{}, S{}, 0, S{}};
#pragma GCC unroll 10
    for (std::size_t t = 0; t < size; ++t) coefficients[t] = tangent.coefficients[t];
    for (Index index = 0; index < y.samples(); index += y.step) {
      const auto weight = y.weight(index);
      const NegentropyPoint<B, size> point = evaluate_terms(y.load(row, index), coefficients);
      y.store(row, index, point.score);
#pragma GCC unroll 10
      for (std::size_t t = 0; t < size; ++t) total.terms[t] += weight * point.terms[t];
      total.slope += weight * point.slope;
      if constexpr (ComplexScalar<S>) total.conjugate_slope += weight * point.conjugate_slope;
    }
#pragma GCC unroll 10
    for (std::size_t t = 0; t < size; ++t) sums.terms[t] = total.terms[t].sum();
    sums.slope = total.slope.sum();
    if constexpr (ComplexScalar<S>) sums.conjugate_slope = total.conjugate_slope.sum();
  };
  dispatch_tiles(kernel, tile);
  return sums;
}

/// The sums of the terms, one column per row of `y`, on the calling thread.
template <DataScalar T, class S = DoublePrecision<T>>
[[gnu::noinline]] Matrix<S> sum_negentropy_terms(const TileSource<T>& y) {
  Matrix<S> sums = make_zero_matrix<S>(std::ssize(negentropy_terms<S>), y.row_count);
  const NegentropyTangent<S> unused;
  visit_tiles(y, [&](Tile<T> tile) {
    for (Index row = 0; row < y.row_count; ++row)
      add_multiple(get_column(sums, row), S{1},
                   evaluate_negentropy_row(tile, row, unused).terms.data());
  });
  return sums;
}

/// J of each row of this rank's tiles, which must be writable.
template <DataScalar T, class S = DoublePrecision<T>>
[[gnu::noinline]] Vector<double> compute_negentropies(const TileSource<T>& y) {
  const Matrix<S> sums = sum_negentropy_terms(y);
  return make_vector(y.row_count, [&](Index row) {
    return NegentropyTangent<S>(get_column(sums, row)).negentropy;
  });
}

template <ParameterScalar S>
[[gnu::noinline]] Vector<double> compute_negentropies(const Matrix<S>& y) {
  return compute_negentropies(round_tiles(AnySource(y).get_tiles()));
}

/// For a Gaussian, 2 N J has a χ² distribution with 4 degrees of freedom, or 12 if it is complex.
/// The limit leaves room for what a fit gains by choosing the direction.
template <ParameterScalar S>
bool is_negentropy_significant(double negentropy, Index sample_count) {
  return 2 * static_cast<double>(sample_count) * negentropy > 30 * reals_per_scalar<S>;
}

} // namespace nisica::detail
