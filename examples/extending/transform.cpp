// Transform: one level of the Haar wavelet, checked, chained with whitening, and measured.
#include <nisica/checks.hpp>
#include <nisica/measure.hpp>
#include <nisica/transform.hpp>

#include "demo.hpp"

// listing
struct Haar {
  static Eigen::MatrixXd forward(const Eigen::MatrixXd& x) {
    Eigen::MatrixXd y(x.rows(), x.cols());
    for (Eigen::Index i = 0; i < x.rows(); i += 2) {
      y.row(i) = x.row(i) + x.row(i + 1);
      y.row(i + 1) = x.row(i) - x.row(i + 1);
    }
    return y;
  }

  static Eigen::MatrixXd inverse(const Eigen::MatrixXd& y) { return forward(y) / 2; }
  static double log_jacobian(const Eigen::MatrixXd& x) {
    return std::log(2) * double(x.rows()) / 2;
  }
};

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  const auto transform = nisica::chain(Haar{}, nisica::whiten(Haar::forward(x)));
  const double change = nisica::multi_information_change(transform, x);
  std::cout << "multi-information changes by " << change << " nats per sample\n";
  return change < 0 && nisica::check_round_trip(transform, x) &&
                 nisica::check_log_jacobian(transform, x.leftCols(3))
             ? 0
             : 1;
}
// end
