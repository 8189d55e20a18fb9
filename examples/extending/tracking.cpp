// Follows a mixture that changes slowly, block by block.
#include <nisica/ica/fit.hpp>

#include "demo.hpp"

int main() {
  // The first two channels rotate by half a turn during the recording.
  Eigen::MatrixXd x = demo::make_data();
  for (nisica::Index t = 0; t < x.cols(); ++t) {
    const double angle = 3.14 * static_cast<double>(t) / static_cast<double>(x.cols());
    const std::complex<double> rotated = std::polar(1.0, angle) * std::complex(x(0, t), x(1, t));
    x.col(t).head(2) << rotated.real(), rotated.imag();
  }
  // listing
  constexpr nisica::Index block_size = 1000;
  Eigen::MatrixXd sources(x.rows(), x.cols());
  nisica::IcaOptions options{.keep_order = true};
  for (nisica::Index first = 0; first < x.cols(); first += block_size) {
    const auto block = x.middleCols(first, std::min(block_size, x.cols() - first));
    const auto fit = nisica::ica(block, options);
    sources.middleCols(first, block.cols()) = fit.model.forward(block);
    options.start = fit.model;
  }
  // end
  const Eigen::MatrixXd stationary = demo::make_data();
  const Eigen::MatrixXd expected = nisica::ica(stationary).model.forward(stationary);
  const double correlation =
      sources.lazyProduct(expected.transpose()).cwiseAbs().rowwise().maxCoeff().minCoeff() /
      static_cast<double>(x.cols());
  std::cout << "lowest correlation with the sources: " << correlation << '\n';
  return correlation > 0.9 ? 0 : 1;
}
