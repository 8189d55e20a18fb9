// Saves one real problem of the robustness benchmark: x.npy, and sources.npy, which is NaN at the
// corrupt samples.
#include <nisica/io/npy.hpp>

#include <support/random_problems.hpp>

#include <filesystem>
#include <iostream>
#include <string>

using namespace nisica;

int main(int argc, char** argv) try {
  if (argc != 3) throw InvalidInput("usage: comparison_problem SEED OUTPUT_DIRECTORY");
  const support::RandomProblem<double> problem(support::ProblemSet::real, std::stol(argv[1]));
  const std::filesystem::path directory = argv[2];
  Matrix<double> sources = problem.sources * std::nan("");
  for (const Index t : problem.clean_samples) sources.col(t) = problem.sources.col(t);
  save_npy(directory / "x.npy", problem.x);
  save_npy(directory / "sources.npy", sources);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
