// The contrasts of the default fit, `ica(x)`.
#pragma once

#include <nisica/ica/contrast/classic.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/ica/contrast/modulus.hpp>
#include <nisica/ica/contrast/spline_loss.hpp>
#include <nisica/ica/contrast/traits.hpp>

#include <algorithm>
#include <concepts>
#include <optional>
#include <type_traits>
#include <vector>

namespace nisica {

/// A fixed loss for the components that are symmetric and super-Gaussian, and a learned log-density
/// for the others. Under `ica` it also leaves wrong optima by pairwise rotations.
template <ParameterScalar S>
struct BasicAdaptive : detail::PartlySignedContrast {
  using Marginal = std::conditional_t<ComplexScalar<S>, ComplexLogSpline, LogSpline>;

  /// For each component, its learned density, or nothing if it uses the fixed loss.
  std::vector<std::optional<Marginal>> marginals = {};
  /// The factor of each learned log-density in the loss.
  std::vector<double> weights = {};

  static constexpr bool has_slope = true;
  static constexpr bool switches_sign = true;
  static constexpr bool fits_row_phases = true;
  static constexpr double noncircularity = ComplexScalar<S> ? Noncircular{}.noncircularity : 0;

  void prepare(Index rows) {
    marginals.assign(static_cast<std::size_t>(rows), std::nullopt);
    weights.assign(marginals.size(), 1);
  }

  /// The score of a typical super-Gaussian source is about 4 times that of the fixed loss, plus a
  /// linear term, so a weight of 1/4 balances the two kinds of component. The limit on the
  /// curvature keeps the gradient's rounding error below the tolerance for discrete sources.
  void set_marginal(Index row, const Marginal& marginal) {
    constexpr double max_weight = 0.25;
    constexpr double max_curvature = 3;
    marginals[row] = marginal;
    weights[row] = std::min(max_weight, max_curvature / marginal.fisher_information());
  }

  bool has_fixed_sign(Index row) const { return marginals[row].has_value(); }

  template <Wanted requested, DataScalar T>
    requires std::same_as<DoublePrecision<T>, S>
  void evaluate(Tile<T> y, RowSums& sums) const {
    Index first_pending_row = 0;
    for (Index row = 0; row < y.rows(); ++row) {
      if (!marginals[row]) continue;
      detail::evaluate_spline_row<requested>(y, row, sums, *marginals[row], weights[row]);
      evaluate_fixed_loss<requested>(y, first_pending_row, row, sums);
      first_pending_row = row + 1;
    }
    evaluate_fixed_loss<requested>(y, first_pending_row, y.rows(), sums);
  }

  /// Output i becomes `phases(i)` times the previous output `order[i]`.
  void reorder(const std::vector<Index>& order, const Vector<S>& phases) {
    const BasicAdaptive previous = *this;
    for (Index i = 0; i < phases.size(); ++i) {
      marginals[i] = previous.marginals[order[i]];
      weights[i] = previous.weights[order[i]];
      if (marginals[i]) marginals[i] = marginals[i]->rotated(phases(i));
    }
  }

private:
  template <Wanted requested, DataScalar T>
  static void evaluate_fixed_loss(Tile<T> y, Index first_row, Index last_row, RowSums& sums) {
    if constexpr (ComplexScalar<T>) {
      Circular{}.evaluate_rows<requested>(y, first_row, last_row, sums);
    } else {
      LogCosh::evaluate_rows<requested>(y, first_row, last_row, sums);
    }
  }
};

/// The default for real data. Its fixed loss is LogCosh, and it learns LogSpline densities.
using Adaptive = BasicAdaptive<double>;

/// The default for complex data, with Noncircular and ComplexLogSpline.
using ComplexAdaptive = BasicAdaptive<Complex>;

} // namespace nisica
