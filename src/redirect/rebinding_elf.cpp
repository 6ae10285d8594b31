#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string>
#include <system_error>

#include "redirect/rebinding.h"

namespace uncuda::redirect {
namespace {

#ifdef __x86_64__
constexpr auto kJumpSlot = R_X86_64_JUMP_SLOT;
constexpr auto kGlobalData = R_X86_64_GLOB_DAT;
#else
constexpr auto kJumpSlot = R_AARCH64_JUMP_SLOT;
constexpr auto kGlobalData = R_AARCH64_GLOB_DAT;
#endif

struct Library {
  std::string path;
  Elf64_Addr base;
  std::span<const Elf64_Phdr> segments;

  bool name_starts_with(std::string_view prefix) const {
    return std::string_view(path)
        .substr(path.rfind('/') + 1)
        .starts_with(prefix);
  }
};

std::vector<Library> loaded_libraries() {
  std::vector<Library> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        static_cast<std::vector<Library>*>(found)->push_back(
            {info->dlpi_name,
             info->dlpi_addr,
             {info->dlpi_phdr, info->dlpi_phnum}});
        return 0;
      },
      &libraries);
  return libraries;
}

std::uintptr_t page_of(std::uintptr_t address) {
  return address & ~(static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE)) - 1);
}

// The loader protects only the whole pages of the RELRO segment.
bool is_read_only(const Library& library, std::uintptr_t address) {
  for (const auto& segment : library.segments) {
    if (segment.p_type == PT_GNU_RELRO) {
      const auto start = library.base + segment.p_vaddr;
      return address >= page_of(start) &&
             address < page_of(start + segment.p_memsz);
    }
  }
  return false;
}

Elf64_Xword dynamic_value(const Library& library, Elf64_Sxword tag) {
  for (const auto& segment : library.segments) {
    if (segment.p_type != PT_DYNAMIC) {
      continue;
    }
    const auto* entry =
        reinterpret_cast<const Elf64_Dyn*>(library.base + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) {
        return entry->d_un.d_val;
      }
    }
  }
  return 0;
}

// glibc relocates these addresses in place; musl leaves them as offsets.
template <typename T>
const T* dynamic_table(const Library& library, Elf64_Sxword tag) {
  const auto value = dynamic_value(library, tag);
  if (value == 0) {
    return nullptr;
  }
  return reinterpret_cast<const T*>(
      value < library.base ? library.base + value : value);
}

std::span<const Elf64_Rela> relocations(
    const Library& library, Elf64_Sxword table_tag, Elf64_Sxword size_tag) {
  return {
      dynamic_table<Elf64_Rela>(library, table_tag),
      dynamic_value(library, size_tag) / sizeof(Elf64_Rela)};
}

// Calls `visit(symbol name, slot address)` for each slot that the loader fills.
template <typename Visit>
void for_each_slot(const Library& library, Visit visit) {
  const auto* symbols = dynamic_table<Elf64_Sym>(library, DT_SYMTAB);
  const auto* names = dynamic_table<char>(library, DT_STRTAB);
  // Relative relocations come first and name no symbol.
  const auto data = relocations(library, DT_RELA, DT_RELASZ)
                        .subspan(dynamic_value(library, DT_RELACOUNT));
  for (const auto table :
       {relocations(library, DT_JMPREL, DT_PLTRELSZ), data}) {
    for (const auto& relocation : table) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type == kJumpSlot || type == kGlobalData) {
        visit(
            names + symbols[ELF64_R_SYM(relocation.r_info)].st_name,
            library.base + relocation.r_offset);
      }
    }
  }
}

// Returns false, with errno set, if the page cannot be made writable.
bool write_slot(void** address, void* value, bool read_only) {
  auto* page = reinterpret_cast<void*>(
      page_of(reinterpret_cast<std::uintptr_t>(address)));
  if (read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) {
    return false;
  }
  std::atomic_ref(*address).store(value);
  if (read_only) {
    mprotect(page, 1, PROT_READ);
  }
  return true;
}

}  // namespace

void* find_symbol(std::string_view library_prefix, const char* symbol) {
  for (const auto& library : loaded_libraries()) {
    if (!library.name_starts_with(library_prefix)) {
      continue;
    }
    if (void* handle = dlopen(library.path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      void* address = dlsym(handle, symbol);
      dlclose(handle);
      return address;
    }
  }
  return nullptr;
}

Rebinding::Rebinding(std::span<const Hook> hooks) {
  try {
    for (const auto& library : loaded_libraries()) {
      std::vector<Hook> wanted;
      for (const auto& hook : hooks) {
        if (library.name_starts_with(hook.caller_prefix)) {
          wanted.push_back(hook);
        }
      }
      if (wanted.empty()) {
        continue;
      }
      for_each_slot(library, [&](std::string_view name, std::uintptr_t at) {
        for (const auto& hook : wanted) {
          if (name != hook.symbol) {
            continue;
          }
          auto** address = reinterpret_cast<void**>(at);
          const bool read_only = is_read_only(library, at);
          slots_.push_back({address, *address, read_only});
          if (!write_slot(address, hook.replacement, read_only)) {
            throw std::system_error(
                errno, std::generic_category(),
                "cannot write the linkage table of " + library.path);
          }
        }
      });
    }
  } catch (...) {
    restore();
    throw;
  }
}

Rebinding::~Rebinding() {
  restore();
}

void Rebinding::restore() noexcept {
  for (const auto& slot : slots_) {
    write_slot(slot.address, slot.previous, slot.read_only);
  }
}

}  // namespace uncuda::redirect
