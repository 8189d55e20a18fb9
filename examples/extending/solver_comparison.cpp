// Compares solvers on one problem, from the same starts.
#include <nisica/ica.hpp>

#include "demo.hpp"

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  // listing
  using nisica::NamedSolver;
  const auto comparison = nisica::compare_solvers(x, nisica::LogCosh{}, {.start_count = 3},
                                                  NamedSolver{"FastICA", nisica::FastIca{}},
                                                  NamedSolver{"L-BFGS", nisica::Lbfgs{}});
  std::cout << comparison;
  const auto& history = comparison.solvers[1].reports[0].history; // of L-BFGS, from the first start
  // end
  return history.back().gradient_norm < 1e-6 ? 0 : 1;
}
