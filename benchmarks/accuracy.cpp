// Separation accuracy of each method: real and complex benchmarks, beside the Cramér-Rao bound, and
// the mutual information reduction of $NISICA_DATA/signals/eeg.npy if that file exists.
#include <nisica/ica.hpp>
#include <nisica/io/npy.hpp>
#include <nisica/measure/multi_information.hpp>
#include <nisica/parallel/thread_pool.hpp>

#include <support/bach_jordan.hpp>
#include <support/complex_problems.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

namespace {

using namespace nisica;

struct Method {
  const char* name;
  std::function<IcaFit<double>(const Matrix<double>&, const IcaOptions&)> fit;
};

template <class... Choices>
Method make_method(const char* name, const Choices&... choices) {
  return {name, [=](const Matrix<double>& x, const IcaOptions& options) {
            return ica(x, choices..., options);
          }};
}

/// Returns E ψ² of a Bach-Jordan distribution. It is infinite for the two whose density jumps.
double compute_fisher_information(char name) {
  if (name == 'c' || name == 'e') return HUGE_VAL;
  constexpr double step = 1e-3;
  const auto root = [&](int i) {
    return std::sqrt(support::compute_bach_jordan_density(name, i * step));
  };
  double sum = 0; // E ψ² = 4 ∫ (d√p / dy)²
  for (int i = -30000; i < 30000; ++i) sum += std::pow(root(i + 1) - root(i), 2);
  return 4 * sum / step;
}

/// Returns the expected error of an efficient estimator on `problem`, to first order in 1/√N. Entry
/// (i, j) of W A is then Gaussian with variance hⱼ / (hᵢ hⱼ − 1) / N, for Fisher informations h.
double compute_error_bound(const support::BachJordanProblem& problem) {
  static const auto informations = [] {
    std::array<double, support::bach_jordan_count> values{};
    for (char name = 'a'; double& value : values) value = compute_fisher_information(name++);
    return values;
  }();
  const auto sample_count = static_cast<double>(problem.mixture.x.cols());
  double sum = 0;
  for (const char& first : problem.names) {
    for (const char& second : problem.names) {
      if (&first == &second) continue;
      const double variance = 1 / (informations[first - 'a'] - 1 / informations[second - 'a']);
      sum += std::sqrt(2 / std::numbers::pi * variance / sample_count);
    }
  }
  return 100 * sum / static_cast<double>(problem.names.size());
}

/// Fits `problem_count` problems with each method, and prints the mean errors. For two sources it
/// also prints them by distribution.
void run_bach_jordan(const std::vector<Method>& methods, Index source_count, Index sample_count,
                     Index problem_count, Index first_seed) {
  const Index method_count = std::ssize(methods);
  Matrix<double> errors(method_count + 1, problem_count); // the last row is the bound
  Matrix<double> failures = Matrix<double>::Zero(method_count + 1, problem_count);
  ThreadPool(0).for_each(problem_count, [&](Index index) {
    const Index seed = first_seed * support::bach_jordan_count + index;
    const auto problem = support::make_bach_jordan_problem(source_count, sample_count, seed);
    for (Index row = 0; const Method& method : methods) {
      const IcaFit<double> fit = method.fit(problem.mixture.x, {.seed = seed, .threads = 1});
      errors(row, index) = problem.compute_error(fit.model.unmixing());
      failures(row++, index) = fit.report.converged() ? 0 : 1;
    }
    errors(method_count, index) = compute_error_bound(problem);
  });
  std::printf("\nBach-Jordan, %td x %td, %td fits\n%-28s %6s %6s %11s", source_count, sample_count,
              problem_count, "", "error", "s.e.", "unconverged");
  const int column_count = source_count == 2 ? support::bach_jordan_count : 0;
  for (int k = 0; k < column_count; ++k) std::printf(" %4c", 'a' + k);
  for (Index row = 0; row <= method_count; ++row) {
    const Vector<double> values = errors.row(row);
    std::printf("\n%-28s %6.2f %6.2f %11.0f",
                row < method_count ? methods[row].name : "Cramer-Rao bound", values.mean(),
                (values.array() - values.mean()).matrix().norm() /
                    static_cast<double>(problem_count),
                failures.row(row).sum());
    for (int k = 0; k < column_count; ++k) {
      const double mean = values(Eigen::seq(k, problem_count - 1, column_count)).mean();
      std::printf(" %4.1f", mean);
    }
  }
  std::printf("\n");
}

/// Prints the mean interference in dB on each kind of complex problem, and the mean time.
void print_complex_row(
    const char* name, Index problem_count, Index first_seed,
    const std::function<double(const support::ComplexProblem&)>& compute_interference) {
  using enum support::ComplexProblemKind;
  std::printf("%-36s", name);
  for (const auto kind : {qam_orders, modulations, generalized_gaussians}) {
    Matrix<double> results(2, problem_count);
    ThreadPool(0).for_each(problem_count, [&](Index index) {
      const support::ComplexProblem problem(kind, first_seed + index);
      const auto start = std::chrono::steady_clock::now();
      results(0, index) = compute_interference(problem);
      results(1, index) =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    });
    std::printf(" %8.1f (%5.1f ms)", 10 * std::log10(results.row(0).mean()),
                1000 * results.row(1).mean());
  }
  std::printf("\n");
}

void run_complex_problems(Index problem_count, Index first_seed) {
  std::printf("\nComplex, interference in dB, %td fits\n%-36s %19s %19s %19s\n", problem_count, "",
              "QAM orders", "modulations", "gen. Gaussians");
  const auto print_method = [&](const char* name, const auto&... choices) {
    print_complex_row(name, problem_count, first_seed, [&](const support::ComplexProblem& problem) {
      return problem.compute_interference(
          ica(problem.x, choices..., {.threads = 1}).model.unmixing());
    });
  };
  print_method("Default");
  print_method("Noncircular", Noncircular{});
  print_method("Polar, Unconstrained", Likelihood<Polar<LogSpline, VonMises>>{}, Unconstrained{});
  print_method("ComplexLogSpline, Unconstrained", Likelihood<ComplexLogSpline>{}, Unconstrained{});
  print_complex_row("Cramer-Rao bound", problem_count, first_seed,
                    &support::ComplexProblem::compute_bound);
}

void run_eeg(const std::vector<Method>& methods, Index seed) {
  const char* const directory = std::getenv("NISICA_DATA");
  const auto path =
      std::filesystem::path(directory != nullptr ? directory : "") / "signals/eeg.npy";
  if (!std::filesystem::exists(path)) {
    std::printf("\nEEG: skipped, since $NISICA_DATA/signals/eeg.npy does not exist\n");
    return;
  }
  Matrix<double> x = load_npy<double>(path);
  if (x.rows() > x.cols()) x.transposeInPlace();
  const auto compute_bits = [&](const LinearMap<double>& model) {
    return mutual_information_reduction(model, x) / std::numbers::ln2;
  };
  std::printf("\nEEG, %td x %td: mutual information reduction, in bits per sample\n%-28s %7.3f\n",
              x.rows(), x.cols(), "PCA", compute_bits(whiten(x)));
  for (const Method& method : methods) {
    const auto start = std::chrono::steady_clock::now();
    const IcaFit<double> fit = method.fit(x, {.seed = seed});
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("%-28s %7.3f %7.3f s %6.0f passes, %s\n", method.name, compute_bits(fit.model),
                time.count(), fit.report.passes,
                std::string(describe_status(fit.report.status)).c_str());
  }
}

} // namespace

