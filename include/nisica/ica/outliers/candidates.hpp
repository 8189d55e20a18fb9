// Finds the samples that hold most of an output's variance. They are either outliers or the events
// of a sparse source; candidate_test.hpp decides which.
#pragma once

#include <nisica/ica/data/gaussianity.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/outliers/off_axis.hpp>
#include <nisica/simd/math.hpp>
#include <nisica/statistics/robust_scale.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A sample in the tail of one output.
struct TailSample {
  Index index;
  Index group;
  /// |y − median|², for an output of unit variance.
  double energy;
};

/// The samples of an output that are further than a radius from its median.
template <ParameterScalar S>
struct Tail {
  S median;
  double squared_radius;

  /// The radius is `factor` times the 85th percentile of the distance from the median.
  Tail(const RobustScale<S>& scale, double factor)
      // The floor is above the rounding error of an output in single precision.
      : median(scale.median), squared_radius(factor * factor * scale.squared_radius +
                                             1e-11 * (std::norm(median) + 1e-2)) {}
};

struct TailSums {
  Vector<double> energy;
  std::vector<TailSample> samples;

  void list_fields(FieldList& fields) { fields.add(energy, samples); }
};

template <ParameterScalar S>
class TailAccumulator {
public:
  TailAccumulator(const std::vector<Tail<S>>& tails, bool lists_samples)
      : tails_(tails), lists_samples_(lists_samples), sums_(make_zero_sums()) {}

  template <DataScalar T>
  void add_tile(Tile<T> y, Index first) {
    using Real = Batch<RealOf<T>>;
    for (Index row = 0; const Tail<S>& tail : tails_) {
      Real total = 0;
      for (Index index = 0; index < y.samples(); index += y.step) {
        const Real energy = y.weight(index) * norm(y.load(row, index) - BatchOf<T>(tail.median));
        total += select(energy > tail.squared_radius, energy, 0.0);
      }
      sums_.energy(row++) += total.sum();
    }
    for (Index index = 0; lists_samples_ && index < y.samples(); ++index) {
      TailSample largest{first + index, 0, 0};
      for (Index row = 0; const Tail<S>& tail : tails_) {
        const double energy = std::norm(S(y(row, index)) - tail.median);
        if (energy > std::max(tail.squared_radius, largest.energy))
          largest = {first + index, row, energy};
        ++row;
      }
      if (largest.energy > 0) sums_.samples.push_back(largest);
    }
  }

  TailSums extract_sum() { return std::exchange(sums_, make_zero_sums()); }

private:
  TailSums make_zero_sums() const { return {make_constant_vector(std::ssize(tails_), 0), {}}; }

  const std::vector<Tail<S>>& tails_;
  bool lists_samples_;
  TailSums sums_;
};

struct OutlierCandidates {
  /// The outputs whose tail holds over half of their variance. Each defines a group of samples.
  std::vector<Index> rows;
  /// This rank's samples in those tails, by ascending index, each in the group in which it is
  /// largest.
  std::vector<TailSample> samples;

  Index get_group_count() const { return std::ssize(rows); }

  NISICA_COLD std::vector<Index> list_indices() const {
    std::vector<Index> indices(samples.size());
    for (Index k = 0; const TailSample& sample : samples) indices[k++] = sample.index;
    return indices;
  }
};

/// The energies of each candidate in w z, where `whitener` gives z.
template <ParameterScalar S>
[[gnu::noinline]] std::vector<SampleEnergy>
measure_energies(const WhitenedData<S>& data, const Whitener<S>& whitener, const Matrix<S>& w,
                 const OutlierCandidates& candidates) {
  constexpr Index block_size = 4096;
  const std::vector<Index> indices = candidates.list_indices();
  std::vector<SampleEnergy> energies(indices.size());
  for (Index first = 0; first < std::ssize(indices); first += block_size) {
    const Index last = std::min(first + block_size, std::ssize(indices));
    const Matrix<S> block =
        data.get_source().read_samples({indices.begin() + first, indices.begin() + last});
    const Matrix<S> outputs = whitener.compute_outputs(data.get_context(), w, AnySource(block));
    for (Index k = first; k < last; ++k) energies[k] = measure_energy(outputs, k - first);
  }
  return energies;
}

/// The tails, beyond `factor` times the 85th percentile, of the outputs `rows` of `w`.
template <ParameterScalar S>
NISICA_COLD OutlierCandidates find_dominant_tails(const WhitenedData<S>& data, const Matrix<S>& w,
                                                  const std::vector<Index>& rows, double factor) {
  if (rows.empty()) return {};
  const Matrix<S> unit_rows = normalize_rows(w);
  Matrix<S> filters = select_rows(unit_rows, rows);
  const Matrix<S> outputs = transpose_matrix(data.sample_outputs(filters, 1000));
  std::vector<Tail<S>> tails;
  tails.reserve(rows.size());
  for (Index row = 0; row < filters.rows(); ++row)
    tails.emplace_back(estimate_robust_scale(get_column(outputs, row)), factor);
  const auto reduce_tails = [&](bool lists_samples) {
    return data
        .reduce_outputs(filters, data.get_passes().select_full_pass(), 10,
                        [&] { return TailAccumulator<S>(tails, lists_samples); })
        .compute_means();
  };
  const Vector<double> tail_energy = reduce_tails(false).energy;
  OutlierCandidates candidates;
  std::vector<Tail<S>> dominant_tails;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    if (!(tail_energy(k) > (1 + std::norm(tails[k].median)) / 2)) continue;
    candidates.rows.push_back(rows[k]);
    dominant_tails.push_back(tails[k]);
  }
  if (candidates.rows.empty()) return {};

  filters = select_rows(unit_rows, candidates.rows);
  tails = std::move(dominant_tails);
  candidates.samples = reduce_tails(true).samples;
  return candidates;
}

/// The candidates in the outputs of `w`, which `screening` describes.
template <ParameterScalar S>
NISICA_COLD OutlierCandidates find_outlier_candidates(
    const WhitenedData<S>& data, const Matrix<S>& w, const std::vector<NonGaussianity>& screening) {
  // With half of the variance in the tail, the mean of exp(−|y|²/2) over the rest is at least
  // 0.798. It is 0.76 for a Laplace source.
  constexpr double min_mean_kernel = 0.785;
  std::vector<Index> rows;
  for (Index row = 0; row < w.rows(); ++row) {
    if (screening[row].is_mostly_constant() || screening[row].get_mean_kernel() > min_mean_kernel)
      rows.push_back(row);
  }
  return find_dominant_tails(data, w, rows, 8);
}

/// The samples that are extreme in a channel, grouped by the outputs `rows` of `w`. Unlike the
/// outputs' tails, they do not depend on a fit that outliers have distorted.
template <ParameterScalar S>
NISICA_COLD OutlierCandidates find_extreme_samples(const WhitenedData<S>& data, const Matrix<S>& w,
                                                   const std::vector<Index>& rows) {
  const Whitener<S>& whitener = data.get_whitener();
  std::vector<Index> channels;
  for (Index i = 0; i < whitener.coloring.rows(); ++i) {
    if (whitener.channels.scale(i) > 0) channels.push_back(i);
  }
  OutlierCandidates candidates{rows,
                               find_dominant_tails(data, whitener.coloring, channels, 25).samples};
  const std::vector<SampleEnergy> energies =
      measure_energies(data, whitener, select_rows(normalize_rows(w), rows), candidates);
  for (Index k = 0; TailSample & sample : candidates.samples)
    sample.group = energies[k++].dominant_row;
  return candidates;
}

} // namespace nisica::detail
