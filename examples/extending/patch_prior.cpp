// Denoises an image with a prior of one's own.
#include <nisica/image/psnr.hpp>
#include <nisica/restoration.hpp>

#include <Eigen/LU>

#include <cmath>
#include <iostream>

// listing
struct GaussianPrior {
  Eigen::MatrixXd covariance;

  nisica::Index dimensions() const { return covariance.rows(); }

  nisica::Denoiser make_denoiser(const Eigen::MatrixXd& noise_covariance) const {
    return [this, noise_covariance](const Eigen::MatrixXf& noisy, double deviation) {
      const Eigen::MatrixXd total = covariance + deviation * deviation * noise_covariance;
      const Eigen::MatrixXd wiener_filter = covariance * total.inverse();
      return Eigen::MatrixXf(wiener_filter.cast<float>().lazyProduct(noisy));
    };
  }
};
// end

int main() {
  const Eigen::MatrixXd wave = Eigen::ArrayXd::LinSpaced(40, 0, 6).sin().matrix().replicate(1, 40);
  const nisica::Image clean(wave);
  const nisica::Image noisy(wave + 0.1 * nisica::Random(1).gaussian(40, 40));
  GaussianPrior prior{Eigen::MatrixXd(16, 16)}; // of 4 x 4 patches
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j) {
      const int row_distance = i / 4 - j / 4;
      prior.covariance(i, j) = std::pow(0.995, std::hypot(row_distance, i % 4 - j % 4)) / 2;
    }
  }
  const double gain = nisica::compute_psnr(nisica::denoise(noisy, prior, 0.1), clean) -
                      nisica::compute_psnr(noisy, clean);
  std::cout << "gain: " << gain << " dB\n";
  return gain > 5 ? 0 : 1;
}
