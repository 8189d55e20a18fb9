// Matrices in NumPy's .npy files: loading, streaming and saving.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>
#include <nisica/io/file.hpp>
#include <nisica/io/npy_header.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

namespace nisica {

struct NpyOptions {
  /// Whether the array has one sample per row, as in scikit-learn.
  bool transposed = false;
  /// If positive, save_npy writes an array of this many epochs x channels x samples.
  Index epoch_count = 0;
};

/// The shape and element type of the array in a .npy file.
struct NpyInfo {
  std::vector<Index> shape;
  bool complex = false;
  /// Whether the element type is floating point, of at most single precision.
  bool single_precision = false;
};

namespace detail {

/// An open .npy file that contains a numeric array.
struct NpyFile {
  InputFile file;
  NpyHeader header;
  StoredArray array;

  explicit NpyFile(const std::filesystem::path& path)
      : file(path), header(file), array(file, header.descr, header.shape, header.offset) {}
};

/// Returns the column count of a block of about 1 MiB, but at least 512 to amortize system calls.
inline Index get_npy_block_width(Index rows) {
  return std::max<Index>(512, (Index{1} << 17) / rows);
}

} // namespace detail

/// Reads only the header of `path`. Throws InvalidInput if the file is unreadable or truncated, or
/// does not contain a nonempty numeric array.
inline NpyInfo npy_info(const std::filesystem::path& path) {
  return detail::call_with_file_context("npy_info", path, [&]() -> NpyInfo {
    const detail::NpyFile npy(path);
    const detail::ElementType type = npy.array.type;
    return {npy.array.shape, type.kind == 'c',
            (type.kind == 'f' && type.byte_count < 8) ||
                (type.kind == 'c' && type.byte_count < 16)};
  });
}

template <DataScalar S = double>
Matrix<S> load_npy(const std::filesystem::path& path, const NpyOptions& options = {},
                   int threads = 0);

/// A SampleSource that reads a .npy file block by block, and converts its elements to S. An array
/// of one dimension is one channel, and one of three is epochs x channels x samples, as in MNE. The
/// epochs are concatenated.
template <DataScalar S = double>
class NpySource {
public:
  using Scalar = S;

