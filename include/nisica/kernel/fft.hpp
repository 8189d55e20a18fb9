// Fast Fourier transforms with one sample in each SIMD lane, so that no butterfly needs a shuffle.
#pragma once

#include <nisica/core/scalar.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/complex_batch.hpp>

#include <array>
#include <complex>
#include <numbers>
#include <type_traits>
#include <utility>
#include <vector>

namespace nisica::detail {

/// An array of complex batches, each stored as its real parts and then its imaginary parts.
template <RealScalar T, SimdTarget Target>
struct ComplexBatchArray {
  using Part = Batch<T, Target>;
  using Value = ComplexBatch<T, Target>;

  T* data;

  NISICA_INLINE Value load(Index index) const {
    return {Part::load(data + 2 * index * Part::size),
            Part::load(data + (2 * index + 1) * Part::size)};
  }

  NISICA_INLINE void store(Index index, const Value& z) const {
    z.real().store(data + 2 * index * Part::size);
    z.imag().store(data + (2 * index + 1) * Part::size);
  }
};

/// Returns −i z.
template <RealScalar T, SimdTarget Target>
NISICA_INLINE ComplexBatch<T, Target> multiply_by_minus_i(const ComplexBatch<T, Target>& z) {
  return {z.imag(), -z.real()};
}

/// The state of a sequence of passes, each of which reads `data`, writes `scratch`, and swaps them.
template <RealScalar T>
struct FftWorkspace {
  T* data;
  T* scratch;
  /// Each butterfly advances both.
  std::array<Prefetcher, 2> prefetchers;

  NISICA_INLINE void swap_buffers() { std::swap(data, scratch); }

  NISICA_INLINE void advance_prefetchers() {
    prefetchers[0].advance();
    prefetchers[1].advance();
  }
};

/// The unnormalized DFT Xₖ = Σⱼ xⱼ exp(−2πi jk / length), of any length, by Stockham's mixed-radix
/// autosort algorithm with decimation in frequency.
template <RealScalar T>
class Fft {
public:
  /// Transforms `sequence_count` sequences at once: term j of sequence s has the index
  /// j · sequence_count + s.
  Fft(Index length, Index sequence_count) {
    for (Index remainder = length; remainder > 1; remainder /= passes_.back().radix) {
      Index radix = remainder % 4 == 0 ? 4 : 2;
      while (remainder % radix != 0) ++radix;
      const Index radix_product = length / remainder;
      passes_.push_back({radix, radix_product, remainder / radix, radix_product * sequence_count});
    }
    for (Index k = 0; k < length; ++k) {
      const double cycles = static_cast<double>(k) / static_cast<double>(length);
      roots_.emplace_back(std::polar(1.0, -2 * std::numbers::pi * cycles));
    }
  }

  /// The number of butterflies, where an odd radix r counts as (r + 1) / 2.
  Index count_butterflies() const {
    Index count = 0;
    for (const Pass& pass : passes_)
      count += pass.group_count * pass.group_size * (pass.radix % 2 == 0 ? 1 : pass.radix / 2 + 1);
    return count;
  }

  /// Each radix is a function of its own, which is compiled once per target.
  template <SimdTarget Target>
  void transform(FftWorkspace<T>& workspace) const {
    for (const Pass& pass : passes_) {
      const auto run_radix = [&](auto radix)
                                 NISICA_INLINE_CALLS { run_pass<Target, radix>(workspace, pass); };
      if (pass.radix == 4) {
        Target::run(run_radix, std::integral_constant<int, 4>{});
      } else if (pass.radix == 2) {
        Target::run(run_radix, std::integral_constant<int, 2>{});
      } else {
        Target::run(run_radix, std::integral_constant<int, any_odd_radix>{});
      }
    }
  }

private:
  static constexpr int any_odd_radix = 0;

  struct Pass {
    Index radix;
    /// The product of the radices of the earlier passes.
    Index radix_product;
    /// The butterflies of a group have the same twiddle factors.
    Index group_count;
    Index group_size;
  };

  /// The inputs and outputs of one DFT of the pass's radix.
  template <SimdTarget Target>
  struct Butterfly {
    using Value = ComplexBatch<T, Target>;

