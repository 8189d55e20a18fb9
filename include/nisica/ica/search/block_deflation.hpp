// A start near the optimum for a fit of many components, at the cost of about three passes.
//
// From a random start, symmetric FastICA needs ten or more steps on about 4 n² samples, although
// each row finds its source in about five. So only a block of rows iterates here. A row that stops
// moving is locked, and a new one takes its place. With m rows unlocked, the search is in m
// dimensions, and needs only about 3 m² samples.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/ica/contrast/negentropy_loss.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/objective/partial_step.hpp>
#include <nisica/linalg/sorting.hpp>
#include <nisica/linalg/unitary.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace nisica::detail {

template <ParameterScalar S>
class BlockDeflation {
public:
  /// `start` is unitary.
  BlockDeflation(const WhitenedData<S>& data, Matrix<S> start)
      : data_(data), w_(std::move(start)), negentropies_(make_constant_vector(w_.rows(), 0)) {}

  NISICA_COLD Matrix<S> run() && {
    lock_rows();
    refit_least_non_gaussian_rows();
    return nearest_unitary(std::move(w_));
  }

private:
  static constexpr int max_step_count = 8; // a row needs about five
  /// Of a step after which a row is near one source. The weakest rows move more slowly.
  static constexpr double settled_cosine = 0.95;
  static constexpr double weak_settled_cosine = 0.98;

  /// Ends early if no row settles, as with sources that are almost Gaussian.
  NISICA_COLD void lock_rows() {
    const Index n = w_.rows();
    Index first = 0;
    Index last = 0;
    for (int idle_step_count = 0; first < n && idle_step_count < max_step_count;) {
      const Index m = n - first;
      const Index next_last = std::min(n, first + round_up(std::max<Index>(m / 4, 8), 4));
      if (next_last > last) set_rows(last, copy_rows(w_, last, next_last));
      last = std::max(last, next_last);
      const Vector<double> cosines =
          take_step(first, last, m * std::max(3 * m, min_samples_per_component));
      sort_rows(first, cosines);
      const Index settled_count = count_above(cosines, settled_cosine);
      first += settled_count;
      idle_step_count = settled_count > 0 ? 0 : idle_step_count + 1;
    }
    if (last < n) set_rows(last, copy_rows(w_, last, n));
  }

  /// A few rows were locked near a saddle point or a local optimum, where they mix sources and so
  /// are weak. Further steps leave the first, and only a restart leaves the second.
  NISICA_COLD void refit_least_non_gaussian_rows() {
    constexpr int restart_count = 2;
    const Index n = w_.rows();
    const Index m = n / 3;
    Random random(data_.get_seed(), 1);
    sort_rows(0, negentropies_);
    iterate_last_rows(m);
    for (int restart = 0; restart < restart_count; ++restart) {
      sort_rows(0, negentropies_);
      const Matrix<S> previous_w = w_;
      const Vector<double> previous_values = negentropies_;
      overwrite_rows(w_, n - m,
                     multiply_matrices(random_unitary<S>(m, random), copy_rows(w_, n - m, n)));
      iterate_last_rows(m);
      if (compute_sum(negentropies_) > compute_sum(previous_values)) continue;
      w_ = previous_w;
      negentropies_ = previous_values;
    }
  }

  void iterate_last_rows(Index m) {
    const Index n = w_.rows();
    // About twice as many as lock_rows reads, since these rows are the least non-Gaussian.
    const Index sample_count = m * std::max(5 * m, 2 * min_samples_per_component);
    for (int step = 0; step < max_step_count; ++step) {
      if (count_above(take_step(n - m, n, sample_count), weak_settled_cosine) == m) return;
    }
  }

  /// One FastICA step for the rows in [first, last), orthogonal to those above. Returns the cosine
  /// of the angle by which each has moved.
  NISICA_COLD Vector<double> take_step(Index first, Index last, Index sample_count) {
    const Matrix<S> rows = copy_rows(w_, first, last);
    const PassSelector& passes = data_.get_passes();
    // Tangents that were fitted to so few samples would add more noise than they find signal.
    LossAdapter<S, NegentropyLoss<S>> loss(NegentropyLoss<S>(last - first));
    const PartialStep<S> step = compute_partial_step(
        data_, passes.lower_precision(passes.select_subsample_pass(sample_count)), loss, rows,
        NegentropyLoss<S>::statistic_count);
    loss.contrast.update(step.means.statistics);
    std::copy_n(loss.contrast.get_negentropies().data(), last - first,
                negentropies_.data() + first);
    set_rows(first, step.update);
    const Vector<S> overlaps = compute_row_overlaps(copy_rows(w_, first, last), rows);
    return make_vector(overlaps.size(), [&](Index i) { return std::abs(overlaps(i)); });
  }

  /// Sets the rows from `first` on to `rows`, made orthonormal and orthogonal to those above.
  NISICA_COLD void set_rows(Index first, const Matrix<S>& rows) {
    overwrite_rows(w_, first, nearest_unitary(project_out(w_, first, rows)));
  }

  /// Sorts the rows from `first` on by descending `keys`.
  NISICA_COLD void sort_rows(Index first, const Vector<double>& keys) {
    std::vector<Index> order = argsort_descending(keys);
    for (Index& index : order) index += first;
    overwrite_rows(w_, first, select_rows(w_, order));
    std::copy_n(select_entries(negentropies_, order).data(), keys.size(),
                negentropies_.data() + first);
  }

  const WhitenedData<S>& data_;
  Matrix<S> w_;
  Vector<double> negentropies_;
};

} // namespace nisica::detail
