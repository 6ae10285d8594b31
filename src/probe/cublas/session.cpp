#include "probe/cublas/session.h"

namespace uncuda::probe::cublas {
namespace {

// Memory is freed in its own context, whichever thread lets go of it.
void free_when_idle(const Device& device, Device::Memory& memory) {
  std::optional<Device::Use> use;
  try {
    use.emplace(device);
    device.synchronize();
    memory.reset();
  } catch (const std::exception&) {
    memory.reset();
  }
}

}  // namespace

Workspace::Workspace(std::shared_ptr<const Runtime> runtime, std::size_t bytes)
    : runtime_(std::move(runtime)), region_{nullptr, bytes} {
  const Device::Use use(runtime_->device());
  if (Device::Memory memory = runtime_->device().allocate(bytes)) {
    void* address = memory.get();
    region_.memory.reset(
        address,
        [owner = runtime_, held = std::move(memory)](const void*) mutable {
          free_when_idle(owner->device(), held);
        });
  }
}

void Workspace::write(std::span<const std::byte> bytes) const {
  const std::size_t size = region_.bytes.value_or(0);
  require(
      bytes.size() <= size, "the data has " + std::to_string(bytes.size()) +
                                " bytes, but the workspace has " +
                                std::to_string(size));
  if (!bytes.empty()) {
    const Device& device = runtime_->device();
    const Device::Use use(device);
    device.synchronize();
    device.upload(region_.memory, bytes);
    // The copy may still be under way, and not every stream waits for it.
    device.synchronize();
  }
}

std::vector<std::byte> Workspace::read() const {
  std::vector<std::byte> bytes(region_.bytes.value_or(0));
  if (!bytes.empty()) {
    const Device& device = runtime_->device();
    const Device::Use use(device);
    device.synchronize();
    device.download(region_.memory, bytes);
  }
  return bytes;
}

std::optional<abi::Address> Object::address() const {
  if (!content_) {
    return std::nullopt;
  }
  return reinterpret_cast<abi::Address>(
      std::visit([](const auto& it) { return it.handle(); }, *content_));
}

void Object::destroy(const char* fate) {
  if (content_) {
    fate_ = fate;
    content_.reset();
  }
}

Session::Session(Kind kind, std::span<const std::string> site_packages)
    : runtime_(std::make_shared<Runtime>(kind, site_packages)) {}

std::shared_ptr<const Runtime> Session::runtime() const {
  if (!runtime_) {
    throw std::runtime_error("the runtime is closed");
  }
  return runtime_;
}

std::shared_ptr<Object> Session::adopt(
    std::string name, Object::Content content) {
  std::erase_if(objects_, [](const auto& it) { return it.expired(); });
  auto object = std::make_shared<Object>(std::move(name), std::move(content));
  objects_.push_back(object);
  return object;
}

void Session::close() {
  for (const auto& held : objects_) {
    if (const auto object = held.lock()) {
      object->destroy("was destroyed when its runtime closed");
    }
  }
  objects_.clear();
  runtime_.reset();
}

}  // namespace uncuda::probe::cublas
