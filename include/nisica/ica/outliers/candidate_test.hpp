// Decides whether candidates are outliers. Magnitude cannot tell those from the events of a sparse
// source, but direction can: among the sources of the other samples, an event lies along one.
// docs/mathematics.md gives the rule.
#pragma once

#include <nisica/data/context.hpp>
#include <nisica/ica/data/preparation.hpp>
#include <nisica/ica/driver/fit_runner.hpp>
#include <nisica/ica/outliers/candidates.hpp>
#include <nisica/ica/outliers/off_axis.hpp>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The rank, without any directions that are over 300 times weaker than the preceding one. Those
/// are the noise floor of a source whose events have been removed.
template <ParameterScalar S>
NISICA_COLD Index count_dense_dimensions(const Whitener<S>& whitener) {
  const Vector<double> weights = invert_positive(compute_row_norms(whitener.coloring));
  const Vector<double> levels =
      compute_svd(scale_rows(weights, whitener.coloring)).compute_singular_values();
  Index count = 1;
  while (count < levels.size() && 300 * levels(count) > levels(count - 1)) ++count;
  return count;
}

/// Compares candidates in the outputs of `w` with the sources of the other samples, the clean data.
/// Each test returns this rank's outliers.
template <ParameterScalar S>
class OutlierTest {
public:
  NISICA_COLD OutlierTest(const WhitenedData<S>& data, const Matrix<S>& w,
                          OutlierCandidates candidates, FitRunner<S>& runner)
      : data_(data), w_(w), candidates_(std::move(candidates)), runner_(runner) {}

  /// For samples that are extreme in a channel.
  NISICA_COLD std::vector<Index> test_extreme_samples() {
    // Candidates in dimensions of their own displace no source.
    if (!whiten_clean_data() || lost_rank_ >= count_groups()) return {};
    measure_candidates(runner_.fit_coarsely(*clean_));
    if (is_noise_floor() || (lost_rank_ > 0 && !distorts_outputs_)) return {};
    // If the rank has fallen, a much smaller group may be all the events of a sparse source.
    const Vector<double> group_energies = sum_by_group([&](Index k) { return energies_[k].total; });
    const double min_group_energy = lost_rank_ > 0 ? 1e-3 * find_max(group_energies) : 0;
    // The direction of an identifiable source is known to its sampling error.
    const Index n = clean_->get_component_count();
    const double leakage = std::min(0.05, 10.0 * static_cast<double>(n) /
                                              static_cast<double>(data_.get_sample_count()));
    const OffAxisTest is_off_axis = make_off_axis_test();
    return select_indices([&](Index k) {
      const SampleEnergy& energy = energies_[k];
      return group_energies(candidates_.samples[k].group) >= min_group_energy &&
             (is_gaussian_[energy.dominant_row] ? distorts_outputs_ && is_off_axis(energy)
                                                : is_off_axis(energy, leakage));
    });
  }

  /// For the tails of the outputs, which real data often has.
  NISICA_COLD std::vector<Index> test_tail_samples() {
    if (!whiten_clean_data() || clean_->get_component_count() < contaminated_w_.rows()) return {};
    measure_candidates(lost_rank_ == 0 && is_invertible(contaminated_w_)
                           ? runner_.refine_coarsely(*clean_, nearest_unitary(contaminated_w_))
                           : runner_.fit_coarsely(*clean_));
    if (is_noise_floor() || !distorts_outputs_) return {};
    // A weak direction is a noise floor, unless it is needed to separate identifiable sources.
    if (lost_rank_ > 0 && (are_all_outputs_sparse() || count_gaussian_sources() > 0)) return {};
    // Real events, such as blinks, spread over more sources as the number of sources grows.
    const Index n = clean_->get_component_count();
    const double leakage = std::clamp(0.02 * static_cast<double>(n), 0.05, 0.6);
    const OffAxisTest is_off_axis = make_off_axis_test();
    const auto is_unexplained = [&](Index k) { return is_off_axis(energies_[k], leakage); };
    // Positive where such samples hold a quarter of the group's energy.
    const Vector<double> excess_energy =
        sum_by_group([&](Index k) { return (is_unexplained(k) ? 3 : -1) * energies_[k].total; });
    return select_indices([&](Index k) {
      return is_unexplained(k) && excess_energy(candidates_.samples[k].group) >= 0;
    });
  }

