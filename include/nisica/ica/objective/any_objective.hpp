// The ICA objective as solvers and contrasts see it. It does not depend on the contrast's type, so
// each solver is compiled once for all contrasts.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/ica/objective/evaluation.hpp>
#include <nisica/ica/objective/preconditioner.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/optimize/group.hpp>

#include <concepts>
#include <utility>

namespace nisica::detail {

template <ParameterScalar S>
class AnyContrast;

/// The interface of IcaObjective, whose definition only the library's own code needs.
template <ParameterScalar S>
class AnyObjective {
public:
  virtual ~AnyObjective() = default;
  /// Omits the term −log |det W|. Throws InvalidInput unless `w` is n x n.
  virtual IcaEvaluation<S> evaluate(const Matrix<S>& w) = 0;
  virtual const AnyContrast<S>& get_contrast() const = 0;
  /// −1 for each component whose contrast is negated, and 1 for the others.
  virtual const Vector<double>& get_signs() const = 0;
  /// See preconditioner.hpp.
  virtual const Matrix<double>& get_slope_covariance() const = 0;
  /// The samples that this objective has read, divided by the sample count.
  virtual double get_pass_count() const = 0;
  /// The outputs of `w` on a subsample, for a contrast that cannot be fitted from sums.
  virtual Matrix<S> sample_outputs(const Matrix<S>& w) const = 0;
  virtual int get_threads() const = 0;
};

/// A GroupObjective that refers to `objective`.
template <ParameterScalar S, MatrixGroup G>
struct ObjectiveOnGroup {
  using Scalar = S;
  using Group = G;

  AnyObjective<S>& objective;

  IcaEvaluation<S> operator()(const Matrix<S>& w) const {
    IcaEvaluation<S> evaluation = objective.evaluate(w);
    if constexpr (std::same_as<G, GeneralLinear>) {
      evaluation.value -= compute_log_jacobian(w);
      evaluation.gradient = add_to_diagonal(std::move(evaluation.gradient), -reals_per_scalar<S>);
    }
    return evaluation;
  }

  Matrix<S> precondition(const IcaEvaluation<S>& evaluation, const Matrix<S>& direction) const {
    if constexpr (std::same_as<G, Unitary>) {
      return precondition_rotation(evaluation, objective.get_slope_covariance(), direction);
    } else {
      return precondition_general_step(evaluation, objective.get_slope_covariance(), direction);
    }
  }

  static double resolution(const IcaEvaluation<S>& evaluation) {
    return evaluation.magnitude * evaluation.relative_error;
  }
};

/// Adds the statistics of a tile of either precision to `sums` (statistic_count x rows).
template <ParameterScalar S>
struct StatisticsFunction {
  Index statistic_count;
  FunctionRef<void(Tile<S>, Matrix<double>& sums)> gather_double;
  FunctionRef<void(Tile<SinglePrecision<S>>, Matrix<double>& sums)> gather_single;
};

struct StatisticMeans {
  Matrix<double> means;
  Index sample_count;
};

/// One pass over the outputs of `w`, on the objective's current samples.
template <ParameterScalar S>
StatisticMeans compute_statistic_means(const AnyObjective<S>& objective, const Matrix<S>& w,
                                       const StatisticsFunction<S>& statistics);

} // namespace nisica::detail
