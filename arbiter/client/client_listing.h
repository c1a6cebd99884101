#pragma once

#include <atomic>

#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

// Lists a CoreSource as one that connect() made, for as long as this object lives. That tells the
// arbiter's client from a user's own source, which may have been compiled without RTTI. The client
// owns its listing, and any thread may call contains(). There is no lock, which a fork could leave
// held.
class ClientListing {
 public:
  explicit ClientListing(const CoreSource& client) {
    for (node_ = first_; node_ != nullptr; node_ = node_->next) {
      const CoreSource* vacant = nullptr;
      if (node_->client.compare_exchange_strong(vacant, &client)) return;
    }
    node_ = new Node{&client, first_};
    while (!first_.compare_exchange_weak(node_->next, node_)) continue;
  }
  ClientListing(const ClientListing&) = delete;
  ClientListing& operator=(const ClientListing&) = delete;
  ~ClientListing() { node_->client = nullptr; }

  static bool contains(const CoreSource& source) noexcept {
    for (const Node* node = first_; node != nullptr; node = node->next) {
      if (node->client == &source) return true;
    }
    return false;
  }

 private:
  // Nodes are used again but never freed, so a reader can always follow `next`.
  struct Node {
    std::atomic<const CoreSource*> client;
    Node* next;
  };

  static inline std::atomic<Node*> first_ = nullptr;
  Node* node_;
};

}  // namespace weft::arbiter
