// Optimizer x contrast x scalar type x data. Writes each run's gradient against time to
// convergence/, for convergence.gp to plot.
//
//     bench_optimizers [--benchmark_filter=REGEX] [DATA.npy]...
#include <nisica/ica.hpp>
#include <nisica/io/npy.hpp>
#include <nisica/optimize.hpp>

#include <whole_fits.hpp>

#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

using namespace nisica;

namespace {

/// Calls `add(name, optimizer)` for each benchmarked optimizer. Add new optimizers here.
template <class Add>
void for_each_optimizer(const Add& add) {
  add("default", Hybrid{});
  add("FastIca", FastIca{});
  add("Lbfgs", Lbfgs{});
  add("Lbfgs-Armijo-Cayley", Lbfgs<Armijo, Cayley>{});
  add("ConjugateGradient", ConjugateGradient{});
  add("TruncatedNewton", TruncatedNewton{});
  add("SteepestDescent", SteepestDescent{});
}

void save_history(const std::filesystem::path& path, const Report& report) {
  std::filesystem::create_directories(path.parent_path());
  write_file(path, [&](std::ostream& out) {
    for (const Progress& progress : report.history)
      out << progress.seconds << ' ' << progress.gradient_norm << '\n';
  });
}

constexpr int fit_iteration_limit = 500;

void register_fit(const std::string& panel_name, const std::string& optimizer,
                  const std::function<IcaReport()>& fit) {
  const auto record_report = [=](benchmark::State& state, const IcaReport& report) {
    state.counters["gradient"] = report.gradient_norm;
    state.counters["loss"] = report.value;
    save_history(std::filesystem::path(HISTORY_DIRECTORY) / panel_name / optimizer, report);
  };
  workloads::register_whole_fit(panel_name + '/' + optimizer, 0.1, fit, record_report);
}

template <DataScalar S, class C>
void register_optimizers(const std::string& panel_name, const std::shared_ptr<const Matrix<S>>& x,
                         const C& contrast) {
  for_each_optimizer([&](const std::string& optimizer, const auto& solver) {
    register_fit(panel_name, optimizer, [=] {
      const ComparisonOptions options{.start_count = 1,
                                      .ica = {.max_iterations = fit_iteration_limit}};
      return compare_solvers(*x, contrast, options, NamedSolver{optimizer, solver})
          .solvers[0]
          .reports[0];
    });
  });
}

template <DataScalar S>
void register_contrasts(const std::string& name, const Matrix<DoublePrecision<S>>& data) {
  const auto x = std::make_shared<const Matrix<S>>(data.template cast<S>());
  if constexpr (ComplexScalar<S>) {
    register_optimizers(name + "-Noncircular", x, Noncircular{});
  } else {
    register_optimizers(name + "-LogCosh", x, LogCosh{});
    register_optimizers(name + "-Gaussian", x, Gaussian{});
    register_optimizers(name + "-ExponentialPower", x, Likelihood<ExponentialPower>{});
  }
  // Their "gradient" is the largest Jacobi angle, so they have a panel of their own.
  if (x->rows() <= (ComplexScalar<S> ? Jade::max_complex_components : Jade::max_real_components))
    register_fit(name + "-JointDiagonalization", "Jade",
                 [=] { return ica(*x, Jade{}, {.max_iterations = fit_iteration_limit}).report; });
  register_fit(name + "-JointDiagonalization", "Sobi",
               [=] { return ica(*x, Sobi{}, {.max_iterations = fit_iteration_limit}).report; });
}

template <ParameterScalar S>
void register_data_set(const std::string& name, const Matrix<S>& x) {
  const std::string shape = name + '-' + std::to_string(x.rows()) + 'x' + std::to_string(x.cols());
  register_contrasts<S>(shape + "-double", x);
  register_contrasts<SinglePrecision<S>>(shape + "-float", x);
}

/// Returns a mixture of dependent sources, which share a random scale as in natural images.
Matrix<double> make_dependent_mixture(Index source_count, Index sample_count) {
  Matrix<double> x =
      support::make_mixture<double>({.source_count = source_count, .sample_count = sample_count}).x;
  Random random;
  for (auto sample : x.colwise()) sample *= random.gamma(1);
  return x;
}

void register_optimizers(const std::vector<std::string>& paths) {
  for (std::size_t i = 0; i < paths.size(); ++i) {
    // The name reaches a shell command in convergence.gp, so it must not come from the path.
    const std::string name = "file" + std::to_string(i + 1);
    std::cout << name << " is " << paths[i] << '\n';
    if (npy_info(paths[i]).complex) {
      register_data_set(name, load_npy<Complex>(paths[i]));
    } else {
      register_data_set(name, load_npy(paths[i]));
    }
  }
  if (paths.empty()) {
    const std::vector distributions{support::Distribution::laplace, support::Distribution::uniform};
    register_data_set("independent",
                      support::make_mixture<double>({.distributions = distributions}).x);
    register_data_set("independent", support::make_mixture<double>({.source_count = 50,
                                                                    .sample_count = 40000,
                                                                    .distributions = distributions})
                                         .x);
    register_data_set("dependent", make_dependent_mixture(32, 20000));
    register_data_set(
        "complex", support::make_mixture<Complex>(
                       {.source_count = 17, .sample_count = 20000, .distributions = distributions})
                       .x);
  }
}

} // namespace

int main(int argc, char** argv) {
  return workloads::run_benchmarks("bench_optimizers", argc, argv, register_optimizers);
}
