// Memory that a file backs, so that what is written to it outlasts a crash.
// Paths are UTF-8. Failures throw std::system_error.
#pragma once

#include <cstddef>
#include <string>

namespace uncuda::platform {

// Creates the file, or opens it as it is. What the file lacks reads as zeros,
// and takes no room on disk until it is written.
void* map_file(const std::string& path, std::size_t size);
void unmap_file(void* memory, std::size_t size);

// Zeroed memory that `move_to_file` accepts. It is never freed.
void* map_movable(std::size_t size);
// The memory keeps its address and its content. On Windows no other thread may
// touch it meanwhile.
void move_to_file(void* memory, std::size_t size, const std::string& path);

}  // namespace uncuda::platform