    ComplexBatchArray<T, Target> from;
    ComplexBatchArray<T, Target> to;
    Index input_stride;
    Index output_stride;
    const std::complex<T>* roots;
    /// Output k is multiplied by roots[k · twiddle_stride].
    Index twiddle_stride;

    NISICA_INLINE Value get_root(Index index) const {
      return {Batch<T, Target>::broadcast(roots[index].real()),
              Batch<T, Target>::broadcast(roots[index].imag())};
    }

    NISICA_INLINE Value load(Index j) const { return from.load(j * input_stride); }

    NISICA_INLINE void store(Index k, const Value& z) const {
      to.store(k * output_stride,
               k == 0 || twiddle_stride == 0 ? z : z * get_root(k * twiddle_stride));
    }
  };

  template <SimdTarget Target, int Radix>
  NISICA_INLINE void run_pass(FftWorkspace<T>& shared_workspace, const Pass& pass) const {
    constexpr Index reals_per_batch = 2 * Batch<T, Target>::size;
    FftWorkspace<T> workspace = shared_workspace; // a copy that the stores cannot alias
    const auto [radix, radix_product, group_count, stride] = pass;
    const std::complex<T>* const roots = roots_.data();
    for (Index group = 0; group < group_count; ++group) {
      for (Index index = 0; index < stride; ++index) {
        const Butterfly<Target> butterfly{
            {workspace.data + (group * stride + index) * reals_per_batch},
            {workspace.scratch + (radix * group * stride + index) * reals_per_batch},
            group_count * stride,
            stride,
            roots,
            group * radix_product};
        workspace.advance_prefetchers();
        if constexpr (Radix == any_odd_radix) {
          compute_odd_butterfly(butterfly, radix, radix_product * group_count, workspace);
        } else {
          compute_even_butterfly<Radix>(butterfly);
        }
      }
    }
    workspace.swap_buffers();
    shared_workspace = workspace;
  }

  template <int Radix, SimdTarget Target>
  NISICA_INLINE static void compute_even_butterfly(const Butterfly<Target>& butterfly) {
    const auto sum = butterfly.load(0) + butterfly.load(Radix / 2);
    const auto difference = butterfly.load(0) - butterfly.load(Radix / 2);
    if constexpr (Radix == 2) {
      butterfly.store(0, sum);
      butterfly.store(1, difference);
    } else {
      const auto odd_sum = butterfly.load(1) + butterfly.load(3);
      const auto odd_difference = multiply_by_minus_i(butterfly.load(1) - butterfly.load(3));
      butterfly.store(0, sum + odd_sum);
      butterfly.store(1, difference + odd_difference);
      butterfly.store(2, sum - odd_sum);
      butterfly.store(3, difference - odd_difference);
    }
  }

  /// Outputs k and radix − k share the cosine terms of xⱼ + x₋ⱼ and the sine terms of xⱼ − x₋ⱼ.
  template <SimdTarget Target>
  NISICA_INLINE static void compute_odd_butterfly(const Butterfly<Target>& butterfly, Index radix,
                                                  Index root_stride, FftWorkspace<T>& workspace) {
    auto total = butterfly.load(0);
    for (Index j = 1; 2 * j < radix; ++j) total += butterfly.load(j) + butterfly.load(radix - j);
    butterfly.store(0, total);
    for (Index k = 1; 2 * k < radix; ++k) {
      workspace.advance_prefetchers();
      auto cosine_terms = butterfly.load(0);
      ComplexBatch<T, Target> sine_terms(0, 0);
      for (Index j = 1, power = k; 2 * j < radix; ++j) {
        const auto root = butterfly.get_root(power * root_stride);
        cosine_terms += root.real() * (butterfly.load(j) + butterfly.load(radix - j));
        sine_terms += root.imag() * (butterfly.load(j) - butterfly.load(radix - j));
        power += power + k < radix ? k : k - radix;
      }
      butterfly.store(k, cosine_terms - multiply_by_minus_i(sine_terms));
      butterfly.store(radix - k, cosine_terms + multiply_by_minus_i(sine_terms));
    }
  }

  std::vector<Pass> passes_;
  /// exp(−2πi k / length) for each k.
  std::vector<std::complex<T>> roots_;
};

} // namespace nisica::detail
