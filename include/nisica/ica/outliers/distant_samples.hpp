// Proposes the samples that are far from the bulk of the data, in the directions whose variance
// they inflate.
#pragma once

#include <nisica/data/context.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/outliers/proposal.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/statistics/robust_scale.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// For a sample x, the coordinates `map` · (x − center) · scale are white in the bulk of the data,
/// and span the directions in which all samples have min_inflation times its variance.
template <ParameterScalar S>
class InflatedSubspace {
public:
  Vector<S> center;
  Vector<double> scale;
  Matrix<S> map;

  /// Alternates between the covariance of the bulk, and the samples that are close to it in that
  /// subspace. It works on the channels, where sources have similar magnitudes.
  NISICA_COLD explicit InflatedSubspace(const WhitenedData<S>& data) {
    constexpr int max_step_count = 20;
    const Whitener<S>& whitener = data.get_whitener();
    const Index n = whitener.coloring.rows();
    const Index sample_count = 1000 + 20 * n; // then noise inflates no variance by min_inflation
    Matrix<S> u = draw_subsample(data.get_context(), data.get_source(), sample_count, 0);
    std::vector<Index> bulk = standardize_channels(u);
    const Matrix<S> coloring =
        scale_rows(multiply_entries(scale, whitener.get_inverse_scale()), whitener.coloring);
    for (int step = 0; step < max_step_count && !bulk.empty(); ++step) {
      center_on_bulk(u, bulk);
      fit_to_bulk(select_columns(u, bulk), coloring);
      if (map.rows() == 0) return;
      const Vector<double> distances = compute_squared_column_norms(multiply_matrices(map, u));
      const std::size_t previous_size = bulk.size();
      bulk.clear();
      for (Index t = 0; t < u.cols(); ++t) {
        if (distances(t) < get_squared_radius()) bulk.push_back(t);
      }
      if (bulk.size() == previous_size) return;
    }
  }

  /// Holds at least 97% of a Gaussian bulk. In one direction it is below 3², so
  /// the iteration converges from up to a third of evenly spread outliers.
  double get_squared_radius() const {
    const auto dimension_count = static_cast<double>(map.rows());
    return dimension_count + std::sqrt(8 * dimension_count) + 4;
  }

private:
  /// Sets `center` and `scale` by medians, and applies them to `u`. Returns the samples that are
  /// not extreme in any channel.
  NISICA_COLD std::vector<Index> standardize_channels(Matrix<S>& u) {
    constexpr double max_deviation = 10; // in median absolute deviations
    Matrix<S> channels = transpose_matrix(u);
    center = Vector<S>(u.rows());
    scale = Vector<double>(u.rows());
    std::vector<char> is_ordinary(static_cast<std::size_t>(u.cols()), 1);
    for (Index i = 0; i < u.rows(); ++i) {
      const std::span<S> values = get_column(channels, i);
      const auto [median, deviation] = estimate_robust_scale<S>(values);
      center(i) = median;
      scale(i) = deviation > 0 ? 1 / deviation : 0;
      for (Index t = 0; S & value : values) {
        value = (value - median) * scale(i);
        is_ordinary[t++] &=
            static_cast<char>(Eigen::numext::abs2(value) < max_deviation * max_deviation);
      }
    }
    u = transpose_matrix(channels);
    return list_samples_above(is_ordinary, 0);
  }

  NISICA_COLD void center_on_bulk(Matrix<S>& u, const std::vector<Index>& bulk) {
    Vector<S> mean = make_constant_vector<S>(u.rows(), 0);
    for (const Index t : bulk)
      add_multiple(get_column(mean, 0), S{1 / static_cast<double>(bulk.size())},
                   get_column(u, t).data());
    for (Index t = 0; t < u.cols(); ++t) add_multiple(get_column(u, t), S{-1}, mean.data());
    for (Index i = 0; i < u.rows(); ++i) center(i) += scale(i) > 0 ? mean(i) / scale(i) : 0;
  }

