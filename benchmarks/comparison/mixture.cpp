// Times a default Mixture<MultivariateGaussian> for mixtures.py.
//
//     comparison_mixture TRAIN.npy TEST.npy COMPONENT_COUNT THREAD_COUNT
//
// Prints the median seconds of a whole fit, and the mean log-density of the test samples.
#include <nisica/density/mixture.hpp>
#include <nisica/io/npy.hpp>

#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  using namespace nisica;
  detail::check_argument(
      argc == 5, "usage: comparison_mixture TRAIN.npy TEST.npy COMPONENT_COUNT THREAD_COUNT");
  const Matrix<double> train = load_npy(argv[1]);
  const Matrix<double> test = load_npy(argv[2]);
  const MixtureOptions options{.component_count = std::stoi(argv[3]),
                               .threads = std::stoi(argv[4])};
  std::vector<double> durations;
  double log_likelihood = 0;
  while (std::accumulate(durations.begin(), durations.end(), 0.0) < 0.2) {
    const auto start_time = std::chrono::steady_clock::now();
    const auto mixture = Mixture<MultivariateGaussian>::fit(train, options);
    durations.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count());
    log_likelihood = mixture.log_density(test).mean();
  }
  std::ranges::sort(durations);
  std::cout.precision(10);
  std::cout << durations[(durations.size() - 1) / 2] << ' ' << log_likelihood << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
