// Any matrix or SampleSource, in either precision, behind one type.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/sample_mask.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_source.hpp>
#include <nisica/data/traits.hpp>
#include <nisica/kernel/transpose.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

namespace nisica::detail {

/// The type-erased access to a source whose scalar type is S.
template <DataScalar S>
struct SourceAccess {
  std::function<void(Index first, Block<S> block)> read;
  /// Empty unless the samples are in memory.
  std::function<View<S>(Index first, Index count)> get_view;

  /// `count` retained samples from index `first` on: in place if they are adjacent in memory, or
  /// else in `buffer`, which has at least `count` columns once this returns.
  View<S> fetch_samples(const SampleMask& mask, Index rows, Index first, Index count,
                        Matrix<S>& buffer) const {
    if (get_view && count <= mask.count_contiguous_samples(first))
      return get_view(mask.get_source_index(first), count);
    if (buffer.cols() < count) buffer.resize(rows, count);
    for (Index offset = 0, length = 0; offset < count; offset += length) {
      length = std::min(count - offset, mask.count_contiguous_samples(first + offset));
      read(mask.get_source_index(first + offset), buffer.middleCols(offset, length));
    }
    return {buffer.data(), rows, count, {rows, 1}};
  }
};

/// This rank's retained samples of real (S = double) or complex data. It is a cheap handle.
template <ParameterScalar S>
class AnySource {
public:
  /// Refers to `x` or owns it, as `as_source(x)` does.
  template <class X, SampleData Data = std::remove_cvref_t<X>>
    requires std::same_as<DoublePrecision<typename Data::Scalar>, S>
  explicit AnySource(X&& x) // NOLINT(bugprone-forwarding-reference-overload): constrained
      : rows_(x.rows()), source_cols_(x.cols()), is_in_memory_(InMemory<SourceOf<Data>>),
        is_single_precision_(!std::same_as<typename Data::Scalar, S>) {
    using Source = SourceOf<Data>;
    using Stored = typename Data::Scalar;
    std::shared_ptr<const Source> source;
    if constexpr (SampleSource<Data> && std::is_lvalue_reference_v<X>) {
      source = {source, &x}; // does not own x
    } else {
      source = std::make_shared<const Source>(std::forward<X>(x));
    }
    backend_ = std::make_shared<const Backend<Stored>>(make_access(source));
  }

  Index rows() const { return rows_; }
  Index cols() const { return source_cols_ - mask_->get_excluded_count(); }
  bool is_in_memory() const { return is_in_memory_; }
  bool is_single_precision() const { return is_single_precision_; }
  const SampleMask& get_mask() const { return *mask_; }

  /// The same source with another mask.
  AnySource apply_mask(SampleMask mask) const {
    AnySource masked = *this;
    masked.mask_ = std::make_shared<const SampleMask>(std::move(mask));
    return masked;
  }

  /// The tiles of `(x - mean) * scale`, row by row. T may be single precision only if the data is.
  template <DataScalar T = S>
  TileSource<T> get_tiles(const Vector<S>& mean, const Vector<double>& scale) const {
    return make_tiles(CenterAndScale<T>(mean.data(), scale.data(), rows_));
  }

  /// The tiles of x.
  template <DataScalar T = S>
  TileSource<T> get_tiles() const {
    return make_tiles(CenterAndScale<T>(rows_));
  }

  /// The retained samples `indices`, one per column.
  Matrix<S> read_samples(const std::vector<Index>& indices) const {
    return backend_->read_samples(*this, indices);
  }

private:
  using Single = SinglePrecision<S>;

  struct BackendBase {
    virtual ~BackendBase() = default;
    virtual TileReader<S> make_reader(const AnySource&, const CenterAndScale<S>&) const = 0;
    virtual TileReader<Single> make_reader(const AnySource&,
                                           const CenterAndScale<Single>&) const = 0;
    virtual Matrix<S> read_samples(const AnySource&, const std::vector<Index>&) const = 0;
  };

  /// What depends on the stored scalar type, so that a program compiles only the types it uses.
  template <DataScalar Stored>
  struct Backend final : BackendBase {
    SourceAccess<Stored> access;

    explicit Backend(SourceAccess<Stored> source_access) : access(std::move(source_access)) {}

    TileReader<S> make_reader(const AnySource& source,
                              const CenterAndScale<S>& transform) const override {
      return source.make_reader(access, transform);
    }

    TileReader<Single> make_reader(const AnySource& source,
                                   const CenterAndScale<Single>& transform) const override {
      if constexpr (std::same_as<Stored, Single>) return source.make_reader(access, transform);
      return {};
    }

    Matrix<S> read_samples(const AnySource& source,
                           const std::vector<Index>& indices) const override {
      Matrix<S> samples(source.rows_, std::ssize(indices));
      Matrix<Stored> buffer;
      // One read for each run of consecutive indices.
      for (Index first = 0, last = 1; first < samples.cols(); first = last++) {
        while (last < samples.cols() && indices[last] == indices[last - 1] + 1) ++last;
        samples.middleCols(first, last - first) =
            access.fetch_samples(*source.mask_, source.rows_, indices[first], last - first, buffer)
                .template cast<S>();
      }
      return samples;
    }
  };

  template <SampleSource Source, class Stored = typename Source::Scalar>
  static SourceAccess<Stored> make_access(const std::shared_ptr<const Source>& source) {
    SourceAccess<Stored> access;
    access.read = [source](Index first, Block<Stored> block) { source->read(first, block); };
    if constexpr (InMemory<Source>)
      access.get_view = [source](Index first, Index count) {
        return source->get_view(first, count);
      };
    return access;
  }

  template <DataScalar T>
  TileSource<T> make_tiles(CenterAndScale<T> transform) const {
    return {rows_, cols(), 10 * rows_, [*this, transform = std::move(transform)] {
              return backend_->make_reader(*this, transform);
            }};
  }

  template <DataScalar Stored, DataScalar T>
  TileReader<T> make_reader(const SourceAccess<Stored>& access,
                            const CenterAndScale<T>& transform) const {
    return [this, &access, &transform, tiles = TileBuffer<T>(rows_),
            buffer = Matrix<Stored>()](Index first) mutable {
      const Index count = std::min(tile_width, cols() - first);
      const View<Stored> samples = access.fetch_samples(*mask_, rows_, first, count, buffer);
      const Index next_count = std::min(tile_width, cols() - first - count);
      PrefetchRange next;
      if (samples.data() != buffer.data() && samples.innerStride() == 1 && next_count > 0) {
        next = {samples.data() + count * samples.outerStride(),
                next_count * rows_ * Index{sizeof(Stored)}};
      }
      const Tile<T> tile = tiles.get_tile(count, 0, next);
      load_tile(StridedView<Stored>{samples.data(), samples.innerStride(), samples.outerStride()},
                transform, tile);
      return tile;
    };
  }

  Index rows_;
  Index source_cols_;
  bool is_in_memory_;
  bool is_single_precision_;
  std::shared_ptr<const BackendBase> backend_;
  std::shared_ptr<const SampleMask> mask_ = std::make_shared<const SampleMask>();
};

template <class X, SampleData Data = std::remove_cvref_t<X>>
AnySource(X&&) -> AnySource<DoublePrecision<typename Data::Scalar>>;

} // namespace nisica::detail
