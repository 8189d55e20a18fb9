// The start of a fit: maximizes the sum of the outputs' negentropies over the unitary group.
#pragma once

#include <nisica/ica/contrast/negentropy_loss.hpp>
#include <nisica/ica/data/subset.hpp>
#include <nisica/ica/objective/pass.hpp>
#include <nisica/ica/objective/preconditioner.hpp>
#include <nisica/ica/solver/fast_ica.hpp>
#include <nisica/optimize/iteration.hpp>

#include <utility>

namespace nisica::detail {

/// Takes FastICA steps, and damped Newton steps where those would lower the sum. It never falls, so
/// it cannot cycle. One pass gives the exact sum at a point, and the gradient of the tangents from
/// the point before.
template <ParameterScalar S>
class NegentropyAscent final : public IterativeMethod {
public:
  NISICA_COLD NegentropyAscent(const WhitenedData<S>& data, const DataSubset<S>& subset,
                               Matrix<S>& w)
      : data_(data), subset_(subset), w_(w), loss_(NegentropyLoss<S>(w.rows())) {
    move_if_higher(w, -infinity);
  }

  NISICA_COLD Measurement measure_point() override {
    return {evaluation_.value, compute_max_norm(Unitary::project(evaluation_.gradient)),
            std::exchange(evaluation_count_, 0)};
  }

  Review review_point(bool /*is_stopping*/) override {
    return has_settled_ ? Review::finished : Review::unchanged;
  }

  NISICA_COLD bool take_step() override {
    // The stages that follow converge from within this distance of an optimum.
    constexpr double settled_distance = 0.1;
    // Dependent sources gain less than this fraction per step for hundreds of steps.
    constexpr double min_relative_gain = 1e-3;
    const double previous = -evaluation_.value;
    const Matrix<S> rotation = nearest_unitary(compute_symmetric_update(evaluation_, true));
    Matrix<S> next = multiply_matrices(rotation, w_);
    if (has_stepped_ &&
        find_max(compute_row_norms(add_to_diagonal(rotation, -1))) < settled_distance) {
      w_ = std::move(next);
      return has_settled_ = true;
    }
    if (!move_if_higher(std::move(next), previous) && !take_damped_step(previous)) return false;
    has_settled_ =
        std::exchange(has_stepped_, true) &&
        -evaluation_.value - previous < min_relative_gain * (previous - sum_noncircularities());
    return true;
  }

private:
  /// The part of the sum that real rotations of real sources do not change. It can be a hundred
  /// times the rest.
  double sum_noncircularities() const {
    double sum = 0;
    if constexpr (ComplexScalar<S>) {
      for (Index i = 0; i < w_.rows(); ++i)
        sum += std::norm(evaluation_.pseudo_covariance(i, i)) / 2;
    }
    return sum;
  }

  NISICA_COLD bool take_damped_step(double previous) {
    constexpr int max_halving_count = 4;
    move_if_higher(w_, -infinity); // for the gradient of this point's own tangents
    // The preconditioner's least curvature is meant for a loss of order 1.
    const double scale = 1 / std::sqrt(2 * find_max(loss_.contrast.get_negentropies()));
    IcaEvaluation<S> scaled = evaluation_;
    scaled.gradient = scale_matrix(std::move(scaled.gradient), scale);
    scale_values(get_reals(scaled.slope), scale);
    scale_values(get_reals(scaled.conjugate_slope), scale);
    const Matrix<S> direction =
        precondition_rotation(scaled, {}, Unitary::project(scaled.gradient));
    double step = -1 / std::max(1.0, 2 * find_max(compute_row_norms(direction)));
    for (int halving = 0; halving <= max_halving_count; ++halving, step /= 2) {
      const Matrix<S> rotation = nearest_unitary(add_to_diagonal(scale_matrix(direction, step), 1));
      if (move_if_higher(multiply_matrices(rotation, w_), previous)) return true;
    }
    return false;
  }

  /// Moves to `w` if the sum there exceeds `limit`.
  NISICA_COLD bool move_if_higher(Matrix<S> w, double limit) {
    ++evaluation_count_;
    const PassSums<S> means = run_pass(data_, subset_.pass, loss_, subset_.include_rewhitening(w),
                                       PassOperand::outputs, NegentropyLoss<S>::statistic_count);
    NegentropyLoss<S> next(w.rows());
    next.update(means.rows.statistics);
    const double sum = compute_sum(next.get_negentropies());
    if (!(sum > limit)) return false;
    evaluation_.value = -sum;
    evaluation_.gradient = compute_adjoint(means.gradient_adjoint);
    evaluation_.slope = means.rows.slope;
    if constexpr (ComplexScalar<S>) {
      evaluation_.conjugate_slope = means.rows.conjugate_slope;
      evaluation_.pseudo_covariance = apply_congruence(w, subset_.pseudo_covariance);
    }
    loss_.contrast = std::move(next);
    w_ = std::move(w);
    return true;
  }

  const WhitenedData<S>& data_;
  const DataSubset<S>& subset_;
  Matrix<S>& w_;
  LossAdapter<S, NegentropyLoss<S>> loss_;
  IcaEvaluation<S> evaluation_;
  int evaluation_count_ = 0;
  bool has_stepped_ = false;
  bool has_settled_ = false;
};

} // namespace nisica::detail
