// The definitions for transform/whitening.hpp.
#pragma once

#include <nisica/data/weights.hpp>
#include <nisica/transform/compute_whitener.hpp>
#include <nisica/transform/select_component_count.hpp>
#include <nisica/transform/whitening.hpp>

#include <algorithm>

namespace nisica::detail {

template <ParameterScalar S>
[[gnu::noinline]] LinearMap<S> fit_whitening(const ExecutionContext& context,
                                             const AnySource<S>& unweighted,
                                             const WhiteningOptions& options) {
  const AnySource<S> source = attach_weights(context, unweighted, get_reals(options.weights));
  check_shape(context, source, std::max(options.components, options.max_components));
  Whitener<S> whitener = compute_whitener(context, source, options.epsilon);
  check_rank("whiten", options.components, whitener.rank);
  const Vector<double> weights = make_constant_vector(source.rows(), 1);
  const Index count = options.components > 0
                          ? options.components
                          : select_component_count(ComponentCountRule(options), whitener, weights);
  whitener.reduce_to_principal_components(count, weights);
  const Matrix<S> identity = make_identity<S>(count);
  return whitener.make_model(identity, identity).map;
}

NISICA_PRECOMPILE(fit_whitening);

} // namespace nisica::detail