  /// `coloring` is a factor of the covariance of all samples.
  NISICA_COLD void fit_to_bulk(const Matrix<S>& bulk, const Matrix<S>& coloring) {
    // Keeps the distance finite where the bulk is constant, and above the rounding error of floats.
    constexpr double ridge = 1e-8;
    const Matrix<S> covariance =
        scale_matrix(compute_gram(bulk), 1 / static_cast<double>(bulk.cols()));
    const Matrix<S> whitening =
        decompose_hermitian(add_to_diagonal(covariance, ridge)).compute_inverse_square_root();
    const Matrix<S> factor = multiply_matrices(whitening, coloring);
    const double unit = std::max(compute_max_abs_part(factor), 1.0); // avoids overflow
    const auto [inflations, directions] =
        decompose_hermitian(compute_gram(scale_matrix(factor, 1 / unit)));
    const Index count = count_above(inflations, min_inflation / unit / unit);
    map = count > 0 ? multiply_matrices(copy_rows(compute_adjoint(directions), 0, count), whitening)
                    : Matrix<S>();
  }
};

/// The samples by the octave of their distance. A distribution's tail has fewer in each octave than
/// in the one before, so the samples beyond a local minimum are another population.
class DistanceHistogram {
  static constexpr Index octave_count = 100;

public:
  template <ParameterScalar S>
  NISICA_COLD explicit DistanceHistogram(const WhitenedData<S>& data)
      : counts_(make_constant_vector(octave_count, 0)) {
    const InflatedSubspace<S> subspace(data);
    if (subspace.map.rows() == 0) return;
    const AnySource<S>& source = data.get_source();
    octaves_ = std::vector<char>(static_cast<std::size_t>(source.cols()));
    const double squared_radius = subspace.get_squared_radius();
    map_tiles(data.get_context(),
              multiply_tiles(subspace.map, source.get_tiles(subspace.center, subspace.scale)),
              10 * subspace.map.rows(), [&] {
                return [&](Tile<S> y, Index first) {
                  for (Index t = 0; t < y.samples(); ++t) {
                    double square = 0;
                    for (Index row = 0; row < y.rows(); ++row) square += std::norm(S(y(row, t)));
                    if (!(square < squared_radius))
                      octaves_[first + t] = static_cast<char>(
                          std::fmin(1 + std::log2(square / squared_radius) / 2, octave_count - 1));
                  }
                };
              });
    for (const char octave : octaves_) ++counts_.data()[static_cast<unsigned char>(octave)];
    counts_ = reduce_local_sums(data.get_context(), std::move(counts_), 0).sums;
    inflating_energy_ = (min_inflation - 1) * compute_sum(counts_) / squared_radius;
  }

  /// The octaves beyond which a minority of the samples inflates the variance, in ascending order:
  /// each local minimum, and the end of a light tail, since a heavy one can hide outliers.
  NISICA_COLD std::vector<Index> find_cuts() const {
    constexpr Index light_tail_end = 2; // 4 radii, or at least 11 standard deviations
    std::vector<Index> cuts;
    for (Index first = 1; first < octave_count; ++first) {
      const Index last = find_plateau_end(first);
      double energy = 0;
      double count = 0;
      for (Index octave = first + 1; octave < octave_count; ++octave) {
        energy += std::ldexp(counts_(octave), static_cast<int>(2 * octave - 1));
        count += counts_(octave);
      }
      if (!(energy > inflating_energy_)) break;
      if (2 * count > compute_sum(counts_)) continue;
      const bool is_local_minimum = last < octave_count && counts_(first) < counts_(first - 1) &&
                                    counts_(first) < counts_(last);
      if (is_local_minimum || (first == light_tail_end && cuts.empty())) cuts.push_back(first);
    }
    return cuts;
  }

  /// The samples beyond the octave `first`.
  NISICA_COLD Proposal propose_samples(Index first) const {
    const auto width = static_cast<double>(find_plateau_end(first) - first);
    const bool is_isolated = counts_(first) == 0 && std::exp2(width) >= isolation_ratio;
    // Evenly spread outliers double their count with each octave, so this takes two of those.
    constexpr double min_depth = 4;
    double peak = 0;
    for (Index octave = first + 1; octave < octave_count; ++octave)
      peak = std::max(peak, counts_(octave));
    return {list_samples_above(octaves_, first), is_isolated,
            !is_isolated && peak < min_depth * (counts_(first) + 1)};
  }

private:
  Index find_plateau_end(Index first) const {
    Index last = first;
    while (last < octave_count && counts_(last) == counts_(first)) ++last;
    return last;
  }

  /// This rank's. Octave 0 is the bulk.
  std::vector<char> octaves_;
  Vector<double> counts_;
  /// In units of the bulk's squared radius.
  double inflating_energy_ = 0;
};

} // namespace nisica::detail