  /// The fit to the clean data, if a test needed one.
  const std::optional<Solution<S>>& get_clean_fit() const { return clean_fit_; }
  const OutlierCandidates& get_candidates() const { return candidates_; }

private:
  /// Returns false if there are no candidates, or too many, or if the clean data is constant.
  NISICA_COLD bool whiten_clean_data() {
    group_sizes_ = sum_by_group([](Index /*k*/) { return 1.0; });
    const double count = compute_sum(group_sizes_);
    if (count == 0 || 2 * count > static_cast<double>(data_.get_sample_count())) return false;
    clean_ = whiten_other_samples(data_, candidates_.list_indices(), runner_.get_options(), true);
    if (!clean_) return false;
    const Whitener<S>& whitener = clean_->get_whitener();
    lost_rank_ = w_.rows() - count_dense_dimensions(whitener);
    contaminated_w_ =
        whitener.convert_to_white_space(data_.get_whitener().convert_from_white_space(w_));
    return true;
  }

  NISICA_COLD void measure_candidates(Solution<S> solution) {
    const Solution<S>& clean_fit = clean_fit_.emplace(std::move(solution));
    const Matrix<S>& clean_w = clean_fit.w;
    is_gaussian_ = find_gaussian_rows(*clean_, clean_w, clean_fit.screening);
    const Whitener<S>& whitener = clean_->get_whitener();
    const Vector<double> gains = compute_row_norms(scale_columns(
        multiply_matrices(clean_w, whitener.whitening), compute_row_norms(whitener.coloring)));
    for (Index row = 0; row < gains.size(); ++row)
      noise_count_ += is_gaussian_[row] && gains(row) > 30 ? 1 : 0;
    energies_ = measure_energies(data_, whitener, clean_w, candidates_);
    constexpr double min_correlation = 0.98;
    const Matrix<S> correlations = multiply_matrices(contaminated_w_, compute_adjoint(clean_w));
    const std::vector<Index>& sparse_rows = candidates_.rows;
    distorts_outputs_ = are_all_outputs_sparse();
    for (Index row = 0; row < correlations.rows(); ++row) {
      if (std::count(sparse_rows.begin(), sparse_rows.end(), row) == 0 &&
          !(compute_max_norm(copy_rows(correlations, row, row + 1)) > min_correlation))
        distorts_outputs_ = true;
    }
  }

  [[gnu::noinline]] OffAxisTest make_off_axis_test() const {
    return OffAxisTest(clean_->sample_outputs(clean_fit_->w, 4000));
  }

  Index count_gaussian_sources() const {
    return std::count(is_gaussian_.begin(), is_gaussian_.end(), true);
  }

  bool are_all_outputs_sparse() const {
    return candidates_.get_group_count() == contaminated_w_.rows();
  }

  Index count_groups() const { return count_above(group_sizes_, 0); }

  /// Whether the candidates displace only noise, and so are signal: the clean data has no
  /// identifiable source, or it has a direction of sensor noise for each group, and the groups have
  /// the power of ordinary sources.
  NISICA_COLD bool is_noise_floor() const {
    if (are_all_outputs_sparse() && count_gaussian_sources() == std::ssize(is_gaussian_))
      return true;
    const auto compute_deviations = [](const Whitener<S>& whitener) {
      return multiply_entries(compute_row_norms(whitener.coloring), whitener.get_inverse_scale());
    };
    const Vector<double> deviations = compute_deviations(data_.get_whitener());
    const Vector<double> clean_deviations = compute_deviations(clean_->get_whitener());
    for (Index i = 0; i < deviations.size(); ++i) {
      if (deviations(i) > 4 * clean_deviations(i)) return false;
    }
    return noise_count_ >= count_groups();
  }

  NISICA_COLD Vector<double> sum_by_group(FunctionRef<double(Index)> get_term) const {
    Vector<double> sums = make_constant_vector(candidates_.get_group_count(), 0);
    for (Index k = 0; const TailSample& sample : candidates_.samples)
      sums(sample.group) += get_term(k++);
    return reduce_local_sums(data_.get_context(), std::move(sums), 0).sums;
  }

  NISICA_COLD std::vector<Index> select_indices(FunctionRef<bool(Index)> is_outlier) const {
    std::vector<Index> indices;
    for (Index k = 0; const TailSample& sample : candidates_.samples) {
      if (is_outlier(k++)) indices.push_back(sample.index);
    }
    return indices;
  }

  const WhitenedData<S>& data_;
  const Matrix<S>& w_;
  OutlierCandidates candidates_;
  FitRunner<S>& runner_;
  Vector<double> group_sizes_;
  std::optional<WhitenedData<S>> clean_;
  std::optional<Solution<S>> clean_fit_;
  Index lost_rank_ = 0;
  /// `w`, as it acts on the clean white data.
  Matrix<S> contaminated_w_;
  std::vector<SampleEnergy> energies_;
  /// For each clean source.
  std::vector<bool> is_gaussian_;
  /// The clean sources that are Gaussian, and over 30 times weaker than the channels.
  Index noise_count_ = 0;
  /// False if there are outputs without candidates, and each of them is a clean source.
  bool distorts_outputs_ = false;
};

} // namespace nisica::detail
