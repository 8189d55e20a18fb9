// Leaves a wrong optimum by rotating pairs of outputs. A fixed contrast can be stationary where two
// sources are still mixed, and a search over all of a pair's rotations does not get stuck there.
#pragma once

#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/search/pair_cumulants.hpp>
#include <nisica/ica/search/pair_entropy.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/sorting.hpp>
#include <nisica/statistics/dependence.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

template <ParameterScalar S>
class PairSearch {
  using Single = SinglePrecision<S>;
  static constexpr Index max_sample_count = 4000;
  static constexpr Index max_run_length = 8;
  static constexpr int max_sweep_count = 12;
  /// Up to this many pairs are searched whether or not they appear dependent.
  static constexpr Index min_pair_count = 28;

public:
  /// Works on a subsample of the outputs of `w`, which is unitary. `constant_fraction` of the
  /// samples are repeats or zeros.
  [[gnu::noinline]] PairSearch(const WhitenedData<S>& data, Matrix<S>& w, double constant_fraction)
      : context_(data.get_context()), w_(w) {
    const double varying_fraction =
        constant_fraction > 0.5 ? std::max(1 - constant_fraction, 0.02) : 1;
    const Matrix<S> outputs =
        data.sample_outputs(w, static_cast<Index>(max_sample_count / varying_fraction));
    // A constant segment is the same point mass under every rotation, so it would only add noise.
    std::vector<Index> samples;
    for (Index n = w.rows(), t = 0, run_length = 0; t < outputs.cols(); ++t) {
      const S* const sample = outputs.data() + t * n;
      run_length = t > 0 && std::equal(sample, sample + n, sample - n) ? run_length + 1 : 0;
      if (run_length < max_run_length) samples.push_back(t);
    }
    const double scale =
        std::sqrt(static_cast<double>(samples.size()) / static_cast<double>(outputs.cols()));
    sample_count_ = std::ssize(samples) / 16 * 16;
    y_ = AlignedArray<float>(reals_per_scalar<S> * sample_count_ * w.rows());
    for (Index i = 0; i < w.rows(); ++i) {
      Single* const values = get_output(i);
      for (Index t = 0; t < sample_count_; ++t)
        values[t] = static_cast<Single>(scale * outputs.data()[i + samples[t] * w.rows()]);
    }
  }

  /// Searches the pairs that include a flagged row, and flags the rows that it rotates.
  NISICA_COLD void rotate_pairs(std::vector<bool>& is_flagged) {
    std::vector<bool> is_active = is_flagged;
    for (int sweep = 0; sweep < max_sweep_count && sample_count_ > 0; ++sweep) {
      std::vector<Pair> pairs = select_pairs(is_active);
      context_.for_each(std::ssize(pairs), [&](Index index) {
        Pair& pair = pairs[static_cast<std::size_t>(index)];
        pair.rotation =
            find_best_rotation(get_output(pair.first), get_output(pair.second), sample_count_);
        pair.priority = pair.rotation.significance;
      });
      sort_by_priority(pairs);
      std::fill(is_active.begin(), is_active.end(), false);
      for (const Pair& pair : pairs) {
        if (!(pair.priority > 1) || is_active[pair.first] || is_active[pair.second]) continue;
        apply_rotation(pair);
        for (const Index row : {pair.first, pair.second}) is_active[row] = is_flagged[row] = true;
      }
      if (std::find(is_active.begin(), is_active.end(), true) == is_active.end()) return;
    }
  }

private:
  struct Pair {
    Index first;
    Index second;
    double priority = 0;
    PairRotation<S> rotation = {};
  };

  Single* get_output(Index row) {
    return reinterpret_cast<Single*>(y_.data()) + row * sample_count_;
  }

  NISICA_COLD static void sort_by_priority(std::vector<Pair>& pairs) {
    Vector<double> priorities(std::ssize(pairs));
    for (Index i = 0; const Pair& pair : pairs) priorities(i++) = pair.priority;
    std::vector<Pair> sorted;
    for (const Index i : argsort_descending(priorities)) sorted.push_back(pairs[i]);
    pairs = std::move(sorted);
  }

  /// The pairs with an active row; if there are many, only the 2 n most dependent ones.
  [[gnu::noinline]] std::vector<Pair> select_pairs(const std::vector<bool>& is_active) {
    constexpr double min_dependence = 25;
    std::vector<Pair> pairs;
    for (Index j = 0; j < w_.rows(); ++j) {
      for (Index i = 0; i < j; ++i) {
        if (is_active[i] || is_active[j]) pairs.push_back({i, j});
      }
    }
    if (std::ssize(pairs) <= min_pair_count) return pairs;
    const Matrix<double> dependence = measure_pair_dependence(make_matrix<S>(
        sample_count_, w_.rows(), [&](Index t, Index i) { return get_output(i)[t]; }));
    for (Pair& pair : pairs) pair.priority = dependence(pair.first, pair.second);
    sort_by_priority(pairs);
    Index count = min_pair_count;
    while (count < std::min(std::ssize(pairs), 2 * w_.rows()) &&
           pairs[count].priority > min_dependence)
      ++count;
    pairs.resize(static_cast<std::size_t>(count));
    return pairs;
  }

  [[gnu::noinline]] void apply_rotation(const Pair& pair) {
    const auto rotate = [&]<class T>(T& a, T& b) {
      const S sine = pair.rotation.sine;
      const S first = a;
      const S second = b;
      a = static_cast<T>(pair.rotation.cosine * first + sine * second);
      b = static_cast<T>(pair.rotation.cosine * second - Eigen::numext::conj(sine) * first);
    };
    for (Index t = 0; t < sample_count_; ++t)
      rotate(get_output(pair.first)[t], get_output(pair.second)[t]);
    for (Index k = 0; k < w_.cols(); ++k) rotate(w_(pair.first, k), w_(pair.second, k));
  }

  const ExecutionContext& context_;
  Matrix<S>& w_;
  Index sample_count_;
  /// The samples of each output in turn.
  AlignedArray<float> y_;
};

} // namespace nisica::detail
