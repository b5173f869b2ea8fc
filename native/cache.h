// The key/value cache: one node for each token, written once and never moved.
//
// A node points to the token before it, so the hypotheses of a beam form a tree and share their common
// past. A branch that nobody continues goes back to the free list.
#pragma once

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "buffer.h"

namespace dragoman {

class Cache {
  struct Node {
    char* data = nullptr;
    Node* previous = nullptr;  // Also links the free list.
    int owners = 0, length = 0;
  };

 public:
  // A sequence of tokens. It keeps its nodes alive, and must not outlive the cache.
  class Path {
   public:
    Path() = default;
    Path(Path&& other) noexcept : cache_(other.cache_), last_(std::exchange(other.last_, nullptr)) {}
    Path& operator=(Path&& other) noexcept {
      std::swap(cache_, other.cache_);
      std::swap(last_, other.last_);
      return *this;
    }
    ~Path() {
      while (last_ && --last_->owners == 0) {
        Node* node = std::exchange(last_, last_->previous);
        node->previous = std::exchange(cache_->free_, node);
      }
    }

    int length() const { return last_ ? last_->length : 0; }

    // Writes where the last `count` tokens are stored, oldest first.
    void list(char** places, int count) const {
      for (const Node* node = last_; count > 0; node = node->previous) places[--count] = node->data;
    }

   private:
    friend class Cache;
    Cache* cache_ = nullptr;
    Node* last_ = nullptr;
  };

  // The extra line keeps the nodes from all falling into the same sets of the CPU's caches.
  explicit Cache(size_t node_bytes) : node_bytes_(node_bytes + kCacheLine) {}

  Path extend(const Path& path) {
    if (!free_) grow();
    Node* node = std::exchange(free_, free_->previous);
    node->previous = path.last_;
    node->owners = 1;
    node->length = path.length() + 1;
    if (path.last_) ++path.last_->owners;
    Path longer;
    longer.cache_ = this;
    longer.last_ = node;
    return longer;
  }

  size_t nodes() const { return nodes_.size(); }

 private:
  void grow() {
    const size_t count = std::max<size_t>(kHugePage / node_bytes_, 1);
    Buffer<char>& slab = slabs_.emplace_back();
    slab.reserve(std::max(kHugePage, node_bytes_));
    for (size_t i = count; i-- > 0;) free_ = &nodes_.emplace_back(Node{slab.data() + i * node_bytes_, free_});
  }

  size_t node_bytes_;
  std::vector<Buffer<char>> slabs_;
  std::deque<Node> nodes_;
  Node* free_ = nullptr;
};

}  // namespace dragoman
