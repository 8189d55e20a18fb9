// The stages that a fit is planned to run.
#include <nisica/ica/driver/plan.hpp>

#include <nisica/core/random.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <sstream>

using namespace nisica;

TEST_CASE("a random start in double moves from a subsample to the cache and then to the source") {
  const detail::PassSelector passes{
      .component_count = 10, .sample_count = 100'000, .has_cache = true};
  detail::FitSettings settings{.max_iterations = 100};
  settings.solver.is_staged = settings.solver.is_unitary = true;
  std::ostringstream text;
  text << detail::plan_fit(passes, settings);
  // The subsample has 200 samples per component.
  CHECK(text.str() == "minimize on cache / 50 to 1e-06\n"
                      "minimize on cache / 1 to 8e-07\n"
                      "minimize on double / 1 to 1e-06\n");
}

TEST_CASE("every plan evaluates its result on all samples, at the requested tolerance") {
  Random random(1);
  const auto draw_bool = [&] { return random.below(2) == 1; };
  for (int trial = 0; trial < 2000; ++trial) {
    detail::PassSelector passes{.component_count = 1 + random.below(300),
                                .sample_count = 1000 + random.below(10'000'000),
                                .is_single_precision = draw_bool(),
                                .has_cache = draw_bool()};
    passes.cache_stride = 1 + random.below(3);
    detail::FitSettings settings{
        .is_cold_start = draw_bool(), .tolerance = 1e-7, .max_iterations = 100};
    settings.contrast.is_adaptive = draw_bool();
    settings.contrast.fits_parameters = draw_bool();
    settings.contrast.couples_rows = draw_bool();
    settings.solver.is_staged = draw_bool();
    settings.solver.is_unitary = draw_bool();

    const detail::Plan plan = detail::plan_fit(passes, settings);
    const auto stage = std::ranges::find_if(plan, &detail::Stage::is_final);
    REQUIRE(stage != plan.end());
    REQUIRE(stage->kind == detail::Stage::Kind::minimize);
    REQUIRE(stage->condition == detail::Stage::Condition::always);
    REQUIRE(passes.reads_all_samples(stage->pass));
    REQUIRE(stage->pass.arithmetic == detail::Arithmetic::floating_point);
    REQUIRE(stage->stopping_rule.gradient_tolerance == settings.tolerance);
    REQUIRE((passes.is_single_precision || stage->pass == detail::PassConfiguration{}));
  }
}
