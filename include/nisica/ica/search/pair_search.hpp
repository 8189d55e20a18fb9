// Leaves a wrong optimum by rotating pairs of outputs. The negentropy can be stationary where two
// sources are still mixed, and a search over all of a pair's rotations does not stop there.
#pragma once

#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/sorting.hpp>
#include <nisica/statistics/dependence.hpp>
#include <nisica/statistics/negentropy.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace nisica::detail {

/// Pairs of rows, each a rotation of two outputs. The first is the identity. The others have angles
/// up to π/4 and any phase, which covers all rotations up to the order of the outputs.
template <ParameterScalar S>
NISICA_COLD Matrix<S> list_pair_rotations() {
  // Steps of π/16 leave an interference of 1% at most, from which the ascent converges.
  constexpr Index angle_count = 4;
  constexpr Index phase_count = ComplexScalar<S> ? 12 : 2;
  return make_matrix<S>(2 + 2 * angle_count * phase_count, 2, [](Index row, Index column) -> S {
    const Index index = row / 2 + phase_count - 1;
    const Index step_count = index / phase_count;
    const double angle = std::numbers::pi / 4 * static_cast<double>(step_count) / angle_count;
    if (row % 2 == column) return std::cos(angle);
    const Complex sine = std::polar(std::sin(angle), 2 * std::numbers::pi *
                                                         static_cast<double>(index) / phase_count);
    const Complex entry = column == 1 ? sine : -std::conj(sine);
    return *reinterpret_cast<const S*>(&entry); // the real part, for real S
  });
}

/// The outputs of `w` on a subsample, without constant segments, which are the same point mass
/// under every rotation. `constant_fraction` of the samples are repeats or zeros.
template <ParameterScalar S>
NISICA_COLD Matrix<S> sample_varying_outputs(const WhitenedData<S>& data, const Matrix<S>& w,
                                             double constant_fraction) {
  // Discrete sources repeat a sample by chance, but rarely this often in a row.
  constexpr Index max_run_length = 8;
  constexpr double min_varying_fraction = 0.02; // limits the memory
  const Matrix<S> y = data.sample_outputs(
      w, static_cast<Index>(dependence_sample_count /
                            std::max(1 - constant_fraction, min_varying_fraction)));
  std::vector<Index> samples;
  for (Index n = w.rows(), t = 0, run_length = 0; t < y.cols(); ++t) {
    const S* const sample = y.data() + t * n;
    run_length = t > 0 && std::equal(sample, sample + n, sample - n) ? run_length + 1 : 0;
    if (run_length < max_run_length) samples.push_back(t);
  }
  return scale_matrix(select_columns(y, samples), std::sqrt(static_cast<double>(samples.size()) /
                                                            static_cast<double>(y.cols())));
}

/// i + n j for each pair i < j of the n outputs `y` that is dependent, and has a row in
/// `is_suspect`.
template <ParameterScalar S>
NISICA_COLD std::vector<Index> list_dependent_pairs(const Matrix<S>& y,
                                                    const std::vector<bool>& is_suspect) {
  const PairDependence dependence(y);
  std::vector<Index> pairs;
  for (Index j = 0; j < y.rows(); ++j) {
    for (Index i = 0; i < j; ++i) {
      if ((is_suspect[i] || is_suspect[j]) && dependence.is_significant(i, j))
        pairs.push_back(i + y.rows() * j);
    }
  }
  return pairs;
}

/// Gives each of `pairs` of the outputs `y` of `w` the rotation with the most negentropy, unless a
/// better pair has taken one of its rows. Returns whether it has rotated any.
template <ParameterScalar S>
NISICA_COLD bool rotate_dependent_pairs(const ExecutionContext& context, const Matrix<S>& y,
                                        const std::vector<Index>& pairs, double min_relative_gain,
                                        Matrix<S>& w) {
  // In nats times the sample count. A lower gain occurs between the rotations of a Gaussian pair.
  constexpr double min_gain = 10 * reals_per_scalar<S>;
  const Index n = w.rows();
  const auto get_rows = [&](Index k) { return std::vector{pairs[k] % n, pairs[k] / n}; };
  static const Matrix<S> rotations = list_pair_rotations<S>();
  std::vector<Index> best(pairs.size());
  Vector<double> gains(std::ssize(pairs));
  context.for_each(gains.size(), [&](Index k) {
    const Matrix<S> pair = select_rows(y, get_rows(k));
    const Vector<double> values =
        compute_negentropies(multiply_tiles(rotations, round_tiles(AnySource(pair).get_tiles())));
    const Vector<double> sums =
        make_vector(values.size() / 2, [&](Index r) { return values(2 * r) + values(2 * r + 1); });
    best[k] = find_max_index(sums);
    gains(k) = (sums(best[k]) - (1 + min_relative_gain) * sums(0)) * static_cast<double>(y.cols());
  });
  std::vector<bool> is_rotated(static_cast<std::size_t>(n));
  for (const Index k : argsort_descending(gains)) {
    const std::vector<Index> rows = get_rows(k);
    if (!(gains(k) > min_gain) || is_rotated[rows[0]] || is_rotated[rows[1]]) continue;
    const Matrix<S> rotated =
        multiply_matrices(copy_rows(rotations, 2 * best[k], 2 * best[k] + 2), select_rows(w, rows));
    for (const Index member : {0, 1}) {
      overwrite_rows(w, rows[member], copy_rows(rotated, member, member + 1));
      is_rotated[rows[member]] = true;
    }
  }
  return count_above(gains, min_gain) > 0;
}

} // namespace nisica::detail
