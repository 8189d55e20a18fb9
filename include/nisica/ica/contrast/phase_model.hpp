// Equation 6 of Laparra et al.: the circular contrast, plus a likelihood of the phase.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/ica/contrast/likelihood.hpp>
#include <nisica/ica/contrast/marginal_loss.hpp>
#include <nisica/ica/contrast/marginal_rotation.hpp>
#include <nisica/marginal/von_mises.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <vector>

namespace nisica {

/// √(smoothing + |y|²) − k cos 2(φ − μ) + log(2π I₀(k)), with k and μ fitted for each component.
/// The paper omits the last term, without which the loss has no minimum in k.
struct PhaseModel {
  double smoothing = 0.1;
  /// cos 2φ is optimized as Re y² / (|y|² + phase_smoothing).
  double phase_smoothing = 0.01;
  /// The phase distribution of each component; `prepare` sets the size.
  std::vector<VonMises> phase_distributions = {};

  static constexpr bool has_slope = true;

  void prepare(Index rows) {
    detail::check_smoothing("PhaseModel", "smoothing", smoothing);
    detail::check_smoothing("PhaseModel", "phase_smoothing", phase_smoothing);
    phase_distributions.resize(static_cast<std::size_t>(rows));
  }

  template <Wanted requested, ComplexScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    for (Index row = 0; const VonMises& model : phase_distributions) {
      detail::evaluate_row<requested>(
          y, row++, sums,
          [this, phase = detail::VonMisesPhaseLoss(model)]<class Z>(Z value,
                                                                    Index /*sample_index*/) {
            const auto modulus = sqrt(norm(value) + smoothing);
            const auto inverse = 1 / modulus;
            return detail::add_terms(
                detail::compute_radial_terms(value, modulus, inverse, -inverse * inverse * inverse),
                detail::compute_phase_terms(phase, value, 1 / sqrt(norm(value) + phase_smoothing)));
          });
    }
  }

  static Index statistics() { return 3; }

  /// Adds |u|², Re u² and Im u² to `sums` (3 × n), where u = exp(iφ), or 0 at the origin.
  template <ComplexScalar S>
  static void gather(Tile<S> y, Matrix<double>& sums) {
    for (Index row = 0; row < y.rows(); ++row) {
      detail::accumulate_row(y, row, sums, [](auto value) {
        const auto [modulus, u] = detail::to_polar_parts(value);
        return std::array{norm(u), (u * u).real(), (u * u).imag()};
      });
    }
  }

  /// Fits each phase distribution by maximum likelihood to `means` (3 × n).
  void update(const Matrix<double>& means) {
    for (Index row = 0; VonMises & phase : phase_distributions) {
      phase = VonMises::from_moment(Complex(means(1, row), means(2, row)) / means(0, row), 2);
      ++row;
    }
  }

  /// Updates the phase distributions for new outputs, of which output i is `phases(i)` times the
  /// old output `order[i]`. Both arguments have n entries, and each phase has modulus 1.
  void reorder(const std::vector<Index>& order, const Vector<Complex>& phases) {
    detail::reorder_marginals(phase_distributions, order, phases,
                              detail::rotate_phase_distribution);
  }
};

} // namespace nisica
