// Any matrix or SampleSource, in either precision, behind one type.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/sample_mask.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_source.hpp>
#include <nisica/data/traits.hpp>
#include <nisica/kernel/transpose.hpp>

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The weights of a source's retained samples, which data/weights.hpp attaches.
struct SampleWeights {
  /// One per sample of the source, before normalization.
  const double* values = nullptr;
  /// The same on all ranks, including those without samples.
  bool is_present = false;
  /// The number of samples that statistical tests assume, over all ranks. Integer weights are
  /// counts, so it is Σ w. For any others it is (Σ w)² / Σ w² (Kish 1965, Survey Sampling).
  Index effective_count = 0;
  /// The larger of that and the number of retained samples.
  Index copy_count = 0;
  /// Scales the values so that their sum over all ranks is effective_count.
  double factor = 1;
  /// This rank's part of that sum.
  double local_total = 0;
};

/// The retained samples of a source, without its type or that of its scalars.
struct SourceAccess {
  Index row_count = 0;
  /// Including the excluded samples.
  Index source_sample_count = 0;
  /// The first value if `read` is null, and otherwise the SampleSource.
  const void* data = nullptr;
  Index channel_stride = 1;
  Index sample_stride = 0;
  /// Writes `count` samples of `source`, from index `first` on, to a column-major `block`.
  void (*read)(const void* source, Index first, Index count, void* block) = nullptr;
  /// Keeps `data` alive, unless the caller does.
  SharedOwner owner = {};
  /// Null if all samples are retained.
  SharedPointer<const SampleMask> mask = {};
  SampleWeights weights = {};

  const SampleMask& get_mask() const {
    static const SampleMask empty_mask;
    return mask ? *mask : empty_mask;
  }

  Index get_sample_count() const { return source_sample_count - get_mask().get_excluded_count(); }

  /// The normalized weight of the retained sample `index`.
  [[gnu::noinline]] double get_weight(Index index) const {
    return weights.is_present ? weights.factor * weights.values[get_mask().get_source_index(index)]
                              : 1;
  }
};

/// `tiles`, which are derived from the retained samples of `source`, with their weights if they
/// have any.
template <DataScalar T>
[[gnu::noinline]] TileSource<T> attach_weights(TileSource<T> tiles, const SourceAccess& source) {
  if (!source.weights.is_present) return tiles;
  tiles.effective_count = source.weights.effective_count;
  tiles.make_reader = [source, make_reader = std::move(tiles.make_reader)] {
    return [&source, read = make_reader(),
            buffer = std::array<RealOf<T>, tile_width>{}](Index first) mutable {
      const Tile<T> tile = read(first);
      buffer.fill(0);
      for (Index t = 0, length = 0; t < tile.samples(); t += length) {
        const SampleMask& mask = source.get_mask();
        const double* const values = source.weights.values + mask.get_source_index(first + t);
        length = std::min(tile.samples() - t, mask.count_contiguous_samples(first + t));
        for (Index i = 0; i < length; ++i)
          buffer.data()[t + i] = static_cast<RealOf<T>>(source.weights.factor * values[i]);
      }
      return tile.attach_weights(buffer.data());
    };
  };
  return tiles;
}

/// `count` retained samples from index `first` on: in place if they are adjacent in memory, or else
/// in `buffer`. `Stored` is the source's scalar type.
template <DataScalar Stored>
[[gnu::noinline]] StridedView<Stored> fetch_samples(const SourceAccess& access, Index first,
                                                    Index count,
                                                    AlignedArray<RealOf<Stored>>& buffer) {
  const SampleMask& mask = access.get_mask();
  const Index row_count = access.row_count;
  const auto get_sample = [&](Index index) {
    return static_cast<const Stored*>(access.data) +
           mask.get_source_index(index) * access.sample_stride;
  };
  if (access.read == nullptr && count <= mask.count_contiguous_samples(first))
    return {get_sample(first), access.channel_stride, access.sample_stride};

  const Index buffer_size = reals_per_scalar<Stored> * row_count * count;
  if (buffer.size() < buffer_size) buffer = AlignedArray<RealOf<Stored>>(buffer_size);
  auto* const samples = reinterpret_cast<Stored*>(buffer.data());
  for (Index offset = 0, length = 0; offset < count; offset += length) {
    length = std::min(count - offset, mask.count_contiguous_samples(first + offset));
    Stored* destination = samples + offset * row_count;
    if (access.read != nullptr) {
      access.read(access.data, mask.get_source_index(first + offset), length, destination);
      continue;
    }
    const Stored* sample = get_sample(first + offset);
    for (Index t = 0; t < length; ++t, sample += access.sample_stride) {
      if (access.channel_stride == 1) {
        destination = std::copy_n(sample, row_count, destination);
        continue;
      }
      for (Index i = 0; i < row_count; ++i) *destination++ = sample[i * access.channel_stride];
    }
  }
  return {samples, 1, row_count};
}

