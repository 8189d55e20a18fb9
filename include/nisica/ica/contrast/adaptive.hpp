// The contrasts of the default fit, `ica(x)`.
#pragma once

#include <nisica/ica/contrast/classic.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/ica/contrast/modulus.hpp>
#include <nisica/ica/contrast/negentropy_loss.hpp>
#include <nisica/ica/contrast/spline_loss.hpp>
#include <nisica/ica/contrast/traits.hpp>
#include <nisica/marginal/log_spline.hpp>

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace nisica {

/// The default for real data: ± log cosh y for the components that are symmetric and
/// super-Gaussian, and a learned log-density for the others. Under `ica` it also leaves wrong
/// optima by pairwise rotations.
struct Adaptive : detail::PartlySignedContrast {
  /// For each component, its learned density, or nothing if it uses log cosh.
  std::vector<std::optional<LogSpline>> marginals = {};
  /// The factor of each learned log-density in the loss.
  std::vector<double> weights = {};

  static constexpr bool has_slope = true;
  static constexpr bool switches_sign = true;

  void prepare(Index rows) {
    marginals.assign(static_cast<std::size_t>(rows), std::nullopt);
    weights.assign(marginals.size(), 1);
  }

  /// The score of a typical super-Gaussian source is about 4 tanh y plus a linear term, so a weight
  /// of 1/4 balances the two kinds of component. The limit on the curvature keeps the gradient's
  /// rounding error below the tolerance for discrete sources.
  void set_marginal(Index row, const LogSpline& marginal) {
    constexpr double max_weight = 0.25;
    constexpr double max_curvature = 3;
    marginals[row] = marginal;
    weights[row] = std::min(max_weight, max_curvature / marginal.fisher_information());
  }

  bool has_fixed_sign(Index row) const { return marginals[row].has_value(); }

  template <Wanted requested, RealScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    Index first_pending_row = 0;
    for (Index row = 0; row < y.rows(); ++row) {
      if (!marginals[row]) continue;
      detail::evaluate_spline_row<requested>(y, row, sums, *marginals[row], weights[row]);
      LogCosh::evaluate_rows<requested>(y, first_pending_row, row, sums);
      first_pending_row = row + 1;
    }
    LogCosh::evaluate_rows<requested>(y, first_pending_row, y.rows(), sums);
  }

  /// Output i becomes `signs(i)` times the previous output `order[i]`.
  void reorder(const std::vector<Index>& order, const Vector<double>& signs) {
    const Adaptive previous = *this;
    for (Index i = 0; i < signs.size(); ++i) {
      marginals[i] = previous.marginals[order[i]];
      weights[i] = previous.weights[order[i]];
      if (marginals[i]) marginals[i] = marginals[i]->rotated(signs(i));
    }
  }
};

namespace detail {

/// The default for complex data: Noncircular for the components that are symmetric and
/// super-Gaussian, and the tangent of the negentropy for the others.
struct AdaptiveNoncircular : Noncircular {
  /// A negentropy of zero marks a row that has no tangent.
  NegentropyLoss<Complex> loss{0};

  static constexpr bool switches_sign = false;

  void prepare(Index rows) { loss = NegentropyLoss<Complex>(rows); }

  template <Wanted requested, ComplexScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    const auto compute_terms =
        [epsilon = smoothing]<class B>(B value, Index /*sample_index*/) NISICA_INLINE_CALLS {
          const auto inverse = 1 / sqrt(norm(value) + epsilon);
          return compute_radial_terms(value, (norm(value) + epsilon) * inverse, inverse,
                                      -inverse * inverse * inverse);
        };
    for (Index row = 0; row < y.rows(); ++row) {
      if (loss.tangents[row].negentropy > 0) {
        evaluate_tangent_row(y, row, sums, loss.tangents[row]);
      } else {
        evaluate_row<requested>(y, row, sums, compute_terms);
      }
    }
  }
};

template <ParameterScalar S>
using AdaptiveContrast = std::conditional_t<ComplexScalar<S>, AdaptiveNoncircular, Adaptive>;

} // namespace detail
} // namespace nisica
