// The test that tells an outlier from the event of a source.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

/// The energies |yᵢ|² of one sample.
struct SampleEnergy {
  double total = 0;
  double maximum = 0;
  Index dominant_row = 0;
};

/// `outputs` is a matrix or a tile.
template <class Outputs>
SampleEnergy measure_energy(const Outputs& outputs, Index sample) {
  SampleEnergy energy;
  for (Index row = 0; row < outputs.rows(); ++row) {
    const double value = std::norm(outputs(row, sample));
    energy.total += value;
    if (value > energy.maximum) energy = {energy.total, value, row};
  }
  return energy;
}

/// Whether a sample is far from every source's axis. An event lies along one source, apart from the
/// other sources' usual energy and a fraction of its own.
class OffAxisTest {
public:
  /// For independent sources of unit variance.
  explicit OffAxisTest(Index source_count)
      : usual_energy_(static_cast<double>(6 * source_count + 30)) {}

  /// For the sources of which `outputs` holds samples. If they share their variance, as those of
  /// image patches do, their off-axis energy has a long tail. That is extrapolated from its 99th
  /// percentile, which is below 2 n + 8 for independent sources.
  template <ParameterScalar S>
  explicit OffAxisTest(const Matrix<S>& outputs) : OffAxisTest(outputs.rows()) {
    Vector<double> off_axis = make_vector(outputs.cols(), [&](Index t) {
      const SampleEnergy energy = measure_energy(outputs, t);
      return energy.total - energy.maximum;
    });
    const double excess =
        select_percentile(get_reals(off_axis), 99) / static_cast<double>(2 * outputs.rows() + 8);
    usual_energy_ *= std::clamp(std::pow(excess, 5), 1.0, 1000.0);
  }

  /// For a sample of whose largest energy the fraction `leakage` may reach other sources.
  bool operator()(const SampleEnergy& energy, double leakage = 0.05) const {
    return energy.total - energy.maximum > leakage * energy.maximum + usual_energy_;
  }

private:
  double usual_energy_;
};

} // namespace nisica::detail
