// The part of nisica::compiled outside ICA and whitening, and all functions that are not templates.
#define NISICA_INSTANTIATE_COMMON

#include <nisica/data/impl/tile_loops.hpp>
#include <nisica/density/elliptical.hpp>
#include <nisica/density/impl/lp_nested_fit.hpp>
#include <nisica/image/impl/gabor_fit.hpp>
#include <nisica/linalg/impl/sorting.hpp>
#include <nisica/marginal/impl/complex_log_spline.hpp>
#include <nisica/marginal/impl/exponential_power.hpp>
#include <nisica/marginal/impl/gamma.hpp>
#include <nisica/marginal/impl/log_spline.hpp>
#include <nisica/marginal/impl/quadrature.hpp>
#include <nisica/marginal/impl/special.hpp>
#include <nisica/marginal/impl/von_mises.hpp>
#include <nisica/measure/impl/amari.hpp>
#include <nisica/measure/impl/discrete_entropy.hpp>
#include <nisica/measure/impl/entropy.hpp>
#include <nisica/measure/impl/modulus_phase.hpp>
#include <nisica/measure/impl/nearest_neighbor_entropy.hpp>
#include <nisica/measure/impl/rate_distortion.hpp>
#include <nisica/parallel/impl/communicator.hpp>
#include <nisica/parallel/impl/execution_context.hpp>
#include <nisica/parallel/impl/reduction.hpp>
#include <nisica/parallel/impl/thread_pool.hpp>
#include <nisica/simd/binary_interface.hpp>
#include <nisica/statistics/impl/dequantize.hpp>
#include <nisica/statistics/impl/histogram.hpp>
#include <nisica/statistics/impl/sort.hpp>
#include <nisica/transform/fourier.hpp>

namespace nisica::detail {

bool nisica_compiled_needs_march_and_sanitizer_flags_in_cmake_cxx_flags(
    ThisBinaryInterface /*interface*/) {
  return true;
}

} // namespace nisica::detail
