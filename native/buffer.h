// Memory that starts on a cache line.
#pragma once

#include <cstring>
#include <memory>
#include <new>

namespace dragoman {

constexpr size_t kCacheLine = 64;

constexpr int padded(int size, int step) { return (size + step - 1) / step * step; }

// It only grows, so a steady stream of work allocates nothing.
template <class T>
class Buffer {
 public:
  // Growing forgets the content and leaves zeros.
  void reserve(size_t size) {
    if (size <= size_) return;
    size_ = 0;
    data_.reset();
    data_.reset(static_cast<T*>(::operator new(size * sizeof(T), std::align_val_t(kCacheLine))));
    std::memset(data_.get(), 0, size * sizeof(T));
    size_ = size;
  }

  T* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(T* data) const { ::operator delete(data, std::align_val_t(kCacheLine)); }
  };
  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

}  // namespace dragoman
