// Decides on a proposal, by comparing a fit with one to the other samples, the clean data.
// docs/mathematics.md gives the rule.
#pragma once

#include <nisica/data/context.hpp>
#include <nisica/ica/data/preparation.hpp>
#include <nisica/ica/driver/fit_runner.hpp>
#include <nisica/ica/outliers/off_axis.hpp>
#include <nisica/ica/outliers/proposal.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Outputs on a subsample of the clean data.
template <ParameterScalar S>
struct SampledOutputs {
  Vector<double> deviations;
  Matrix<S> standardized;
};

template <ParameterScalar S>
NISICA_COLD SampledOutputs<S> standardize_outputs(Matrix<S> y) {
  y = center_rows(std::move(y));
  Vector<double> deviations = compute_row_norms(y);
  scale_values(get_reals(deviations), 1 / std::sqrt(y.cols()));
  y = scale_rows(invert_positive(deviations), std::move(y));
  return {std::move(deviations), std::move(y)};
}

/// The squared correlation that a coarse fit leaves between an output and the other sources.
inline constexpr double separation_tolerance = 0.04;

/// Compares the current fit, in which `w` unmixes `data`, with a trial fit to the `clean` samples.
template <ParameterScalar S>
class Comparison {
public:
  /// If the solver `separates_gaussian_sources`, no output counts as noise.
  NISICA_COLD Comparison(const WhitenedData<S>& data, const Matrix<S>& w,
                         const WhitenedData<S>& clean, const Solution<S>& trial,
                         bool separates_gaussian_sources)
      : data_(data), clean_(clean), trial_(trial),
        is_noise_(static_cast<std::size_t>(trial.w.rows())) {
    const Matrix<S> x =
        draw_subsample(clean.get_context(), clean.get_source(), dependence_sample_count, 0);
    current_outputs_ = standardize_outputs(compute_outputs(data, w, x));
    trial_outputs_ = standardize_outputs(compute_outputs(clean, trial.w, x));
    if (separates_gaussian_sources) return;
    const Vector<double> negentropies = compute_negentropies(trial_outputs_.standardized);
    for (Index i = 0; i < negentropies.size(); ++i)
      is_noise_[i] = !is_negentropy_significant<S>(negentropies(i), x.cols());
  }

  Index count_noise_outputs() const { return std::count(is_noise_.begin(), is_noise_.end(), true); }

  /// If the trial's outputs are independent, they are the sources, and it is better if the current
  /// fit misses one. Cutting off a tail improves any fit of dependent sources, so otherwise only an
  /// isolated or distinct proposal counts. If mostly noise is left, the samples may be the signal,
  /// so they must be isolated and hide a source.
  NISICA_COLD bool is_trial_better(const Proposal& proposal) const {
    const bool is_isolated = proposal.is_isolated;
    const bool is_mostly_noise = 2 * count_noise_outputs() > std::ssize(is_noise_);
    if (is_mostly_noise && !is_isolated) return false;
    // Outputs that are mostly constant show no dependence, whatever their other samples are.
    // Those are few, and any of them may be alone in a dimension.
    if (trial_.screening[0].is_mostly_constant() && (!is_isolated || loses_rank())) return false;
    if (proposal.is_missing) return true;
    const bool is_distinct = proposal.dominates_one_output && !proposal.is_tail;
    if (!is_mostly_noise &&
        !PairDependence(trial_outputs_.standardized).are_independent(separation_tolerance) &&
        (is_isolated || !is_distinct))
      return is_isolated;
    return misses_source(proposal);
  }

  /// Those of this rank's proposed samples that are not events of a source; or nothing if they hold
  /// little energy, as the events of two sources that coincide do.
  NISICA_COLD std::optional<std::vector<Index>> remove_events(const Proposal& proposal) const {
    const std::vector<Index>& samples = proposal.samples;
    const Index n = trial_.w.rows();
    const std::vector<SampleAxis> axes = find_axes(proposal);
    const Vector<double> tail_excesses = measure_tail_excesses(axes, proposal.is_isolated);
    const auto source_energy = static_cast<double>(data_.get_sample_count());
    std::vector<Index> outliers;
    enum Sum : Index { event_energy, outlier_energy, extreme_count, sum_count };
    Vector<double> sums = make_constant_vector(sum_count, 0);
    for (Index k = 0; const SampleAxis& axis : axes) {
      const bool is_event = axis.row == n || (axis.row >= 0 && tail_excesses(axis.row) < 0);
      const double energy = data_.get_source().get_access().get_weight(samples[k]) * axis.energy;
      sums(is_event ? event_energy : outlier_energy) += energy;
      sums(extreme_count) += !is_event && energy > static_cast<double>(n) * source_energy ? 1 : 0;
      if (!is_event) outliers.push_back(samples[k]);
      ++k;
    }
    sums = reduce_local_sums(data_.get_context(), std::move(sums), 0).sums;
    // Events such as heartbeats continue the tails of several sources at once, but none of their
    // samples has the energy of all the clean data.
    if (proposal.is_tail && !proposal.dominates_one_output && sums(extreme_count) == 0)
      return std::nullopt;
    if (!(sums(outlier_energy) > std::min(sums(event_energy), source_energy))) return std::nullopt;
    return outliers;
  }

private:
  struct SampleAxis {
    /// The trial's output along which a sample lies; −1 for none, and n for the noise outputs
    /// together, which are the noise floors of sparse sources.
    Index row;
    double energy;
  };

  bool loses_rank() const { return trial_.w.rows() < current_outputs_.deviations.size(); }

