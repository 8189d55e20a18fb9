// Separates sound with delays, by a source model of one's own.
#include <nisica/iva.hpp>

#include <cmath>
#include <iostream>

// listing
/// A Student-t distribution of each frame, with a loss of 2 log(scale + its mean power).
struct StudentFrames {
  float scale = 0.1F;

  double compute_weights(nisica::Spectrogram powers, nisica::Random& /*random*/) const {
    double loss = 0;
    for (auto frame : powers.colwise()) {
      const float variance = scale + frame.mean();
      loss += 2 * std::log(variance);
      frame.setConstant(2 / variance);
    }
    return loss / static_cast<double>(powers.cols());
  }
};
// end

int main() {
  constexpr nisica::Index sample_count = 20'000;
  nisica::Random random(1);
  Eigen::MatrixXd sources = random.gaussian(2, sample_count);
  for (nisica::Index first = 0; first < sample_count; first += 1000) {
    for (auto source : sources.rowwise())
      source.segment(first, 1000) *= std::pow(random.uniform(), 3);
  }
  Eigen::MatrixXd x = sources;
  x.rightCols(sample_count - 5) += 0.7 * sources.colwise().reverse().leftCols(sample_count - 5);

  const auto fit =
      nisica::iva(x, StudentFrames{}, nisica::PairwiseProjection{}, {.frame_length = 256});
  const Eigen::MatrixXd y = fit.model.forward(x);
  const double error =
      (y.rowwise() - sources.row(0)).rowwise().norm().minCoeff() / sources.row(0).norm();
  std::cout << fit.report << "relative error of source 0: " << error << '\n';
  return error < 0.1 ? 0 : 1;
}
