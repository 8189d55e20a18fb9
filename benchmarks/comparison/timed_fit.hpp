// The command-line protocol between implementations.py and a C++ implementation:
//
//     PROGRAM X.npy UNMIXING.npy SEED TOLERANCE THREAD_COUNT CONFIGURATION
//
// The program fits X.npy, writes UNMIXING.npy, and prints the fit's time in seconds.
#pragma once

#include <nisica/io/npy.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

namespace comparison {

struct FitArguments {
  Eigen::MatrixXd x; ///< channels x samples
  int seed;
  double tolerance; ///< The implementation's own stopping threshold.
  int thread_count;
  std::string configuration;
};

/// The timed work. It returns the unmixing matrix.
using FitFunction = std::function<Eigen::MatrixXd()>;

/// Implements main(). `prepare_fit` converts the data, which is not timed.
inline int run_timed_fit(int argc, char** argv,
                         const std::function<FitFunction(const FitArguments&)>& prepare_fit) try {
  if (argc != 7) {
    throw nisica::InvalidInput(
        "usage: PROGRAM X.npy UNMIXING.npy SEED TOLERANCE THREAD_COUNT CONFIGURATION");
  }
  const FitArguments arguments{nisica::load_npy(argv[1]), std::stoi(argv[3]), std::stod(argv[4]),
                               std::stoi(argv[5]), argv[6]};
  const FitFunction run_fit = prepare_fit(arguments);
  constexpr double min_total_seconds = 0.2; // a shorter fit is repeated, and the median reported
  Eigen::MatrixXd unmixing;
  std::vector<double> durations;
  double total_seconds = 0;
  while (total_seconds < min_total_seconds) {
    const auto start_time = std::chrono::steady_clock::now();
    unmixing = run_fit();
    durations.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count());
    total_seconds += durations.back();
  }
  std::ranges::sort(durations);
  nisica::save_npy(argv[2], unmixing);
  std::cout << durations[(durations.size() - 1) / 2] << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

} // namespace comparison
