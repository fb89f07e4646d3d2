// Engines are kept from call to call, for the sake of their scratch memory.
#pragma once

#include <memory>
#include <vector>

#include <vrank/packed/engine.hpp>

namespace vrank::python {

/// Lends an engine for a stream to one thread, with its device current. Made and destroyed under
/// the GIL, which guards the pool.
class Lease {
 public:
  Lease(int device, void* stream);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  [[nodiscard]] packed::Engine& engine() const { return *engine_; }

  /// `numbers` on the host, at a place where each replay of a graph finds them again.
  [[nodiscard]] const Index* lasting(const std::vector<Index>& numbers) const;

  struct Pool;

 private:
  /// Hands back the caller's choice of GPU.
  class CurrentDevice {
   public:
    explicit CurrentDevice(int device);
    CurrentDevice(const CurrentDevice&) = delete;
    CurrentDevice& operator=(const CurrentDevice&) = delete;
    ~CurrentDevice();

   private:
    int device_;
    int previous_;
  };

  CurrentDevice current_;
  Pool& pool_;
  int threads_ = 0;  // of OpenMP, to go back to
  std::unique_ptr<packed::Engine> engine_;
};

/// Memory that Python's collector may free at any time, even while a graph is being captured.
struct Collectable {
  Collectable(packed::Engine& engine, Index bytes)
      : on_host(engine.on_host()), buffer(engine.allocate(bytes)) {}
  Collectable(const Collectable&) = delete;
  Collectable& operator=(const Collectable&) = delete;
  ~Collectable();

  bool on_host;
  packed::Buffer buffer;
};

/// Frees the scratch memory that neither a running call nor a graph uses, and says how much.
Index free_scratch();

/// To be called in the child of a fork, where OpenMP would wait for threads that are gone.
void forget_threads();

}  // namespace vrank::python
