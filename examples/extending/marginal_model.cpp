// MarginalModel: validates a Student-t model, and uses it as the ICA likelihood.
#include <nisica/checks.hpp>
#include <nisica/ica.hpp>

#include "demo.hpp"
#include "student_t.hpp"

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  // listing
  const auto normalization_check = nisica::check_normalised(StudentT{});
  const auto score_check = nisica::check_score(StudentT{}, Eigen::VectorXd::LinSpaced(11, -5, 5));
  const auto fit = nisica::ica(x, nisica::Likelihood<StudentT>{}, nisica::Lbfgs{});
  // end
  std::cout << normalization_check << score_check << fit.report;
  if (!normalization_check || !score_check) return 1;
  return fit.report.converged() && demo::check_separation(fit.model.unmixing()) ? 0 : 1;
}
