// Small end-to-end fits, which CI runs under the sanitizers and on other instruction sets. They use
// one source type per scalar type, to limit the number of template instantiations.
#include <nisica/ica/fit.hpp>
#include <nisica/iva.hpp>

#include <support/fits.hpp>
#include <support/rooms.hpp>

#include <cmath>
#include <vector>

using namespace nisica;

namespace {

/// Returns a mixture that spans many tiles. Neither dimension is a multiple of a SIMD width.
template <ParameterScalar S>
support::LinearMixture<S> make_smoke_mixture() {
  return support::make_mixture<S>(
      {.source_count = 9,
       .sample_count = 30'011,
       .distributions = {support::Distribution::laplace, support::Distribution::uniform}});
}

/// Checks that the default fit of `source` separates `mixture` on 3 threads, with the same result
/// as on 1 thread.
template <class Source, ParameterScalar S>
void check_multithreaded_fit(const Source& source, const support::LinearMixture<S>& mixture) {
  const auto fit = ica(source, {.threads = 3});
  CHECK(fit.report.converged());
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
  CHECK(support::compute_round_trip_error(fit.model, mixture.x) < 1e-12);
  CHECK(fit.model.unmixing() == ica(source, {.threads = 1}).model.unmixing());
}

} // namespace

TEST_CASE("smoke test: a real streamed source on several threads") {
  const auto mixture = make_smoke_mixture<double>();
  check_multithreaded_fit(support::StreamedSource<double>{mixture.x}, mixture);
}

TEST_CASE("smoke test: a complex matrix on several threads") {
  const auto mixture = make_smoke_mixture<Complex>();
  check_multithreaded_fit(mixture.x, mixture);
}

TEST_CASE("smoke test: a masked sample, an outlier and a NaN in a streamed source") {
  const auto mixture = make_smoke_mixture<double>();
  support::StreamedSource<double> source{mixture.x};
  source.data(2, 77) = 1e8;
  source.data(4, 30'010) = std::nan("");
  CHECK_THROWS_INVALID_INPUT(ica(source, {.threads = 3}), "30010");

  std::vector<bool> skip(30'011);
  skip.back() = true;
  const auto fit = ica(source, {.threads = 3, .skip = skip});
  CHECK(fit.report.left_out == std::vector<Index>{77});
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
}

TEST_CASE("iva separates a room on several threads") {
  const support::Room room({.source_count = 3, .sample_count = 12'000});
  const nisica::IvaFit fit = nisica::iva(room.x, {.frame_length = 256, .threads = 3});
  CHECK(room.compute_min_ratio(fit.model.forward(room.x, 3)) > 6);
}
