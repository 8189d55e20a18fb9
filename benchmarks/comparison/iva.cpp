// Times nisica::iva for audio.py.
//
//     comparison_iva X.npy Y.npy SEED THREAD_COUNT default|ilrma
//
// Writes the sources to Y.npy. Prints the seconds from signals to sources, and of one iteration.
// `ilrma` is the peer's method: 50 iterative projections with a rank of 2, on frames of 4,096
// samples.
#include <nisica/io/npy.hpp>
#include <nisica/iva.hpp>

#include <chrono>
#include <exception>
#include <iostream>
#include <string>

int main(int argc, char** argv) try {
  using namespace nisica;
  detail::check_argument(argc == 6,
                         "usage: comparison_iva X.npy Y.npy SEED THREAD_COUNT default|ilrma");
  const Matrix<double> x = load_npy(argv[1]);
  const bool is_default = argv[5] == std::string("default");
  const IvaOptions options{.frame_length = is_default ? 0 : 4096,
                           .seed = std::stoi(argv[3]),
                           .threads = std::stoi(argv[4])};
  const auto start_time = std::chrono::steady_clock::now();
  const IvaFit fit =
      is_default ? iva(x, options) : iva(x, LowRankVariance(2), IterativeProjection{}, options);
  const Matrix<double> y = fit.model.forward(x, options.threads);
  const std::chrono::duration<double> duration = std::chrono::steady_clock::now() - start_time;
  save_npy(argv[2], y);
  const std::vector<Progress>& history = fit.report.history;
  std::cout << duration.count() << ' '
            << (history[history.size() - 2].seconds - history[0].seconds) /
                   (fit.report.iterations - 1)
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
