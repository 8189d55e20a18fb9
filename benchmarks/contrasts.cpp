// Whole fits with each contrast, at their default options.
//
//     bench_contrasts [--benchmark_filter=REGEX] [DATA.npy]...
#include <nisica/ica.hpp>
#include <nisica/io/npy.hpp>

#include <extending/student_t.hpp>
#include <support/streamed_source.hpp>
#include <whole_fits.hpp>

#include <memory>
#include <string>
#include <vector>

using namespace nisica;

namespace {

template <SampleData X, class... Method>
void register_method(const std::string& name, const std::shared_ptr<const X>& x,
                     const Method&... method) {
  workloads::register_whole_fit(name, 0.3, [=] { return ica(*x, method...).report; });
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

/// The default fit of real or complex sources, which are all Laplacian, or half uniform.
template <ParameterScalar S>
void register_default_fits(Index rows, Index samples) {
  using enum support::Distribution;
  for (const auto& [name, second] : {std::pair{"laplace", laplace}, {"half-uniform", uniform}}) {
    register_method(std::string("default/") + name + '/' + std::to_string(rows) +
                        (ComplexScalar<S> ? "/complex" : "/real"),
                    std::make_shared<const Matrix<S>>(
                        support::make_mixture<S>({rows, samples, {laplace, second}}).x));
  }
}

void register_contrasts(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) register_methods(path, load_npy(path));
  for (const auto& [rows, samples] : {std::pair{5, 2000}, std::pair{45, 150000}}) {
    register_methods(
        std::to_string(rows) + 'x' + std::to_string(samples),
        support::make_mixture<double>({.source_count = rows, .sample_count = samples}).x);
  }
  for (const auto& [rows, samples] :
       {std::pair{4, 2000}, {16, 20000}, {48, 50000}, {126, 100000}}) {
    register_default_fits<double>(rows, samples);
    register_default_fits<Complex>(rows, samples);
  }
}

} // namespace

int main(int argc, char** argv) {
  return workloads::run_benchmarks("bench_contrasts", argc, argv, register_contrasts);
}