  /// Opens `path`. Throws InvalidInput as npy_info does, if the array does not have 1 to 3
  /// dimensions, if it has 3 and is transposed, or if it is complex and S is real.
  explicit NpySource(std::filesystem::path path, const NpyOptions& options = {})
      : path_(std::move(path)) {
    detail::call_with_file_context("NpySource", path_, [&] {
      npy_ = std::make_shared<const detail::NpyFile>(path_);
      const detail::Shape& shape = npy_->array.shape;
      detail::check_argument(
          !shape.empty() && shape.size() <= (options.transposed ? 2 : 3), "the array of shape ",
          detail::format_shape(shape),
          " must have 1 or 2 dimensions, or be epochs x channels x samples and not transposed");
      detail::check_argument(ComplexScalar<S> || npy_->array.type.kind != 'c',
                             "the array is complex; use a complex scalar type");
      rows_ = shape.size() == 1 ? 1 : shape[options.transposed || shape.size() == 3 ? 1 : 0];
      cols_ = npy_->array.element_count / rows_;
      is_sample_contiguous_ = rows_ == 1 || npy_->header.fortran_order != options.transposed;
    });
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  /// Fills `block` (rows() × n) with samples [first, first + n). Throws InvalidInput if that range
  /// is out of bounds, the row count differs, or the read fails.
  void read(Index first, Block<S> block) const {
    detail::check_row_count("NpySource::read", rows_, block.rows(), block.cols());
    detail::call_with_file_context("NpySource::read", path_, [&] {
      detail::check_argument(first >= 0 && block.cols() <= cols_ - first, "the ", block.cols(),
                             " samples from index ", first, " must be in [0, ", cols_, ")");
      if (npy_->array.shape.size() == 3) return read_epochs(first, block);
      if (is_sample_contiguous_) return read_columns(first * rows_, rows_, block);
      Matrix<S> channels(block.cols(), rows_);
      read_columns(first, cols_, channels);
      block = channels.transpose();
    });
  }

private:
  template <DataScalar T>
  friend Matrix<T> load_npy(const std::filesystem::path&, const NpyOptions&, int);

  /// Reads all of an array of epochs in Fortran order, in which one sample's values are scattered.
  /// Returns false for any other array.
  bool read_interleaved_epochs(Matrix<S>& result) const {
    const detail::Shape& shape = npy_->array.shape;
    if (shape.size() != 3 || !npy_->header.fortran_order) return false;
    Matrix<S> slice(shape[0], rows_);
    for (Index t = 0; t < shape[2]; ++t) {
      read_columns(t * slice.size(), slice.rows(), slice);
      for (Index epoch = 0; epoch < shape[0]; ++epoch)
        result.col(epoch * shape[2] + t) = slice.row(epoch).transpose();
    }
    return true;
  }

  void read_epochs(Index first, Block<S> block) const {
    const Index epoch_count = npy_->array.shape[0];
    const Index length = npy_->array.shape[2];
    for (Index t = 0, count = 0; t < block.cols(); t += count) {
      const Index epoch = (first + t) / length;
      const Index offset = (first + t) % length;
      count = std::min(block.cols() - t, length - offset);
      if (npy_->header.fortran_order) { // adjacent elements are in different epochs
        for (Index j = 0; j < count; ++j)
          read_columns(epoch + (offset + j) * rows_ * epoch_count, epoch_count,
                       Eigen::Map<Matrix<S>>(&block(0, t + j), 1, rows_));
      } else {
        Matrix<S> channels(count, rows_);
        read_columns(epoch * rows_ * length + offset, length, channels);
        block.middleCols(t, count) = channels.transpose();
      }
    }
  }

  /// Fills column j of `target` with the contiguous elements from index start + j × stride.
  void read_columns(Index start, Index stride, Block<S> target) const {
    if (stride == target.rows() && target.outerStride() == target.rows())
      return npy_->array.read(npy_->file, start, target.size(), target.data());
    for (Index col = 0; col < target.cols(); ++col)
      npy_->array.read(npy_->file, start + col * stride, target.rows(), target.col(col).data());
  }

  std::filesystem::path path_;
  std::shared_ptr<const detail::NpyFile> npy_;
  Index rows_ = 0;
  Index cols_ = 0;
  bool is_sample_contiguous_ = true;
};

/// Returns the array in `path`, converted to S. Entry (i, j) is NumPy's a[i, j] in either storage
/// order, or a[j, i] with `options.transposed`. `threads` = 0 uses one thread per core. Throws as
/// NpySource does.
template <DataScalar S>
Matrix<S> load_npy(const std::filesystem::path& path, const NpyOptions& options, int threads) {
  const NpySource<S> source(path, options);
  Matrix<S> result = detail::allocate_matrix<S>(source.rows(), source.cols());
  if (source.read_interleaved_epochs(result)) return result;
  const Index width = detail::get_npy_block_width(source.rows());
  detail::ExecutionContext("load_npy", threads)
      .for_each(detail::ceil_divide(source.cols(), width), [&](Index block_index) {
        const Index first = block_index * width;
        source.read(first, result.middleCols(first, std::min(width, source.cols() - first)));
      });
  return result;
}

/// Writes `x` (a matrix, an expression or a SampleSource) to `path` through write_file, in its own
/// scalar type. The array has the shape of `x`, or of its transpose with `options.transposed`.
/// Throws InvalidInput if `x` is empty, if `options.epoch_count` does not divide it, or if the file
/// cannot be written.
template <SampleData X>
void save_npy(const std::filesystem::path& path, const X& x, const NpyOptions& options = {}) {
  using S = typename X::Scalar;
  const auto& source = as_source(x);
  const Index rows = source.rows();
  const Index cols = source.cols();
  detail::check_not_empty("save_npy", rows, cols);
  const Index epoch_count = options.epoch_count;
  detail::check_argument(
      epoch_count == 0 || (epoch_count > 0 && cols % epoch_count == 0 && !options.transposed),
      "save_npy: epoch_count = ", epoch_count, " must be 0, or divide the sample count, ", cols,
      ", without `transposed`");
  const Index width =
      epoch_count > 0 ? cols / epoch_count : std::min(cols, detail::get_npy_block_width(rows));
  const detail::Shape shape = epoch_count > 0      ? detail::Shape{epoch_count, rows, width}
                              : options.transposed ? detail::Shape{cols, rows}
                                                   : detail::Shape{rows, cols};
  write_file(path, [&](std::ostream& stream) {
    detail::write_npy_header(stream,
                             detail::format_element_type(detail::ElementType::from_scalar<S>()),
                             shape, !options.transposed && epoch_count == 0);
    Matrix<S> buffer(rows, width);
    for (Index first = 0; first < cols && stream; first += width) {
      const Index count = std::min(width, cols - first);
      source.read(first, Block<S>(buffer.leftCols(count)));
      detail::write_values(stream,
                           epoch_count > 0 ? Matrix<S>(buffer.transpose()).data() : buffer.data(),
                           rows * count);
    }
  });
}

} // namespace nisica
