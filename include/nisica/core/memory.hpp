// Storage for the kernels: aligned, uninitialized, and on huge pages when it is large.
#pragma once

#include <nisica/core/scalar.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace nisica::detail {

inline constexpr Index cache_line_bytes = 64;

/// Asks Linux to back a large allocation with huge pages. Faulting in 4 KiB pages costs more than
/// the matrix product that fills them.
inline void request_huge_pages([[maybe_unused]] void* data,
                               [[maybe_unused]] std::size_t byte_count) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page_bytes = 4096;
  constexpr std::size_t min_byte_count = std::size_t{4} << 20;
  if (byte_count < min_byte_count) return;
  const std::size_t offset = page_bytes - (reinterpret_cast<std::uintptr_t>(data) % page_bytes);
  madvise(static_cast<char*>(data) + offset, byte_count - offset, MADV_HUGEPAGE);
#endif
}

inline constexpr std::align_val_t cache_line_alignment{cache_line_bytes};

/// Returns null for 0 bytes.
[[gnu::noinline]] inline void* allocate_aligned_bytes(std::size_t byte_count) {
  if (byte_count == 0) return nullptr;
  void* const data = ::operator new(byte_count, cache_line_alignment);
  request_huge_pages(data, byte_count);
  return data;
}

/// An uninitialized array that starts on a cache line, and so is aligned for every SIMD target.
template <RealScalar T>
class AlignedArray {
public:
  AlignedArray() = default;

  explicit AlignedArray(Index size) : size_(size) {
    data_ = static_cast<T*>(allocate_aligned_bytes(get_byte_count()));
  }

  [[gnu::noinline]] AlignedArray(Index size, T value) : AlignedArray(size) {
    std::fill_n(data_, size, value);
  }

  AlignedArray(const AlignedArray& other) : AlignedArray(other.size_) {
    if (data_ != nullptr) std::memcpy(data_, other.data_, get_byte_count());
  }

  AlignedArray(AlignedArray&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

  AlignedArray& operator=(AlignedArray other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }

  ~AlignedArray() { ::operator delete(data_, cache_line_alignment); }

  Index size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](Index index) { return data_[index]; }
  const T& operator[](Index index) const { return data_[index]; }

private:
  std::size_t get_byte_count() const { return sizeof(T) * static_cast<std::size_t>(size_); }

  T* data_ = nullptr;
  Index size_ = 0;
};

} // namespace nisica::detail
