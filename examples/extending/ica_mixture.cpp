// Chooses the number of ICA models in a recording, by the likelihood of held-out blocks.
#include <nisica/ica/density.hpp>

#include "demo.hpp"

int main() {
  // Two regimes, which mix the same sources differently.
  Eigen::MatrixXd x = demo::make_data();
  x.rightCols(x.cols() / 2).colwise().reverseInPlace();
  // listing
  constexpr nisica::Index block_size = 100; // shorter than a regime
  Eigen::VectorXd is_training(x.cols());    // the weight 0 holds out every fourth block
  for (nisica::Index t = 0; t < x.cols(); ++t) is_training(t) = t / block_size % 4 == 3 ? 0 : 1;

  std::vector<double> scores;
  for (const nisica::Index count : {1, 2, 3}) {
    const auto mixture = nisica::Mixture<nisica::IcaDensity<>>::fit(
        x, is_training, {.component_count = count, .block_size = block_size});
    const Eigen::VectorXd blocks = mixture.compute_block_log_density(x, block_size);
    double& score = scores.emplace_back();
    for (nisica::Index block = 3; block < blocks.size(); block += 4) score += blocks(block);
    std::cout << count << " models: " << score << " nats\n";
  }
  // end
  return scores[1] > scores[0] + 100 && scores[2] < scores[1] + 10 ? 0 : 1;
}
