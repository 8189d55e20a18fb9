// Operations on a fitted model: explained variance, component removal and component matching.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/source.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/assignment.hpp>
#include <nisica/transform/linear.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica {
namespace detail {

template <ParameterScalar S>
Vector<double> compute_variance_fractions(const ExecutionContext& context,
                                          const LinearMap<S>& model, const AnySource<S>& x);

template <ParameterScalar S>
std::vector<Index> group_sampled_rows(const ExecutionContext& context, const AnySource<S>& y,
                                      const std::vector<Index>& sizes);

} // namespace detail

/// Returns, for each component of `model`, the variance of its contribution to `x` (channels ×
/// samples) as a fraction of the total. The fractions sum to 1 if the sources are uncorrelated in
/// `x` and the model has the rank of `x`. Outliers that the fit excluded are ignored. `threads` = 0
/// uses one thread per core. Throws InvalidInput if `x` has the wrong row count or a non-finite
/// value.
template <ParameterScalar S, detail::DataFor<S> X>
Vector<double> explained_variance(const LinearMap<S>& model, const X& x, int threads = 0) {
  detail::check_row_count("explained_variance", model.inputs(), x.rows(), x.cols());
  const auto context = detail::make_execution_context("explained_variance", x, threads);
  return context.run(
      [&] { return detail::compute_variance_fractions(context, model, detail::AnySource(x)); });
}

/// Returns `x` (channels × samples) minus the contribution of the components with the given
/// indices. Dimensions that the fit discarded are preserved, and `x` need not be the fitted data.
/// Throws InvalidInput if `x` has the wrong row count or an index is out of range.
template <ParameterScalar S, detail::DataFor<S> X>
Matrix<typename X::Scalar> remove_components(const LinearMap<S>& model, const X& x,
                                             std::vector<Index> components, int threads = 0) {
  detail::check_row_count("remove_components", model.inputs(), x.rows(), x.cols());
  for (const Index component : components) {
    detail::check_argument(component >= 0 && component < model.outputs(),
                           "remove_components: component ", component, " must be from 0 to ",
                           model.outputs() - 1);
  }
  std::ranges::sort(components);
  components.erase(std::unique(components.begin(), components.end()), components.end());
  const Matrix<S> contribution =
      detail::multiply_matrices(detail::select_columns(model.mixing(), components),
                                detail::select_rows(model.unmixing(), components));
  const Matrix<S> projection = detail::add_to_diagonal(detail::scale_matrix(contribution, -1), 1);
  return detail::apply_affine<typename X::Scalar>({"remove_components", threads},
                                                  {projection, model.mean(), model.mean()},
                                                  detail::AnySource(x));
}

/// Returns a permutation of the rows of the sources `y` (components × samples), in which
/// consecutive groups of `sizes` rows have correlated magnitudes: an order for an LpTree's leaves,
/// or for a warm start of Subspaces. It uses at most 20,000 samples. Throws InvalidInput unless the
/// sizes are positive and sum to the row count, or if `y` is empty or one of those samples is not
/// finite.
template <SampleData Y>
std::vector<Index> group_components(const Y& y, const std::vector<Index>& sizes) {
  const auto context = detail::make_execution_context("group_components", y, 1);
  return context.run(
      [&] { return detail::group_sampled_rows(context, detail::AnySource(y), sizes); });
}

/// Source `first` of one model is approximately `factor` times source `second` of another.
template <ParameterScalar S>
struct ComponentMatch {
  Index first;
  Index second;
  /// A sign, or a complex number of modulus 1.
  S factor;
  /// From 0 to 1: the magnitude of the two sources' correlation, if they come from the same data.
  double similarity;
};

/// Returns the one-to-one matching of two models' components that maximizes the sum of
/// similarities, in the order of the model with fewer components. Throws InvalidInput unless both
/// models have the same, positive channel count.
template <ParameterScalar S>
std::vector<ComponentMatch<S>> match_components(const LinearMap<S>& first,
                                                const LinearMap<S>& second) {
  detail::check_argument(first.inputs() == second.inputs() && first.inputs() > 0,
                         "match_components: first.inputs() = ", first.inputs(),
                         " and second.inputs() = ", second.inputs(), " must be equal and positive");
  // Each model's sources in terms of the other's. The geometric mean of the two does not depend on
  // the sources' scales.
  const Matrix<S> second_to_first = detail::multiply_matrices(first.unmixing(), second.mixing());
  const Matrix<S> first_to_second = detail::multiply_matrices(second.unmixing(), first.mixing());
  const Matrix<double> similarity =
      detail::make_matrix<double>(first.outputs(), second.outputs(), [&](Index i, Index j) {
        return std::min(
            std::sqrt(std::abs(second_to_first(i, j)) * std::abs(first_to_second(j, i))), 1.0);
      });
  const bool is_first_smaller = similarity.rows() <= similarity.cols();
  const std::vector<Index> assignment = detail::solve_assignment(
      is_first_smaller ? similarity : detail::transpose_matrix(similarity));
  std::vector<ComponentMatch<S>> matches;
  for (Index k = 0; k < std::ssize(assignment); ++k) {
    const Index i = is_first_smaller ? k : assignment[k];
    const Index j = is_first_smaller ? assignment[k] : k;
    const S coefficient = second_to_first(i, j);
    matches.push_back(
        {i, j, coefficient == S{} ? S{1} : coefficient / std::abs(coefficient), similarity(i, j)});
  }
  return matches;
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/ica/impl/components.hpp>
#endif
