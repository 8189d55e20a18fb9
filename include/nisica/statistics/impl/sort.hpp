// The definitions for statistics/sort.hpp.
#pragma once

#include <nisica/statistics/sort.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

namespace nisica::detail {

NISICA_FUNCTION Vector<double> sort_samples(const Samples<>& samples) {
  constexpr int digit_bits = 11;
  constexpr std::uint64_t radix = 1 << digit_bits;
  // Flipping the sign bit, or all the bits of a negative number, makes the encoding monotonic.
  const auto get_key = [](double y) {
    const auto bits = std::bit_cast<std::uint64_t>(y);
    return (bits ^ (-(bits >> 63) | (std::uint64_t{1} << 63))) >> (64 - 3 * digit_bits);
  };
  Vector<double> values = samples;
  Vector<double> buffer(samples.size());
  for (int shift = 0; shift < 3 * digit_bits; shift += digit_bits) {
    std::array<Index, radix> offsets{};
    for (const double y : values) ++offsets[(get_key(y) >> shift) % radix];
    std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), Index{0});
    for (const double y : values) buffer(offsets[(get_key(y) >> shift) % radix]++) = y;
    values.swap(buffer);
  }
  double* const end = values.data() + values.size();
  for (double* run_begin = values.data(); run_begin != end;) {
    double* const run_end = std::find_if(
        run_begin + 1, end, [&](double y) { return get_key(y) != get_key(*run_begin); });
    if (run_end - run_begin > 1) std::sort(run_begin, run_end);
    run_begin = run_end;
  }
  return values;
}

} // namespace nisica::detail
