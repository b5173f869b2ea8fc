// The key/value cache: one node for each token, written once and never moved.
//
// A node points to the token before it, so the hypotheses of a beam form a tree and share their common
// past. A branch that nobody continues goes back to the free list.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "buffer.h"

namespace dragoman {

class Cache {
  struct Node {
    Buffer<char> data;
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
      for (const Node* node = last_; count > 0; node = node->previous) places[--count] = node->data.data();
    }

   private:
    friend class Cache;
    Cache* cache_ = nullptr;
    Node* last_ = nullptr;
  };

  explicit Cache(size_t node_bytes) : node_bytes_(node_bytes) {}

  Path extend(const Path& path) {
    if (!free_) {
      Node& fresh = nodes_.emplace_back();
      fresh.data.reserve(node_bytes_);
      free_ = &fresh;
    }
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
  size_t node_bytes_;
  std::deque<Node> nodes_;
  Node* free_ = nullptr;
};

}  // namespace dragoman