  /// Whether no output of the current fit matches one of the trial's that is not noise.
  NISICA_COLD bool misses_source(const Proposal& proposal) const {
    const Matrix<S>& y = trial_outputs_.standardized;
    const Matrix<S> products = multiply_matrices(y, compute_adjoint(current_outputs_.standardized));
    for (Index i = 0; i < y.rows(); ++i) {
      const double correlation =
          compute_max_norm(copy_rows(products, i, i + 1)) / static_cast<double>(y.cols());
      // Removing a sparse source's events shows the error in its bulk, which is worth no dimension.
      if (is_sparse(trial_.screening[i]) && loses_rank() && !proposal.is_isolated) continue;
      if (!is_noise_[i] && correlation * correlation < 1 - separation_tolerance) return true;
    }
    return false;
  }

  static Matrix<S> compute_outputs(const WhitenedData<S>& data, const Matrix<S>& w,
                                   const Matrix<S>& x) {
    return data.get_whitener().compute_outputs(data.get_context(), w, AnySource(x));
  }

  /// The noise outputs that may be the noise floor of a sparse source. Any artifact is largest in
  /// an output that amplifies the channels, so such a one counts only for samples of ordinary
  /// power.
  NISICA_COLD std::vector<bool> flag_noise_floors() const {
    constexpr double max_ratio = 4; // of amplitudes
    const Whitener<S>& all = data_.get_whitener();
    const Whitener<S>& clean = clean_.get_whitener();
    const Vector<double> deviations = compute_row_norms(clean.coloring);
    const Vector<double> inflations = multiply_entries(
        multiply_entries(compute_row_norms(all.coloring), invert_positive(deviations)),
        multiply_entries(clean.channels.scale, all.get_inverse_scale()));
    const Vector<double> gains =
        compute_row_norms(scale_columns(multiply_matrices(trial_.w, clean.whitening), deviations));
    std::vector<bool> is_noise_floor(is_noise_.size());
    for (Index i = 0; i < gains.size(); ++i)
      is_noise_floor[i] = is_noise_[i] && std::min(gains(i), find_max(inflations)) < max_ratio;
    return is_noise_floor;
  }

  NISICA_COLD std::vector<SampleAxis> find_axes(const Proposal& proposal) const {
    const std::vector<Index>& samples = proposal.samples;
    const Index n = trial_.w.rows();
    const std::vector<bool> is_noise_floor = flag_noise_floors();
    // A source's events hide no other source.
    const bool may_be_events = !proposal.is_influential && !proposal.is_missing &&
                               !(proposal.is_isolated && misses_source(proposal));
    std::vector<SampleAxis> axes(samples.size());
    visit_sample_blocks<S>(data_.get_source(), samples, [&](const Matrix<S>& x, Index first) {
      const Matrix<S> y = compute_outputs(clean_, trial_.w, x);
      for (Index t = 0; t < y.cols(); ++t) {
        double total = 0;
        double noise = 0;
        SampleAxis largest{-1, 0};
        for (Index i = 0; i < n; ++i) {
          const double energy =
              std::fmin(std::norm(get_column(y, t)[i]), 1e200); // sums stay finite
          total += energy;
          noise += is_noise_floor[i] && may_be_events ? energy : 0;
          if (energy > largest.energy) largest = {i, energy};
        }
        if (2 * noise > total)
          largest.row = n;
        else if (2 * largest.energy < total || is_off_axis(largest.energy, total, n))
          largest.row = -1;
        axes[first + t] = {largest.row, total};
      }
    });
    return axes;
  }

  /// For each output, a number that is negative if the samples along it can continue its tail. The
  /// output must be sparse, and their log-magnitudes beyond its largest clean one must not exceed
  /// those of a Cauchy variable, which are standard exponential, at a probability of 1e-5.
  NISICA_COLD Vector<double> measure_tail_excesses(const std::vector<SampleAxis>& axes,
                                                   bool is_isolated) const {
    constexpr double max_log_odds = 12;
    const Index n = trial_.w.rows();
    const Vector<double> maxima = make_vector(n, [&](Index i) {
      return trial_outputs_.deviations(i) *
             compute_max_norm(copy_rows(trial_outputs_.standardized, i, i + 1));
    });
    // The excesses, and then the counts.
    Vector<double> excesses = make_constant_vector(2 * n, 0);
    for (const auto [row, energy] : axes) {
      // A sum of exponential variables less twice their count rarely exceeds a bound.
      if (row < 0 || row == n) continue;
      excesses(row) += std::log(energy) / 2 - std::log(maxima(row)) - 2;
      ++excesses(n + row);
    }
    excesses = reduce_local_sums(data_.get_context(), std::move(excesses), 0).sums;
    // An output that is almost constant is a point mass, which the samples just beyond it continue.
    constexpr double point_mass_kernel = 0.97;
    return make_vector(n, [&](Index i) {
      const NonGaussianity& shape = trial_.screening[i];
      // If few of an output's events remain, the samples along it are the others.
      constexpr double max_ratio = 10;
      const double event_count =
          (1 - shape.get_mean_kernel()) * static_cast<double>(clean_.get_sample_count());
      if (shape.get_mean_kernel() > point_mass_kernel &&
          (!is_isolated || excesses(n + i) > max_ratio * std::max(event_count, 1.0)))
        return -1.0;
      return is_sparse(shape) ? excesses(i) - max_log_odds : 1;
    });
  }

  const WhitenedData<S>& data_;
  const WhitenedData<S>& clean_;
  const Solution<S>& trial_;
  SampledOutputs<S> current_outputs_;
  SampledOutputs<S> trial_outputs_;
  std::vector<bool> is_noise_;
};

} // namespace nisica::detail
