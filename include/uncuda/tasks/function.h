// What a task runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>

namespace uncuda::tasks {

// Counts from 1, in the order of submission.
using TaskId = std::uint64_t;

namespace detail {

// A callable in half a cache line. Copies share it, and one of them must
// `destroy` it.
class Function {
 public:
  Function() = default;

  template <bool kDeferred, typename Callable>
  static Function of(Callable callable) {
    constexpr bool kIsInline = sizeof(Callable) <= sizeof(storage_) &&
                               alignof(Callable) <= alignof(void*) &&
                               std::is_trivially_copyable_v<Callable>;
    using Stored = std::conditional_t<kIsInline, Callable, Callable*>;
    static constexpr Operations kOperations{
        [](void* storage, [[maybe_unused]] TaskId id) {
          Callable& target = stored<Callable, kIsInline>(storage);
          if constexpr (kDeferred) {
            target(id);
          } else {
            target();
          }
        },
        kIsInline
            ? nullptr
            : +[](void* storage) { delete &stored<Callable, false>(storage); },
        kDeferred};
    Function function;
    function.operations_ = &kOperations;
    if constexpr (kIsInline) {
      new (function.storage_) Stored(callable);
    } else {
      new (function.storage_) Stored(new Callable(std::move(callable)));
    }
    return function;
  }

  void operator()(TaskId id) {
    operations_->call(storage_, id);
  }

  bool is_deferred() const {
    return operations_->is_deferred;
  }

  void destroy() {
    if (operations_->destroy != nullptr) {
      operations_->destroy(storage_);
    }
  }

 private:
  struct Operations {
    void (*call)(void*, TaskId);
    void (*destroy)(void*);
    bool is_deferred;
  };

  template <typename Callable, bool kIsInline>
  static Callable& stored(void* storage) {
    if constexpr (kIsInline) {
      return *std::launder(static_cast<Callable*>(storage));
    } else {
      return **std::launder(static_cast<Callable**>(storage));
    }
  }

  const Operations* operations_ = nullptr;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  alignas(void*) std::byte storage_[24]{};
};

}  // namespace detail
}  // namespace uncuda::tasks
