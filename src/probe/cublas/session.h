// A runtime and the objects made through it, for a caller that may close them
// in any order. One thread at a time may use a session and its objects; a call
// that runs beside others works on what `runtime` and `Object::as` gave it.
#pragma once

#include <variant>

#include "probe/cublas/lt.h"
#include "probe/cublas/runtime.h"

namespace uncuda::probe::cublas {

// Device memory that may outlive the calls that use it. Copies share it, and
// the last one waits for the device's work before it frees the memory.
class Workspace {
 public:
  Workspace(std::shared_ptr<const Runtime> runtime, std::size_t bytes);

  abi::Handle handle() const {
    return region_.memory.get();
  }
  const Region& region() const {
    return region_;
  }

  // Both wait for the device's work. `write` fills the memory's beginning.
  void write(std::span<const std::byte> bytes) const;
  std::vector<std::byte> read() const;

 private:
  std::shared_ptr<const Runtime> runtime_;
  Region region_;
};

class Object {
 public:
  using Content =
      std::variant<lt::Operation, lt::Layout, lt::Preference, Workspace>;

  // `name` is the user's name for this kind of object.
  Object(std::string name, Content content)
      : name_(std::move(name)), content_(std::move(content)) {}

  // Empty once it is destroyed.
  std::optional<abi::Address> address() const;
  // Only the first call counts. `fate` ends the message of a later use.
  void destroy(const char* fate = "has been destroyed");

  template <typename Wanted>
  Wanted& as() {
    if (!content_) {
      throw std::runtime_error("this " + name_ + " " + fate_);
    }
    return std::get<Wanted>(*content_);
  }

 private:
  std::string name_;
  std::optional<Content> content_;
  const char* fate_ = "";
};

class Session {
 public:
  Session(Kind kind, std::span<const std::string> site_packages);

  // Throws once the session is closed.
  std::shared_ptr<const Runtime> runtime() const;
  std::shared_ptr<Object> adopt(std::string name, Object::Content content);
  // Destroys the objects that are left, then the runtime.
  void close();

 private:
  std::shared_ptr<const Runtime> runtime_;
  std::vector<std::weak_ptr<Object>> objects_;
};

}  // namespace uncuda::probe::cublas