NISICA_PRECOMPILE_FOR_DATA(fetch_samples);

/// The retained samples `indices`, one per column.
template <DataScalar Stored>
Matrix<DoublePrecision<Stored>> gather_samples(const SourceAccess& access,
                                               const std::vector<Index>& indices) {
  Matrix<DoublePrecision<Stored>> samples(access.row_count, std::ssize(indices));
  auto* destination = samples.data();
  AlignedArray<RealOf<Stored>> buffer;
  // One read for each run of consecutive indices.
  for (Index first = 0, last = 1; first < samples.cols(); first = last++) {
    while (last < samples.cols() && indices[last] == indices[last - 1] + 1) ++last;
    const StridedView<Stored> run =
        fetch_samples<Stored>(access, indices[first], last - first, buffer);
    for (Index t = 0; t < last - first; ++t) {
      for (Index i = 0; i < access.row_count; ++i)
        *destination++ = run.data[i * run.channel_stride + t * run.sample_stride];
    }
  }
  return samples;
}

NISICA_PRECOMPILE_FOR_DATA(gather_samples);

/// The tiles of `transform` of the retained samples.
template <DataScalar Stored, DataScalar T>
TileSource<T> make_source_tiles(const SourceAccess& source, CenterAndScale<T> transform) {
  return {source.row_count, source.get_sample_count(), 10 * source.row_count,
          [access = source, transform = std::move(transform)] {
            return [&access, &transform, sample_count = access.get_sample_count(),
                    tiles = TileBuffer<T>(access.row_count),
                    buffer = AlignedArray<RealOf<Stored>>()](Index first) mutable {
              const Index count = std::min(tile_width, sample_count - first);
              const StridedView<Stored> samples =
                  fetch_samples<Stored>(access, first, count, buffer);
              const Index next_count = std::min(tile_width, sample_count - first - count);
              PrefetchRange next;
              if (as_reals(samples.data) != buffer.data() && samples.channel_stride == 1 &&
                  next_count > 0) {
                next = {samples.data + count * samples.sample_stride,
                        next_count * access.row_count * Index{sizeof(Stored)}};
              }
              const Tile<T> tile = tiles.get_tile(count, 0, next);
              load_tile(samples, transform, tile);
              return tile;
            };
          }};
}

NISICA_PRECOMPILE_REAL(make_source_tiles<double, double>);
NISICA_PRECOMPILE_REAL(make_source_tiles<float, double>);
NISICA_PRECOMPILE_REAL(make_source_tiles<float, float>);
NISICA_PRECOMPILE_COMPLEX(make_source_tiles<Complex, Complex>);
NISICA_PRECOMPILE_COMPLEX(make_source_tiles<std::complex<float>, Complex>);
NISICA_PRECOMPILE_COMPLEX(make_source_tiles<std::complex<float>, std::complex<float>>);

