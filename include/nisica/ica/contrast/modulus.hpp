// Contrasts of the form √(a + r²), where r is a complex modulus or a subspace's norm.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <vector>

namespace nisica {

/// Independent subspace analysis (Hyvärinen and Hoyer 2000): Σ √(smoothing + ‖y_subspace‖²), where
/// each subspace is `size` adjacent rows.
struct Subspaces {
  Index size = 2;
  double smoothing = 0.1;
  /// If not empty, each subspace's size, in place of `size`. The sum must be the component count.
  std::vector<Index> sizes = {};

  static constexpr bool has_slope = true;

  void prepare(Index /*rows*/) const {
    detail::check_smoothing("Subspaces", "smoothing", smoothing);
  }

  std::vector<Index> get_subspace_sizes(Index rows) const {
    if (!sizes.empty()) return sizes;
    detail::check_argument(size > 0 && rows % size == 0, "Subspaces: size = ", size,
                           " must be positive and divide the component count, ", rows,
                           "; list unequal ones in sizes");
    return std::vector<Index>(static_cast<std::size_t>(rows / size), size);
  }

  template <Wanted requested, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    alignas(detail::cache_line_bytes) std::array<RealOf<S>, detail::tile_width> norms;
    for (Index index = 0, last_row = 0; last_row < y.rows(); ++index) {
      const Index first_row = last_row;
      last_row += sizes.empty() ? size : sizes[static_cast<std::size_t>(index)];
      const double loss_fraction = 1 / static_cast<double>(last_row - first_row);
      const auto compute_norms = [&norms, first_row, last_row,
                                  epsilon = smoothing]<class TargetTile>(TargetTile tile) {
        for (Index sample_index = 0; sample_index < tile.get_padded_sample_count();
             sample_index += tile.step) {
          typename TargetTile::RealBatchType squared_norm = epsilon;
          for (Index row = first_row; row < last_row; ++row)
            squared_norm += norm(tile.load(row, sample_index));
          sqrt(squared_norm).store(&norms[sample_index]);
        }
      };
      detail::dispatch_tiles(compute_norms, y);
      for (Index row = first_row; row < last_row; ++row) {
        detail::evaluate_row<requested>(
            y, row, sums, [&norms, loss_fraction]<class B>(B value, Index sample_index) {
              const auto subspace_norm = detail::RealBatchLike<B>::load(&norms[sample_index]);
              const auto score_factor = 1 / subspace_norm;
              return detail::compute_radial_terms(value, loss_fraction * subspace_norm,
                                                  score_factor,
                                                  -score_factor * score_factor * score_factor);
            });
      }
    }
  }
};

/// √(smoothing + |y|²): the circular model of Bingham and Hyvärinen, and of Laparra et al.
struct Circular {
  double smoothing = 0.1;

  static constexpr bool has_slope = true;
  static constexpr bool switches_sign = true;

  void prepare(Index /*rows*/) const {
    detail::check_smoothing("Circular", "smoothing", smoothing);
  }

  template <Wanted requested, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    evaluate_rows<requested>(y, 0, y.rows(), sums);
  }

  template <Wanted requested, DataScalar S>
  void evaluate_rows(Tile<S> y, Index first_row, Index last_row, RowSums& sums) const {
    const auto compute_terms =
        [epsilon = smoothing]<class B>(B value, Index /*sample_index*/) NISICA_INLINE_CALLS {
          const auto inverse = 1 / sqrt(norm(value) + epsilon);
          return detail::compute_radial_terms(value, (norm(value) + epsilon) * inverse, inverse,
                                              -inverse * inverse * inverse);
        };
    for (Index row = first_row; row < last_row; ++row)
      detail::evaluate_row<requested>(y, row, sums, compute_terms);
  }
};

/// ± E √(smoothing + |y|²) − noncircularity · |E y²|²: the complex counterpart of LogCosh.
///
/// No loss of the modulus alone can separate two real-valued sources, since for b₁, b₂ = ±1,
/// |b₁ cos θ + i b₂ sin θ| = 1 at every θ. The second term can. It needs only the data's
/// pseudo-covariance, so the objective adds it without a pass over the samples.
struct Noncircular : Circular {
  double noncircularity = 0.05;
};

} // namespace nisica
