// nisica::ica_objective: the function that ICA minimizes, as a GroupObjective.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/ica/objective/any_objective.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/objective.hpp>

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace nisica {
namespace detail {

/// An objective with its own data, and with the controller that a fit would give it.
template <ParameterScalar S>
class StandaloneObjective {
public:
  virtual ~StandaloneObjective() = default;
  virtual std::unique_ptr<StandaloneObjective> clone() const = 0;
  virtual AnyObjective<S>& get_objective() = 0;
  virtual Review review(Matrix<S>& w, const IcaEvaluation<S>& evaluation, bool is_stopping) = 0;
};

template <ParameterScalar S>
std::unique_ptr<StandaloneObjective<S>>
make_standalone_objective(const ExecutionContext& context, const AnySource<S>& white,
                          const AnyContrast<S>& contrast, bool is_unitary);

/// Σᵢ E loss(yᵢ) − log |det W| for y = W z, where z is white.
///
/// The function is fixed between calls of `review`, which may switch a component's sign or refit
/// the contrast's parameters. Copies are independent, and may be used on different threads.
template <ParameterScalar S, Contrast<S> C, MatrixGroup G>
class ContrastObjective {
public:
  using Scalar = S;
  using Group = G;

  explicit ContrastObjective(std::unique_ptr<StandaloneObjective<S>> state)
      : state_(std::move(state)) {}
  ContrastObjective(const ContrastObjective& other) : state_(other.state_->clone()) {}
  ContrastObjective(ContrastObjective&&) noexcept = default;
  ~ContrastObjective() = default;

  ContrastObjective& operator=(ContrastObjective other) noexcept {
    state_.swap(other.state_);
    return *this;
  }

  const C& contrast() const {
    return static_cast<const ContrastAdapter<S, C>&>(get_objective().get_contrast()).contrast;
  }

  /// −1 for each component whose contrast is negated, and 1 for the others.
  const Vector<double>& signs() const { return get_objective().get_signs(); }
  /// The samples that evaluations have read, divided by the sample count.
  double passes() const { return get_objective().get_pass_count(); }
  AnyObjective<S>& get_objective() const { return state_->get_objective(); }

  /// The value, gradient and curvature at `w` (n x n). Throws InvalidInput for another shape.
  IcaEvaluation<S> operator()(const Matrix<S>& w) { return OnGroup{get_objective()}(w); }

  Matrix<S> precondition(const IcaEvaluation<S>& evaluation, const Matrix<S>& direction) const {
    return OnGroup{get_objective()}.precondition(evaluation, direction);
  }

  double resolution(const IcaEvaluation<S>& evaluation) const {
    return OnGroup::resolution(evaluation);
  }

  /// A refit may rescale the rows of `w`, unless it is constant.
  Review review(Matrix<S>& w, const IcaEvaluation<S>& evaluation, bool is_stopping) {
    return state_->review(w, evaluation, is_stopping);
  }

  Review review(const Matrix<S>& w, const IcaEvaluation<S>& evaluation, bool is_stopping) {
    Matrix<S> point = w;
    return review(point, evaluation, is_stopping);
  }

private:
  using OnGroup = ObjectiveOnGroup<S, G>;

  std::unique_ptr<StandaloneObjective<S>> state_;
};

} // namespace detail

/// The ICA objective of `contrast` on `white` (n x samples), as a GroupObjective for `minimize`. It
/// keeps its own copy of the matrix or source. `ica_objective<GeneralLinear>` removes the unitary
/// constraint.
///
/// Throws InvalidInput unless the data is white.
template <class Group = Unitary, SampleData X, Contrast<typename X::Scalar> C,
          class S = DoublePrecision<typename X::Scalar>>
  requires std::same_as<Group, Unitary> || std::same_as<Group, GeneralLinear>
detail::ContrastObjective<S, C, Group> ica_objective(const X& white, const C& contrast,
                                                     int threads = 0) {
  using Copy = std::conditional_t<SampleSource<X>, X, Matrix<typename X::Scalar>>;
  const auto context = detail::make_execution_context("ica_objective", white, threads);
  return context.run([&] {
    return detail::ContrastObjective<S, C, Group>(detail::make_standalone_objective(
        context, detail::AnySource(static_cast<Copy>(white)),
        *detail::make_any_contrast<S>(contrast), std::same_as<Group, Unitary>));
  });
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/ica/impl/objective.hpp>
#endif
