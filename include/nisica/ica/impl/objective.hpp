// The definitions for ica/objective.hpp.
#pragma once

#include <nisica/ica/driver/stage_controller.hpp>
#include <nisica/ica/objective.hpp>
#include <nisica/transform/compute_whitener.hpp>

#include <memory>

namespace nisica::detail {

template <ParameterScalar S>
class ControlledObjective final : public StandaloneObjective<S> {
public:
  ControlledObjective(const WhitenedData<S>& data, const AnyContrast<S>& contrast, bool is_unitary)
      : objective_(data, contrast, is_unitary) {
    constexpr double gradient_tolerance = 1e-5;
    objective_.set_subset(
        *make_subset(data, data.get_passes().select_exact_pass(gradient_tolerance)));
  }

  std::unique_ptr<StandaloneObjective<S>> clone() const override {
    return std::unique_ptr<StandaloneObjective<S>>(new ControlledObjective(*this));
  }

  AnyObjective<S>& get_objective() override { return objective_; }

  Review review(Matrix<S>& w, const IcaEvaluation<S>& evaluation, bool is_stopping) override {
    return controller_.review_point(objective_, w, evaluation, is_stopping);
  }

private:
  IcaObjective<S> objective_;
  StageController<S> controller_;
};

template <ParameterScalar S>
[[gnu::noinline]] std::unique_ptr<StandaloneObjective<S>>
make_standalone_objective(const ExecutionContext& context, const AnySource<S>& white,
                          const AnyContrast<S>& contrast, bool is_unitary) {
  check_shape(context, white, 0);
  WhitenedData<S> data(context, white, make_identity_whitener(context, white), 0);
  if (white.is_single_precision()) data.fill_cache();
  return std::unique_ptr<StandaloneObjective<S>>(
      new ControlledObjective<S>(data, contrast, is_unitary));
}

NISICA_PRECOMPILE(make_standalone_objective);

} // namespace nisica::detail
