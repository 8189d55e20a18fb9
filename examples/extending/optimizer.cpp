// Optimizer: a user-defined step rule, with the library's stopping rule, report and callback.
#include <nisica/ica.hpp>

#include "demo.hpp"

// listing
struct HeavyBall {
  double momentum = 0.2;

  template <class S>
  struct Memory { // optional; cleared when a step fails or the objective changes
    nisica::Matrix<S> previous_step;
  };

  template <class S, class Objective>
  bool step(nisica::Walk<S, Objective>& walk, Memory<S>& memory) const {
    nisica::Matrix<S> direction = -walk.precondition(walk.here().gradient);
    if (memory.previous_step.size() > 0) direction += momentum * memory.previous_step;
    const auto step_size = walk.descend(direction, nisica::Armijo{});
    memory.previous_step = step_size.value_or(0) * direction;
    return step_size.has_value();
  }
};

int main() {
  const auto fit = nisica::ica(demo::make_data(), HeavyBall{});
  return fit.report.converged() && demo::check_separation(fit.model.unmixing()) ? 0 : 1;
}
// end
