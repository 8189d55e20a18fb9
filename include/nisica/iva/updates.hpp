// Rules that update the unmixing matrix of each bin. With rows wₖ and weighted covariances Vₖ, each
// lowers Σₖ wₖ Vₖ wₖᴴ − log |det W|², and needs no step size.
#pragma once

#include <nisica/iva/bin_matrix.hpp>

#include <array>
#include <concepts>
#include <span>

namespace nisica {

template <class U>
concept UnmixingUpdate =
    std::copy_constructible<U> &&
    requires(const U& rule, BinMatrix& unmixing, std::span<const BinMatrix> covariances) {
      // Lowers that sum, given one positive definite Vₖ per row. Called on several threads.
      rule.update(unmixing, covariances);
    };

namespace detail {

/// Returns (W V Wᴴ)⁻¹.
inline BinMatrix invert_output_covariance(const BinMatrix& w, const BinMatrix& v) {
  BinMatrix inverse = w.apply_congruence(v);
  inverse.invert_positive_definite();
  return inverse;
}

} // namespace detail

/// Replaces each row in turn by the best one, given the others (Ono 2011).
struct IterativeProjection {
  static void update(BinMatrix& w, std::span<const BinMatrix> covariances) {
    for (Index k = 0; k < w.size(); ++k) {
      const BinMatrix inverse = detail::invert_output_covariance(w, covariances[k]);
      w.set_row(k, w.combine_rows(&inverse(k, 0)), 1 / sqrt(inverse(k, k).real()));
    }
  }
};

/// Replaces each pair of adjacent rows by the best pair, given the others. With two rows that is
/// the global minimum.
struct PairwiseProjection {
  static void update(BinMatrix& w, std::span<const BinMatrix> covariances) {
    if (w.size() == 1) IterativeProjection::update(w, covariances);
    for (Index k = 0; k + 1 < w.size(); ++k) update_pair(w, covariances, k);
  }

private:
  using Entry = BinMatrix::Entry;
  using Real = Batch<double>;

  /// With Zₘ the 2 x 2 block of (W Vₘ Wᴴ)⁻¹, the new rows combine that inverse's two rows by the
  /// generalized eigenvectors of (Zₖ, Zₖ₊₁).
  static void update_pair(BinMatrix& w, std::span<const BinMatrix> covariances, Index k) {
    const std::array inverses{detail::invert_output_covariance(w, covariances[k]),
                              detail::invert_output_covariance(w, covariances[k + 1])};
    const auto& [a, b] = inverses;
    // The rows (p, 0) and q (−c, 1) are orthonormal under Zₖ₊₁. Under Zₖ they have the Gram matrix
    // G.
    const Real p = 1 / sqrt(b(k, k).real());
    const Entry c = p * p * b(k + 1, k);
    const Real q = 1 / sqrt(b(k + 1, k + 1).real() - norm(c) * b(k, k).real());
    const Real g00 = p * p * a(k, k).real();
    const Entry g10 = p * q * (a(k + 1, k) - a(k, k).real() * c);
    const Real g11 =
        q * q * (a(k + 1, k + 1).real() + norm(c) * a(k, k).real() - 2 * (c * a(k, k + 1)).real());
    // The left eigenvector (u, v) of G's larger eigenvalue, in the form that does not cancel.
    const Real half_gap = (g00 - g11) / 2;
    const Real large = abs(half_gap) + sqrt(half_gap * half_gap + norm(g10)) + 1e-100;
    const Real scale = 1 / sqrt(large * large + norm(g10));
    const auto is_first_larger = half_gap >= 0;
    const Entry u = scale * Entry(select(is_first_larger, large, g10.real()),
                                  select(is_first_larger, 0, g10.imag()));
    const Entry v = scale * Entry(select(is_first_larger, g10.real(), large),
                                  select(is_first_larger, -g10.imag(), 0));
    const std::array<std::array<Entry, 2>, 2> eigenvectors{{{u, v}, {Real(-1) * conj(v), conj(u)}}};
    std::array<BinMatrix::Row, 2> rows;
    std::array<Real, 2> norms;
    for (std::size_t m = 0; m < 2; ++m) {
      const Entry second = q * eigenvectors[m][1];
      const Entry first = p * eigenvectors[m][0] - second * c;
      BinMatrix::Row factors;
      for (Index j = 0; j < w.size(); ++j)
        factors[j] = first * inverses[m](k, j) + second * inverses[m](k + 1, j);
      rows[m] = w.combine_rows(factors.data());
      norms[m] = sqrt((factors[k] * conj(first) + factors[k + 1] * conj(second)).real());
    }
    w.set_row(k, rows[0], 1 / norms[0]);
    w.set_row(k + 1, rows[1], 1 / norms[1]);
  }
};

/// Subtracts from every row the best multiple of each row in turn, with no inverse (Scheibler and
/// Ono 2020).
struct IterativeSourceSteering {
  static void update(BinMatrix& w, std::span<const BinMatrix> covariances) {
    for (Index k = 0; k < w.size(); ++k) {
      const BinMatrix::Row steering_row = w.get_row(k);
      Batch<double> own_power = 1;
      for (Index m = 0; m < w.size(); ++m) {
        const BinMatrix::Row product = covariances[m].combine_rows(steering_row.data());
        const Batch<double> power = w.multiply_by_adjoint(product.data(), k).real();
        if (m == k) {
          own_power = power;
          continue;
        }
        const BinMatrix::Entry factor = 1 / power * conj(w.multiply_by_adjoint(product.data(), m));
        for (Index j = 0; j < w.size(); ++j) w(m, j) = w(m, j) - factor * steering_row[j];
      }
      w.set_row(k, steering_row, 1 / sqrt(own_power));
    }
  }
};

} // namespace nisica