/// Refers to `x` or owns it, as `as_source(x)` does.
template <class X, SampleData Data = std::remove_cvref_t<X>>
SourceAccess make_source_access(X&& x) {
  SourceAccess access{x.rows(), x.cols()};
  if constexpr (InMemory<SourceOf<Data>>) {
    const auto& source = as_source(std::forward<X>(x));
    const auto [data, channel_stride, sample_stride] = source.get_storage();
    access.data = data;
    access.channel_stride = channel_stride;
    access.sample_stride = sample_stride;
    access.owner = source.get_owner();
  } else {
    if constexpr (std::is_lvalue_reference_v<X>) {
      access.data = &x;
    } else {
      access.owner = make_shared_object<Data>(std::forward<X>(x)).owner;
      access.data = access.owner.get();
    }
    access.read = [](const void* erased, Index first, Index count, void* block) {
      using Stored = typename Data::Scalar;
      const Data& source = *static_cast<const Data*>(erased);
      Eigen::Map<Matrix<Stored>> columns(static_cast<Stored*>(block), source.rows(), count);
      Block<Stored> reference(columns);
      source.read(first, reference);
    };
  }
  return access;
}

/// This rank's retained samples of real (S = double) or complex data. It is a cheap handle.
template <ParameterScalar S>
class AnySource {
  using Single = SinglePrecision<S>;

public:
  /// Refers to `x` or owns it, as `as_source(x)` does.
  template <class X, SampleData Data = std::remove_cvref_t<X>, class Stored = typename Data::Scalar>
    requires std::same_as<DoublePrecision<Stored>, S>
  explicit AnySource(X&& x) // NOLINT(bugprone-forwarding-reference-overload): constrained
      : access_(make_source_access(std::forward<X>(x))), gather_samples_(&gather_samples<Stored>),
        make_tiles_(&make_source_tiles<Stored, S>) {
    if constexpr (std::same_as<Stored, Single>)
      make_single_tiles_ = &make_source_tiles<Single, Single>;
  }

  Index rows() const { return access_.row_count; }
  Index cols() const { return access_.get_sample_count(); }
  bool is_in_memory() const { return access_.read == nullptr; }
  bool is_single_precision() const { return make_single_tiles_ != nullptr; }
  const SampleMask& get_mask() const { return access_.get_mask(); }
  const SourceAccess& get_access() const { return access_; }

  /// The same source with another mask.
  [[gnu::noinline]] AnySource apply_mask(SampleMask mask) const {
    AnySource masked = *this;
    masked.access_.mask = make_shared_object<const SampleMask>(std::move(mask));
    return masked;
  }

  bool is_weighted() const { return access_.weights.is_present; }
  void set_weights(const SampleWeights& weights) { access_.weights = weights; }

  /// The tiles of `(x - mean) * scale`, row by row. T may be single precision only if the data is.
  template <DataScalar T = S>
  [[gnu::noinline]] TileSource<T> get_tiles(const Vector<S>& mean,
                                            const Vector<double>& scale) const {
    return make_tiles(CenterAndScale<T>(mean.data(), scale.data(), rows()));
  }

  /// The tiles of x.
  template <DataScalar T = S>
  [[gnu::noinline]] TileSource<T> get_tiles() const {
    return make_tiles(CenterAndScale<T>(rows()));
  }

  /// The retained samples `indices`, one per column.
  Matrix<S> read_samples(const std::vector<Index>& indices) const {
    return gather_samples_(access_, indices);
  }

private:
  template <DataScalar T>
  TileSource<T> make_tiles(CenterAndScale<T> transform) const {
    if constexpr (std::same_as<T, S>) {
      return attach_weights(make_tiles_(access_, std::move(transform)), access_);
    } else {
      return attach_weights(make_single_tiles_(access_, std::move(transform)), access_);
    }
  }

  SourceAccess access_;
  // What depends on the stored scalar type, so that a program compiles only the types that it uses.
  Matrix<S> (*gather_samples_)(const SourceAccess&, const std::vector<Index>&);
  TileSource<S> (*make_tiles_)(const SourceAccess&, CenterAndScale<S>);
  TileSource<Single> (*make_single_tiles_)(const SourceAccess&, CenterAndScale<Single>) = nullptr;
};

template <class X, SampleData Data = std::remove_cvref_t<X>>
AnySource(X&&) -> AnySource<DoublePrecision<typename Data::Scalar>>;

} // namespace nisica::detail