int main(int argument_count, char** arguments) try {
  const auto get_argument = [&](int index, Index default_value) -> Index {
    return index < argument_count ? std::stol(arguments[index]) : default_value;
  };
  const Index repeat_count = get_argument(1, 10);
  const Index first_seed = get_argument(2, 0);
  if (argument_count > 3 || repeat_count < 0 || first_seed < 0)
    throw InvalidInput("an argument is out of range");
  std::vector<Method> methods{
      make_method("Default"), make_method("LogCosh", LogCosh{}), make_method("Jade", Jade{}),
      make_method("LogSpline", Likelihood<LogSpline>{}),
      make_method("LogSpline, Unconstrained", Likelihood<LogSpline>{}, Unconstrained{})};
  if (repeat_count > 0) {
    run_bach_jordan(methods, 2, 1000, 180 * repeat_count, first_seed);
    run_bach_jordan(methods, 4, 1000, 20 * repeat_count, first_seed);
    run_bach_jordan(methods, 8, 2000, 8 * repeat_count, first_seed);
    run_complex_problems(5 * repeat_count, first_seed);
  }
  // The Bach-Jordan sources have no temporal structure, which is all that SOBI uses.
  methods.push_back(make_method("Sobi", Sobi{}));
  run_eeg(methods, first_seed);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\nUsage: bench_accuracy [REPEAT_COUNT=10 [FIRST_SEED=0]]\n",
               error.what());
  return 2;
}
