// The fused pass, and one FastICA iteration. The arguments are rows/samples/threads.
#include <nisica/ica.hpp>
#include <nisica/ica/objective/ica_objective.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/marginal.hpp>

#include <extending/student_t.hpp>
#include <workloads.hpp>

using namespace nisica;
using ComplexFloat = std::complex<float>;

namespace {

template <DataScalar S, class C>
auto make_objective(const benchmark::State& state) {
  return ica_objective(workloads::make_white_noise<S>(state.range(0), state.range(1)), C{},
                       static_cast<int>(state.range(2)));
}

template <DataScalar S, class C = detail::DefaultContrast<S>>
void pass(benchmark::State& state) {
  const auto standalone = make_objective<S, C>(state);
  const auto& objective = detail::get_implementation(standalone.get_objective());
  Random random;
  const Index n = state.range(0);
  const Matrix<DoublePrecision<S>> w = random_unitary<DoublePrecision<S>>(n, random);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(detail::run_pass(objective.get_data(), objective.get_subset().pass,
                                              objective.get_contrast(), w,
                                              detail::PassOperand::outputs));
  }
  // The nominal count for two matrix products, with four real products per complex one.
  const Index flops = (ComplexScalar<S> ? 16 : 4) * n * n * state.range(1);
  state.counters["flops"] = {static_cast<double>(flops),
                             benchmark::Counter::kIsIterationInvariantRate};
}

/// LogCosh without its loss and its slope.
struct LogCoshScore {
  static constexpr bool has_slope = true; // so that the pass does not estimate it

  template <Wanted, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    LogCosh{}.evaluate<detail::score_only>(y, sums);
  }
};

template <DataScalar S>
void score(benchmark::State& state) {
  pass<S, LogCoshScore>(state);
}

/// The pass, the update and the symmetric decorrelation.
template <DataScalar S>
void fast_ica_iteration(benchmark::State& state) {
  auto objective =
      make_objective<S, std::conditional_t<ComplexScalar<S>, Circular, LogCosh>>(state);
  Walk<DoublePrecision<S>, decltype(objective)> walk(
      objective, Matrix<DoublePrecision<S>>::Identity(state.range(0), state.range(0)));
  for ([[maybe_unused]] auto _ : state) {
    FastIca::Memory<DoublePrecision<S>> memory;
    FastIca{}.step(walk, memory);
  }
  if (objective.passes() < static_cast<double>(state.iterations()))
    state.SkipWithError("the solver converged, so some iterations ran no pass");
}

/// A user-defined Gamma marginal, for comparison with the built-in one.
struct UserDefinedGamma {
  double shape = 2;
  double rate = 2.4;
  double log_normalizer = -1.75;

  template <Number T>
  T log_density(T r) const {
    return (shape - 1) * nisica::log(r) - rate * r - log_normalizer;
  }

  template <Number T>
  T score(T r) const {
    return rate - (shape - 1) / r;
  }

  static UserDefinedGamma fit(const Samples<>& r) {
    const Gamma fitted = Gamma::fit(r);
    return {fitted.shape(), 1 / fitted.scale(),
            std::lgamma(fitted.shape()) + fitted.shape() * std::log(fitted.scale())};
  }
};

using UsersPolar = Likelihood<Polar<UserDefinedGamma, VonMises>>;
using BuiltInPolar = Likelihood<Polar<Gamma, VonMises>>;

void add_real_shapes(benchmark::internal::Benchmark* settings) {
  for (const Index n : {3, 8, 17, 32, 48, 50, 64, 127, 144, 256}) settings->Args({n, 40000, 2});
  workloads::use_wall_time(settings);
}

void add_thread_counts(benchmark::internal::Benchmark* settings) {
  for (const Index thread_count : {1, 2}) {
    settings->Args({4, 1000, thread_count})
        ->Args({8, 10000, thread_count})
        ->Args({16, 5000, thread_count});
    settings->Args({32, 1000000, thread_count})->Args({128, 200000, thread_count});
  }
  workloads::use_wall_time(settings);
}

void add_complex_shapes(benchmark::internal::Benchmark* settings) {
  workloads::use_wall_time(settings->Args({16, 50000, 2})->Args({126, 50000, 2}));
}

} // namespace

BENCHMARK(fast_ica_iteration<double>)->Apply(add_real_shapes);
BENCHMARK(fast_ica_iteration<float>)->Apply(add_real_shapes);
BENCHMARK(fast_ica_iteration<Complex>)->Apply(add_complex_shapes);
BENCHMARK(score<double>)->Apply(add_real_shapes);
BENCHMARK(score<float>)->Apply(add_real_shapes);
BENCHMARK(pass<double>)->Apply(add_complex_shapes)->Apply(add_thread_counts);
BENCHMARK(pass<float>)->Apply(add_complex_shapes)->Apply(add_thread_counts);
BENCHMARK(pass<Complex>)->Apply(add_complex_shapes);
BENCHMARK(pass<ComplexFloat>)->Apply(add_complex_shapes);
BENCHMARK(pass<double, Likelihood<ExponentialPower>>)->Apply(add_complex_shapes);
BENCHMARK(pass<double, Likelihood<StudentT>>)->Apply(add_complex_shapes);
BENCHMARK(pass<Complex, BuiltInPolar>)->Apply(add_complex_shapes);
BENCHMARK(pass<Complex, UsersPolar>)->Apply(add_complex_shapes);
