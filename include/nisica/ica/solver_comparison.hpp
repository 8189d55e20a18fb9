// Compares solvers on one's own data and contrast.
#pragma once

#include <nisica/ica/fit.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace nisica {

template <std::copy_constructible Solver>
struct NamedSolver {
  std::string name;
  Solver solver;
};

template <class Solver>
NamedSolver(std::string, Solver) -> NamedSolver<Solver>;

struct ComparisonOptions {
  /// Start k has the seed `ica.seed` + k, or is `ica.start` if that is given.
  int start_count = 5;
  IcaOptions ica = {};
};

/// The fits of one solver.
struct SolverRuns {
  std::string name;
  /// One per start. Each holds its `history`.
  std::vector<IcaReport> reports = {};
};

/// One entry per solver, in the order of the arguments. It prints as a table.
struct SolverComparison {
  std::vector<SolverRuns> solvers;
};

/// Writes a Markdown table of each solver's medians over the starts.
inline std::ostream& operator<<(std::ostream& out, const SolverComparison& comparison) {
  constexpr int width = 12;
  std::size_t name_width = std::string_view("solver").size();
  for (const SolverRuns& runs : comparison.solvers)
    name_width = std::max(name_width, runs.name.size());
  const auto print_row = [&](std::string name, const auto&... cells) {
    name.resize(name_width, ' ');
    out << "| " << name << " |";
    ((out << ' ' << std::setw(width) << cells << " |"), ...);
    out << '\n';
  };
  print_row("solver", "converged", "seconds", "iterations", "passes", "value", "gradient");
  const std::string rule(width, '-');
  print_row(std::string(name_width, '-'), rule, rule, rule, rule, rule, rule);
  for (const auto& runs : comparison.solvers) {
    const std::vector<IcaReport>& reports = runs.reports;
    if (reports.empty()) continue;
    const auto compute_median = [&](auto member) {
      std::vector<double> values(reports.size());
      for (std::size_t k = 0; k < reports.size(); ++k) values[k] = reports[k].*member;
      return detail::select_percentile(values, 50);
    };
    print_row(runs.name,
              std::to_string(std::ranges::count_if(reports, &IcaReport::converged)) + " of " +
                  std::to_string(reports.size()),
              compute_median(&IcaReport::seconds), compute_median(&IcaReport::iterations),
              compute_median(&IcaReport::passes), compute_median(&IcaReport::value),
              compute_median(&IcaReport::gradient_norm));
  }
  return out;
}

/// Runs `ica(x, contrast, solver, options.ica)` for each of `solvers`, from the same starts. The
/// solvers take turns, so that a change in the machine's load affects them alike.
///
/// Throws InvalidInput where `ica` does, or unless `options.start_count` is positive.
template <SampleData X, Contrast<typename X::Scalar> C,
          detail::IcaSolver<typename X::Scalar, C>... Solvers>
SolverComparison compare_solvers(const X& x, const C& contrast, const ComparisonOptions& options,
                                 const NamedSolver<Solvers>&... solvers) {
  detail::check_argument(options.start_count > 0,
                         "compare_solvers: start_count = ", options.start_count,
                         " must be positive");
  SolverComparison comparison{{SolverRuns{solvers.name}...}};
  IcaOptions fit_options = options.ica;
  for (int start = 0; start < options.start_count; ++start) {
    fit_options.seed =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(options.ica.seed) + start);
    auto runs = comparison.solvers.begin();
    (runs++->reports.push_back(ica(x, contrast, solvers.solver, fit_options).report), ...);
  }
  return comparison;
}

} // namespace nisica
