// Transforms, marginal fits and measures. comparison/features.py has the NumPy or SciPy baselines.
#include <nisica/nisica.hpp>

#include <workloads.hpp>

using namespace nisica;

namespace {

constexpr int feature_thread_count = 2;

template <class Function>
void register_case(const char* name, Function function) {
  workloads::use_wall_time(benchmark::RegisterBenchmark(name, [function](benchmark::State& state) {
    function(); // warm-up, which also initializes the static data
    for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(function());
  }));
}

/// Returns a mixture that is generated on the first call.
template <Index RowCount, Index SampleCount>
const Matrix<double>& get_mixture() {
  static const Matrix<double> x =
      support::make_mixture<double>({.source_count = RowCount, .sample_count = SampleCount}).x;
  return x;
}

template <Index RowCount, Index SampleCount>
const LinearMap<>& get_whitening() {
  static const LinearMap<> map = whiten(get_mixture<RowCount, SampleCount>());
  return map;
}

template <Index RowCount, Index SampleCount>
void register_linear_cases(const std::string& shape) {
  constexpr auto x = get_mixture<RowCount, SampleCount>;
  constexpr auto map = get_whitening<RowCount, SampleCount>;
  register_case(("whiten/" + shape).c_str(),
                [] { return whiten(x(), {.threads = feature_thread_count}); });
  register_case(("forward/" + shape).c_str(),
                [] { return map().forward(x(), feature_thread_count); });
  register_case(("inverse/" + shape).c_str(),
                [] { return map().inverse(x(), feature_thread_count); });
}

const bool are_cases_registered = [] {
  register_linear_cases<8, 10000>("8x10000");
  register_linear_cases<50, 100000>("50x100000");
  register_linear_cases<144, 40000>("144x40000");

  register_case("patches/8x8x100000", [] {
    static const std::vector<Image> images(8, Image(Random().gaussian(1024, 1536)));
    return sample_patches(images, {.height = 8, .count = 100000}, feature_thread_count);
  });
  register_case("fourier/16x16x50000", [] {
    return FourierHalfPlane(16, 16).forward(get_mixture<256, 50000>(), feature_thread_count);
  });

  constexpr auto x = get_mixture<48, 40000>;
  constexpr auto map = get_whitening<48, 40000>;
  static const Vector<double> samples = get_mixture<1, 40000>().transpose();
  static const Vector<double> magnitudes = samples.cwiseAbs();
  register_case("fit/exponential_power", [] { return ExponentialPower::fit(samples); });
  register_case("fit/exponential_power_cdf", [] { return ExponentialPower::fit_cdf(samples); });
  register_case("fit/gamma", [] { return Gamma::fit(magnitudes); });
  register_case("fit/von_mises", [] { return VonMises::fit(samples, 1); });
  register_case("entropy/spacing", [] { return SpacingEntropy{}(samples); });
  register_case("entropy/discrete", [] { return discrete_entropy(samples, 0.05); });
  register_case("measure/multi_information", [] {
    return multi_information_change(map(), x(), SpacingEntropy{}, feature_thread_count);
  });
  register_case("measure/log_loss", [] {
    static const auto density = Factorial<ExponentialPower>::fit(x());
    return log_loss(density, x(), feature_thread_count);
  });
  register_case("measure/rate_distortion", [] {
    return rate_distortion(map(), x(), 0.05, {.threads = feature_thread_count});
  });
  register_case("measure/shuffle", [] { return shuffle_rows(x(), 0, feature_thread_count); });
  register_case("measure/amari", [] { return amari_distance(map().unmixing(), map().mixing()); });
  return true;
}();

} // namespace
