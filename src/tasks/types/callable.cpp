#include <uncuda/tasks/types.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <unordered_map>

#include "tasks/fork_safe_mutex.h"

namespace uncuda::tasks {
namespace {

struct Living {
  struct Entry {
    std::weak_ptr<const std::vector<char>> buffer;
    std::uint64_t serial;
  };

  std::unordered_map<const void*, Entry> by_address;
  std::uint64_t built = 0;
};

// Never destroyed, since callables may outlive static objects.
Living& living() {
  static auto* const instance = new Living;
  return *instance;
}

std::uint32_t checked_size(std::size_t size) {
  if (size > UINT32_MAX) {
    throw std::invalid_argument("a callable holds less than 4 GiB");
  }
  return static_cast<std::uint32_t>(size);
}

CallableHeader header_of(
    std::span<const ArgDirection> signature, std::string_view binary) {
  if (signature.size() > kMaxTensors) {
    throw std::invalid_argument("a signature has at most 16 entries");
  }
  CallableHeader header{
      {}, static_cast<int>(signature.size()), checked_size(binary.size())};
  std::copy(signature.begin(), signature.end(), header.signature.begin());
  return header;
}

CallableName name_of(std::string_view text) {
  CallableName name{};
  if (text.size() >= name.text.size() || text.find('\0') != text.npos) {
    throw std::invalid_argument(
        "a symbol's name has at most 63 bytes, none of them zero");
  }
  name.length = text.copy(name.text.data(), text.size());
  return name;
}

void append(std::vector<char>& buffer, const void* data, std::size_t size) {
  const std::size_t start = buffer.size();
  buffer.resize(start + size);
  std::copy_n(static_cast<const char*>(data), size, buffer.data() + start);
}

// Two hashes of overlapping bytes, which start differently and so are
// unrelated.
Digest digest_of(std::string_view bytes) {
  const std::hash<std::string_view> hash;
  return {hash(bytes), hash(bytes.substr(1))};
}

}  // namespace

CoreCallable CoreCallable::build(
    std::span<const ArgDirection> signature, std::string_view binary) {
  const CallableHeader header = header_of(signature, binary);
  auto buffer =
      std::make_shared<std::vector<char>>(kCoreBinaryOffset + binary.size());
  std::memcpy(buffer->data(), &header, sizeof header);
  binary.copy(buffer->data() + kCoreBinaryOffset, binary.size());
  return CoreCallable(std::move(buffer));
}

ChipCallable ChipCallable::build(
    std::span<const ArgDirection> signature, std::string_view func_name,
    std::string_view binary, std::span<const Child> children,
    std::string_view config_name) {
  if (children.size() > kMaxChildren) {
    throw std::invalid_argument("a ChipCallable has at most 32 children");
  }
  ChipCallableHeader header{
      header_of(signature, binary), name_of(func_name), {}, {}, 0,
      name_of(config_name)};
  std::vector<char> bytes(sizeof header);
  append(bytes, binary.data(), binary.size());
  for (const auto& [func_id, child] : children) {
    const std::size_t offset =
        (bytes.size() - sizeof header + kChildAlignment - 1) / kChildAlignment *
        kChildAlignment;
    header.child_func_ids[header.child_count] = func_id;
    header.child_offsets[header.child_count++] = checked_size(offset);
    bytes.resize(sizeof header + offset);
    append(bytes, child.buffer_ptr(), child.buffer_size());
  }
  std::memcpy(bytes.data(), &header, sizeof header);
  const Digest digest = digest_of({bytes.data(), bytes.size()});
  append(bytes, digest.data(), sizeof digest);

  const Buffer buffer(
      new std::vector<char>(std::move(bytes)),
      [](const std::vector<char>* dead) {
        const std::lock_guard lock(fork_safe_mutex<Living>());
        living().by_address.erase(dead->data());
        delete dead;
      });
  const std::lock_guard lock(fork_safe_mutex<Living>());
  living().by_address[buffer->data()] = {buffer, living().built};
  return {buffer, living().built++};
}

std::optional<ChipCallable> ChipCallable::find(const void* buffer) {
  const std::lock_guard lock(fork_safe_mutex<Living>());
  if (const auto found = living().by_address.find(buffer);
      found != living().by_address.end()) {
    if (Buffer alive = found->second.buffer.lock()) {
      return ChipCallable(std::move(alive), found->second.serial);
    }
  }
  return std::nullopt;
}

std::uint64_t ChipCallable::built_count() {
  const std::lock_guard lock(fork_safe_mutex<Living>());
  return living().built;
}

CoreCallable ChipCallable::child(int index) const {
  if (index < 0 || index >= header().child_count) {
    throw std::out_of_range("child index out of range");
  }
  const CallableHeader& child = header().child(index);
  return CoreCallable::build(
      std::span(child.signature).first(child.sig_count),
      {header().child_binary(index), child.binary_size});
}

}  // namespace uncuda::tasks
