// The default fit's failure rate on random problems, by each factor that the problems vary,
// and the accuracy of its report.
// Usage: bench_robustness [PROBLEM_COUNT [FIRST_SEED [real|complex|other|held-out|report]]]
#include <nisica/parallel/thread_pool.hpp>

#include <report_accuracy.hpp>
#include <support/random_problems.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <vector>

namespace {

using namespace nisica;
using support::ProblemSet;

struct ProblemOutcome {
  std::array<std::string, 5> labels;
  bool is_solved = false;
  /// The report shows no problem.
  bool is_sound = false;
  std::string description;
};

template <ParameterScalar S>
ProblemOutcome solve_problem(ProblemSet set, Index seed) {
  const support::RandomProblem<S> problem(set, seed);
  try {
    const IcaFit<S> fit = problem.fit({.threads = 1});
    const IcaReport& report = fit.report;
    const bool is_sound = report.converged() && report.identifiable() &&
                          report.model_violation == ModelViolation::none;
    return {problem.labels, problem.is_solved(fit.model), is_sound,
            "rank " + std::to_string(report.rank) + ", " + std::to_string(report.left_out.size()) +
                " samples excluded of " +
                std::to_string(problem.x.cols() - std::ssize(problem.clean_samples)) +
                " corrupt, " + std::to_string(report.iterations) + " iterations" +
                (is_sound ? ", reported as sound" : "")};
  } catch (const InvalidInput& error) {
    return {problem.labels, false, false, error.what()};
  }
}

void print_failures(const std::string& name, ProblemSet set, Index count, Index first_seed) {
  std::vector<ProblemOutcome> outcomes(count);
  ThreadPool(0).for_each(count, [&](Index index) {
    outcomes[index] = (set == ProblemSet::complex ? solve_problem<Complex>
                                                  : solve_problem<double>)(set, first_seed + index);
  });
  std::printf("%s: %td of %td problems fail\n", name.c_str(),
              count - std::ranges::count(outcomes, true, &ProblemOutcome::is_solved), count);
  const auto count_outcomes = [&](bool is_solved, bool is_sound) {
    return std::ranges::count_if(outcomes, [&](const ProblemOutcome& outcome) {
      return outcome.is_solved == is_solved && outcome.is_sound == is_sound;
    });
  };
  std::printf("  %td are wrong and reported as sound; %td are solved and not reported so\n",
              count_outcomes(false, true), count_outcomes(true, false));
  for (std::size_t factor = 0; factor < outcomes[0].labels.size(); ++factor) {
    std::map<std::string, std::array<int, 2>> counts;
    for (const ProblemOutcome& outcome : outcomes)
      ++counts[outcome.labels[factor]][outcome.is_solved ? 1 : 0];
    for (const auto& [label, pair] : counts)
      std::printf("  %s: %.1f%%", label.c_str(), 100.0 * pair[0] / (pair[0] + pair[1]));
    std::printf("\n");
  }
  for (Index index = 0; index < count; ++index) {
    if (outcomes[index].is_solved) continue;
    std::printf("    seed %td; ", first_seed + index);
    for (const std::string& label : outcomes[index].labels) std::printf("%s; ", label.c_str());
    std::printf("%s\n", outcomes[index].description.c_str());
  }
}

} // namespace

int main(int argc, char** argv) try {
  const Index count = argc > 1 ? std::stol(argv[1]) : 1000;
  const Index first_seed = argc > 2 ? std::stol(argv[2]) : 0;
  detail::check_argument(count > 0, "PROBLEM_COUNT = ", count, " must be positive");
  for (const auto& [name, set] : {std::pair<std::string, ProblemSet>{"real", ProblemSet::real},
                                  {"complex", ProblemSet::complex},
                                  {"other", ProblemSet::other_real},
                                  {"held-out", ProblemSet::held_out}}) {
    if (argc <= 3 || name == argv[3]) print_failures(name, set, count, first_seed);
  }
  if (argc <= 3 || argv[3] == std::string("report")) {
    constexpr Index divisor = 10; // its tables have many rows
    report_accuracy::print_errors(detail::ceil_divide(count, divisor), first_seed);
    report_accuracy::print_identifiability(detail::ceil_divide(count, divisor), first_seed);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_robustness: %s\n", error.what());
  return 1;
}
