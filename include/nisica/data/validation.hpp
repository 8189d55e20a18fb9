// Checks of a whole source.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/tile_loops.hpp>

#include <cmath>

namespace nisica::detail {

/// Throws InvalidInput on all ranks if any holds NaN or infinity. The message gives the first such
/// sample's index in that rank's source.
template <ParameterScalar S>
[[gnu::noinline]] void check_finite_source(const ExecutionContext& context,
                                           const AnySource<S>& source) {
  const auto check_tile = [&](Tile<S> tile, Index first) {
    BatchOf<S> zero_if_finite = S{};
    for (Index row = 0; row < tile.rows(); ++row) {
      for (Index index = 0; index < tile.samples(); index += tile.step)
        zero_if_finite += Batch<double>(0) * tile.load(row, index);
    }
    if (is_finite(zero_if_finite.sum())) return;
    for (Index index = first; index < first + tile.samples(); ++index) {
      check_finite(context.get_function_name(), source.read_samples({index}),
                   source.get_mask().get_source_index(index));
    }
  };
  context.run([&] { map_tiles(context, source.get_tiles(), 0, [&] { return check_tile; }); });
}

NISICA_PRECOMPILE(check_finite_source);

} // namespace nisica::detail
