// Memory and time on large data. Peak RSS is per process, so run one case at a time.
#include <nisica/ica.hpp>
#include <nisica/ica/data/preparation.hpp>
#include <nisica/ica/objective/pass.hpp>
#include <nisica/image/patches.hpp>

#include <workloads.hpp>

#include <sys/resource.h>

using namespace nisica;

namespace {

double get_peak_rss_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// Returns images from the dead leaves model: occluding rectangles with power-law sizes, whose
/// statistics resemble those of natural images.
std::vector<Image> make_dead_leaves_images() {
  Random random;
  std::vector<Image> images(8, Image(1024, 1536));
  for (Image& image : images) {
    auto plane = image.plane(0);
    plane.setZero();
    for (int rectangle_index = 0; rectangle_index < 100000; ++rectangle_index) {
      const auto size = static_cast<Index>(std::min(3 / std::sqrt(random.uniform()), 500.0));
      const Index row = random.below(1024 - size);
      const Index col = random.below(1536 - size);
      plane.block(row, col, size, size).setConstant(static_cast<float>(random.normal()));
    }
    for (float& pixel : plane.reshaped()) pixel += static_cast<float>(0.1 * random.normal());
  }
  return images;
}

void fit_in_memory(benchmark::State& state) {
  Random random;
  const Matrix<double> mixing = support::draw_mixing_matrix<double>(32, 3, random);
  Matrix<double> x(32, 1000000);
  for (Index first_sample = 0; first_sample < x.cols(); first_sample += 1000) {
    x.middleCols(first_sample, 1000) = support::compute_product(
        mixing, support::draw_sources<double>(32, 1000, {support::Distribution::laplace}, random));
  }
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(ica(x, {.threads = static_cast<int>(state.range(0))}));
  state.counters["peak_over_input"] =
      get_peak_rss_megabytes() / (8e-6 * static_cast<double>(x.size()));
}

void fit_streamed(benchmark::State& state) {
  const std::vector<Image> images = make_dead_leaves_images();
  IcaReport report;
  for ([[maybe_unused]] auto _ : state)
    report = ica(PatchSource(images, {.count = 10'000'000})).report;
  state.counters = {{"peak_MB", get_peak_rss_megabytes()},
                    {"passes", report.passes},
                    {"gradient", report.gradient_norm}};
}

/// Times passes over 8 x 8 patches, whitened per tile. The patches are extracted on demand if
/// `is_streamed`, and are otherwise stored in a matrix.
template <RealScalar T, bool is_streamed>
void pass_over_patches(benchmark::State& state) {
  const std::vector<Image> images = make_dead_leaves_images();
  const PatchOptions patches{.count = state.range(0)};
  const auto time_passes = [&]<class Source>(const Source& source) {
    const auto data = *detail::whiten_data({"benchmark", 0}, detail::AnySource(source), {}, false);
    const auto contrast = detail::make_any_contrast<double>(LogCosh{});
    const Matrix<double> w = Matrix<double>::Identity(64, 64);
    for ([[maybe_unused]] auto _ : state) {
      benchmark::DoNotOptimize(detail::run_pass(data, data.get_passes().select_exact_pass(1e-5),
                                                *contrast, w, detail::PassOperand::outputs));
    }
  };
  if constexpr (is_streamed) {
    time_passes(PatchSource<T>(images, patches));
  } else {
    const Matrix<T> x = sample_patches<T>(images, patches);
    time_passes(as_source(x));
  }
}

void add_patch_counts(benchmark::internal::Benchmark* settings) {
  workloads::use_wall_time(settings->Arg(1'000'000)->Arg(10'000'000)->Iterations(5));
}

} // namespace

BENCHMARK(fit_in_memory)->Arg(1)->Arg(2)->Iterations(5)->Apply(workloads::use_wall_time);
BENCHMARK(fit_streamed)->Iterations(1)->Apply(workloads::use_wall_time);
BENCHMARK(pass_over_patches<double, true>)->Name("pass_streamed<double>")->Apply(add_patch_counts);
BENCHMARK(pass_over_patches<double, false>)
    ->Name("pass_in_memory<double>")
    ->Apply(add_patch_counts);
BENCHMARK(pass_over_patches<float, true>)->Name("pass_streamed<float>")->Apply(add_patch_counts);
BENCHMARK(pass_over_patches<float, false>)->Name("pass_in_memory<float>")->Apply(add_patch_counts);
