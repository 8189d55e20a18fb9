// Separates a sine from a square wave.
// listing
#include <nisica/ica/fit.hpp>

#include <iostream>

int main() {
  const Eigen::ArrayXd t = Eigen::ArrayXd::LinSpaced(5000, 0, 100);
  Eigen::MatrixXd x(2, t.size()); // one sample per column
  x.row(0) = t.sin() + 0.5 * (2.7 * t).sin().sign();
  x.row(1) = t.sin() - 0.8 * (2.7 * t).sin().sign();

  const auto fit = nisica::ica(x);
  const Eigen::MatrixXd sources = fit.model.forward(x);
  std::cout << fit.report << "mixing:\n" << fit.model.mixing() << '\n';
  return fit.report.converged() ? 0 : 1;
}
// end
