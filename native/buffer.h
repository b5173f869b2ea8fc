// Memory that starts on a cache line.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

namespace dragoman {

constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;

constexpr int padded(int size, int step) { return (size + step - 1) / step * step; }

// It only grows, so a steady stream of work allocates nothing.
template <class T>
class Buffer {
 public:
  // Growing forgets the content and leaves zeros.
  T* reserve(size_t size) {
    if (size <= size_) return data();
    size_ = 0;
    data_.reset();
    const size_t bytes = size * sizeof(T);
    void* memory = nullptr;
    if (posix_memalign(&memory, bytes < kHugePage ? kCacheLine : kHugePage, bytes)) throw std::bad_alloc();
#if defined(MADV_HUGEPAGE)
    if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);  // Scattered reads then miss the TLB less.
#endif
    data_.reset(static_cast<T*>(std::memset(memory, 0, bytes)));
    size_ = size;
    return data();
  }

  T* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };
  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

}  // namespace dragoman
