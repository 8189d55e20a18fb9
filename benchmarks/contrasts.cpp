// Whole fits with each contrast, at their default options.
//
//     bench_contrasts [--benchmark_filter=REGEX] [DATA.npy]...
#include <nisica/ica.hpp>
#include <nisica/io/npy.hpp>

#include <extending/student_t.hpp>
#include <support/streamed_source.hpp>
#include <workloads.hpp>

#include <iostream>
#include <memory>
#include <string>

using namespace nisica;

namespace {

template <SampleData X, class... Method>
void register_method(const std::string& name, const std::shared_ptr<const X>& x,
                     const Method&... method) {
  const auto run = [=](benchmark::State& state) {
    IcaReport report;
    for ([[maybe_unused]] auto _ : state) report = ica(*x, method...).report;
    state.counters = {{"passes", report.passes}, {"converged", report.converged() ? 1 : 0}};
  };
  workloads::use_wall_time(benchmark::RegisterBenchmark(name.c_str(), run)->MinTime(0.3));
}

void register_methods(const std::string& name, const Matrix<double>& data) {
  using Source = support::StreamedSource<double>;
  const auto x = std::make_shared<const Matrix<double>>(data);
  register_method(name + "/default", x);
  register_method(name + "/default-streamed", std::make_shared<const Source>(Source{data}));
  register_method(name + "/LogCosh", x, LogCosh{});
  register_method(name + "/ExponentialPower", x, Likelihood<ExponentialPower>{});
  register_method(name + "/LogSpline", x, Likelihood<LogSpline>{}, Unconstrained{});
  register_method(name + "/LpLikelihood", x, LpLikelihood{});
  register_method(name + "/StudentT-without-slope", x, Likelihood<StudentT>{});
}

} // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  for (int i = 1; i < argc; ++i) register_methods(argv[i], load_npy(argv[i]));
  for (const auto& [rows, samples] : {std::pair{5, 2000}, std::pair{45, 150000}}) {
    register_methods(
        std::to_string(rows) + 'x' + std::to_string(samples),
        support::make_mixture<double>({.source_count = rows, .sample_count = samples}).x);
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench_contrasts: " << error.what() << '\n';
  return 1;
}
