// The registration and the entry point of the programs that time whole fits.
#pragma once

#include <nisica/ica/result.hpp>

#include <workloads.hpp>

#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

namespace workloads {

/// Registers a benchmark that repeats `fit` for at least `min_seconds`. Its counters are the last
/// report's pass count and convergence, and any that `record_report`, which is not timed, adds.
inline void register_whole_fit(
    const std::string& name, double min_seconds, const std::function<nisica::IcaReport()>& fit,
    const std::function<void(benchmark::State&, const nisica::IcaReport&)>& record_report = {}) {
  const auto run = [=](benchmark::State& state) {
    nisica::IcaReport report;
    for ([[maybe_unused]] auto _ : state) report = fit();
    state.counters = {{"passes", report.passes}, {"converged", report.converged() ? 1 : 0}};
    if (record_report) record_report(state, report);
  };
  use_wall_time(benchmark::RegisterBenchmark(name.c_str(), run)->MinTime(min_seconds));
}

/// Implements main(). `register_benchmarks` receives the arguments that are not Google Benchmark's
/// options. Returns the exit status, which is 1 after an exception.
inline int run_benchmarks(const char* program_name, int argc, char** argv,
                          void (*register_benchmarks)(const std::vector<std::string>& paths)) try {
  benchmark::Initialize(&argc, argv);
  register_benchmarks({argv + 1, argv + argc});
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << program_name << ": " << error.what() << '\n';
  return 1;
}

} // namespace workloads
