// Leaves a wrong optimum by rotating pairs of outputs. A fixed contrast can be stationary where two
// sources are still mixed, and a search over all of a pair's rotations does not get stuck there.
#pragma once

#include <nisica/ica/search/pair_cumulants.hpp>
#include <nisica/ica/search/pair_entropy.hpp>
#include <nisica/ica/whitened_data.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/svd.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// For each pair of columns of `y`, the sum of the squared correlations between bounded nonlinear
/// features of one and of the other, times the sample count. Its mean is about 8 for independent
/// columns.
template <DataScalar T>
Matrix<double> measure_pair_dependence(const Matrix<T>& y) {
  constexpr Index feature_count = 3;
  Matrix<double> features(y.rows(), feature_count * y.cols());
  for (Index i = 0; i < y.cols(); ++i) {
    auto own = features.middleCols(feature_count * i, feature_count);
    own.col(0) = (-0.5F * y.col(i).array().abs2()).exp().template cast<double>();
    if constexpr (ComplexScalar<T>) {
      own.col(1) = y.col(i).array().square().real().template cast<double>() * own.col(0).array();
      own.col(2) = y.col(i).array().square().imag().template cast<double>() * own.col(0).array();
    } else {
      own.col(1) = y.col(i).template cast<double>();
      own.col(2) = own.col(0).cwiseProduct(own.col(1));
    }
    for (Index k = 0; k < feature_count; ++k) { // Gram-Schmidt
      own.col(k).array() -= own.col(k).mean();
      for (Index m = 0; m < k; ++m) own.col(k) -= own.col(m).dot(own.col(k)) * own.col(m);
      own.col(k) /= std::sqrt(own.col(k).squaredNorm() + 1e-6);
    }
  }
  const Matrix<double> correlations = compute_gram<double>(features.transpose());
  Matrix<double> dependence = Matrix<double>::Zero(y.cols(), y.cols());
  for (Index j = 0; j < correlations.cols(); ++j) {
    for (Index i = 0; i < correlations.rows(); ++i)
      dependence(i / feature_count, j / feature_count) += std::pow(correlations(i, j), 2);
  }
  return dependence * static_cast<double>(y.rows());
}

template <ParameterScalar S>
class PairSearch {
  static constexpr Index max_sample_count = 4000;
  static constexpr Index max_run_length = 8;
  static constexpr int max_sweep_count = 12;
  /// Up to this many pairs are searched whether or not they appear dependent.
  static constexpr Index min_pair_count = 28;

public:
  /// Works on a subsample of the outputs of `w`, which is unitary. `constant_fraction` of the
  /// samples are repeats or zeros.
  PairSearch(const WhitenedData<S>& data, Matrix<S>& w, double constant_fraction)
      : context_(data.get_context()), w_(w) {
    const double varying_fraction =
        constant_fraction > 0.5 ? std::max(1 - constant_fraction, 0.02) : 1;
    Matrix<S> outputs =
        data.sample_outputs(w, static_cast<Index>(max_sample_count / varying_fraction));
    // A constant segment is the same point mass under every rotation, so it would only add noise.
    Index count = 0;
    for (Index t = 0, run_length = 0; t < outputs.cols(); ++t) {
      run_length = count > 0 && outputs.col(t) == outputs.col(count - 1) ? run_length + 1 : 0;
      if (run_length < max_run_length) outputs.col(count++) = outputs.col(t);
    }
    const double scale =
        std::sqrt(static_cast<double>(count) / static_cast<double>(outputs.cols()));
    y_ =
        (scale * outputs.leftCols(count / 16 * 16)).transpose().template cast<SinglePrecision<S>>();
  }

  /// Searches the pairs that include a flagged row, and flags the rows that it rotates.
  void rotate_pairs(std::vector<bool>& is_flagged) {
    std::vector<bool> is_active = is_flagged;
    for (int sweep = 0; sweep < max_sweep_count && y_.rows() > 0; ++sweep) {
      std::vector<Pair> pairs = select_pairs(is_active);
      context_.for_each(std::ssize(pairs), [&](Index index) {
        Pair& pair = pairs[static_cast<std::size_t>(index)];
        pair.rotation = find_best_rotation(&y_(0, pair.first), &y_(0, pair.second), y_.rows());
        pair.priority = pair.rotation.significance;
      });
      sort_by_priority(pairs);
      is_active.assign(is_active.size(), false);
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

  static void sort_by_priority(std::vector<Pair>& pairs) {
    Vector<double> priorities(std::ssize(pairs));
    for (Index i = 0; const Pair& pair : pairs) priorities(i++) = pair.priority;
    std::vector<Pair> sorted;
    for (const Index i : argsort_descending(priorities)) sorted.push_back(pairs[i]);
    pairs = std::move(sorted);
  }

  /// The pairs with an active row; if there are many, only the 2 n most dependent ones.
  std::vector<Pair> select_pairs(const std::vector<bool>& is_active) const {
    constexpr double min_dependence = 25;
    std::vector<Pair> pairs;
    for (Index j = 0; j < y_.cols(); ++j) {
      for (Index i = 0; i < j; ++i) {
        if (is_active[i] || is_active[j]) pairs.push_back({i, j});
      }
    }
    if (std::ssize(pairs) <= min_pair_count) return pairs;
    const Matrix<double> dependence = measure_pair_dependence(y_);
    for (Pair& pair : pairs) pair.priority = dependence(pair.first, pair.second);
    sort_by_priority(pairs);
    Index count = min_pair_count;
    while (count < std::min(std::ssize(pairs), 2 * y_.cols()) &&
           pairs[count].priority > min_dependence)
      ++count;
    pairs.resize(static_cast<std::size_t>(count));
    return pairs;
  }

  void apply_rotation(const Pair& pair) {
    const auto rotate = [&]<class T>(T& a, T& b) {
      const S sine = pair.rotation.sine;
      const S first = a;
      const S second = b;
      a = static_cast<T>(pair.rotation.cosine * first + sine * second);
      b = static_cast<T>(pair.rotation.cosine * second - Eigen::numext::conj(sine) * first);
    };
    for (Index t = 0; t < y_.rows(); ++t) rotate(y_(t, pair.first), y_(t, pair.second));
    for (Index k = 0; k < w_.cols(); ++k) rotate(w_(pair.first, k), w_(pair.second, k));
  }

  const ExecutionContext& context_;
  Matrix<S>& w_;
  /// samples x outputs.
  Matrix<SinglePrecision<S>> y_;
};

} // namespace nisica::detail
