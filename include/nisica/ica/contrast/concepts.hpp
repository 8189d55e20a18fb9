// What ICA requires of a contrast: the loss L whose mean over the samples it minimizes. traits.hpp
// lists the optional members.
//
// The score is ψ = ∂L/∂y, or ∂L/∂Re y + i ∂L/∂Im y for complex y.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/entries.hpp>

#include <concepts>

namespace nisica {

/// The sums that a pass requests beside the score. A contrast may skip the others.
struct Wanted {
  bool loss = true;
  bool slope = true;
};

/// Sums over samples, one entry per row, to which a contrast adds.
struct RowSums {
  /// A loss that couples rows may be divided among them in any way.
  Vector<double> loss;
  /// ∂ψᵢ/∂yᵢ, the Wirtinger derivative for complex data.
  Vector<double> slope;
  /// ∂ψᵢ/∂ȳᵢ; complex data only.
  Vector<Complex> conjugate_slope;
  /// For the library's own contrasts: further sums, with a column for each row.
  Matrix<double> statistics;

  [[gnu::noinline]] explicit RowSums(Index row_count, Index statistic_count = 0)
      : loss(detail::make_constant_vector(row_count, 0)), slope(loss),
        conjugate_slope(detail::make_constant_vector<Complex>(row_count, 0)),
        statistics(detail::make_zero_matrix<double>(statistic_count, row_count)) {}
};

/// A loss on a tile of outputs, for data of scalar type S.
template <class C, class S>
concept Contrast =
    std::copy_constructible<C> && requires(const C& contrast, Tile<DoublePrecision<S>> y,
                                           Tile<SinglePrecision<S>> single_y, RowSums& sums) {
      // Adds the loss to `sums`, and overwrites y with the score. Several threads
      // call it at once.
      contrast.template evaluate<Wanted{}>(y, sums);
      contrast.template evaluate<Wanted{}>(single_y, sums);
    };

namespace detail {

inline constexpr Wanted score_only{.loss = false, .slope = false};

} // namespace detail
} // namespace nisica
