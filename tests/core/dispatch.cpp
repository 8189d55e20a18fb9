#include <nisica/ica/fit.hpp>

#include <core/simd_targets.hpp>
#include <support/checks.hpp>

using namespace nisica;

namespace {

/// The loss y⁴/4, with a score that records the width of its argument. It is not inlined, so its
/// argument and result cross between functions that are compiled for different targets.
struct NumberQuartic {
  static inline int lane_count = 0;

  template <Number T>
  static T loss(T y) {
    return 0.25 * (y * y) * (y * y);
  }

  template <Number T>
  [[gnu::noinline]] static T score(T y) {
    if constexpr (RealBatch<T>) lane_count = T::size;
    return y * y * y;
  }
};

struct ScalarQuartic {
  static double loss(double y) { return NumberQuartic::loss(y); }
  static double score(double y) { return y * y * y; }
};

struct NativeBatchQuartic : ScalarQuartic {
  using ScalarQuartic::score;

  template <RealScalar T>
  static Batch<T> score(Batch<T> y) {
    return NumberQuartic::score(y);
  }
};

/// Checks `contrast` on one tile against the scalar `loss` and `score`.
template <RealScalar T, class C>
void check_real_contrast(const C& contrast, double (*loss)(double), double (*score)(double)) {
  const double tolerance = 300 * std::numeric_limits<T>::epsilon();
  for (const Index sample_count : {1, 7, 16, 41, 192}) {
    const Matrix<T> y = Random(sample_count).gaussian(3, sample_count).cast<T>();
    detail::TileBuffer<T> buffer(3);
    const Tile<T> tile = buffer.get_tile(sample_count);
    detail::load_tile(detail::StridedView<T>{y.data(), 1, 3}, detail::CenterAndScale<T>(3), tile);
    RowSums sums(3);
    contrast.template evaluate<Wanted{}>(tile, sums);
    Matrix<T> actual_score(3, sample_count);
    detail::store_tile(tile, actual_score.data());
    const Matrix<double>& exact_y = y.template cast<double>();
    CHECK(support::compute_max_abs_difference(actual_score, exact_y.unaryExpr(score)) < tolerance);
    CHECK(support::compute_max_abs_difference(sums.loss, exact_y.unaryExpr(loss).rowwise().sum()) <
          tolerance * static_cast<double>(sample_count));
  }
}

int get_expected_register_bytes(std::string_view name) {
  if (name == "AVX-512") return 64;
  return name.starts_with("AVX") ? 32 : 16;
}

} // namespace

TEST_CASE("every instruction set that the processor supports can be selected") {
#ifdef __x86_64__
  std::vector<std::string_view> expected{"SSE2"};
  if (__builtin_cpu_supports("avx2")) expected.emplace_back("AVX2");
  expected.emplace_back("AVX-512"); // emulated, if the processor lacks it
  CHECK(get_supported_instruction_sets() == expected);
#endif
  CHECK(get_instruction_set() == get_supported_instruction_sets().back());
  CHECK_THROWS_INVALID_INPUT(set_instruction_set("MMX"), "set_instruction_set: name = \"MMX\"");
  CHECK(get_instruction_set() == get_supported_instruction_sets().back());
}

TEST_CASE("NISICA_INSTRUCTION_SET sets the default instruction set") {
  const std::string narrowest(get_supported_instruction_sets().front());
  setenv("NISICA_INSTRUCTION_SET", narrowest.c_str(), 1);
  CHECK(detail::get_name(detail::get_default_instruction_set()) == narrowest);
  setenv("NISICA_INSTRUCTION_SET", "MMX", 1);
  CHECK_THROWS_INVALID_INPUT(detail::get_default_instruction_set(), narrowest.c_str());
  unsetenv("NISICA_INSTRUCTION_SET");
}

TEST_CASE_TEMPLATE("a formula runs at the widest batch that it accepts", T, float, double) {
  support::for_each_instruction_set([] {
    const auto [loss, score] = std::pair(&ScalarQuartic::loss, &ScalarQuartic::score);
    check_real_contrast<T>(Elementwise<NumberQuartic>{}, loss, score);
    CHECK(NumberQuartic::lane_count * int{sizeof(T)} ==
          get_expected_register_bytes(get_instruction_set()));
    NumberQuartic::lane_count = 0;
    check_real_contrast<T>(Elementwise<NativeBatchQuartic>{}, loss, score);
    CHECK(NumberQuartic::lane_count == Batch<T>::size);
    check_real_contrast<T>(Elementwise<ScalarQuartic>{}, loss, score);
    check_real_contrast<T>(
        LogCosh{}, [](double y) { return std::log(std::cosh(y)); },
        [](double y) { return std::tanh(y); });
  });
}

TEST_CASE("a fit separates the sources on every instruction set, and reports it") {
  Random random(1);
  Matrix<double> sources(17, 5003);
  for (double& value : sources.reshaped()) {
    const double sign = random.sign();
    value = sign * random.gamma(0.5);
  }
  const Matrix<double> mixing = random.gaussian(17, 17);
  const Matrix<double> x = mixing.lazyProduct(sources);
  support::for_each_instruction_set([&] {
    const auto fit = ica(x, LogCosh{});
    CHECK(fit.report.converged());
    CHECK(fit.report.instruction_set == get_instruction_set());
    const Matrix<double> gains = fit.model.unmixing().lazyProduct(mixing).cwiseAbs();
    CHECK(gains.colwise().normalized().eval().colwise().maxCoeff().minCoeff() > 0.99);
  });
}
