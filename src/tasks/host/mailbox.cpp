#include "tasks/host/mailbox.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "tasks/host/children.h"

namespace uncuda::tasks {
namespace {

// A draining submitter takes a result sooner than a thread can be woken for it.
constexpr std::chrono::microseconds kWaitBeforeRinging{3};

using Counts = std::array<std::int32_t, 2>;

TaskArgs read_args(const Mailbox& mailbox) {
  const char* at = mailbox.blob.data();
  const auto read = [&]<typename T>(T value) {
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  };
  const auto [tensors, scalars] = read(Counts{});
  TaskArgs args;
  for (int index = 0; index < tensors; ++index) {
    args.add_tensor(read(ContinuousTensor{}));
  }
  for (int index = 0; index < scalars; ++index) {
    args.add_scalar(read(std::uint64_t{}));
  }
  return args;
}

// Cuts out the middle of a long one, between UTF-8 characters.
void write_message(Mailbox& mailbox, std::string text) {
  if (text.size() > Mailbox::kBlobSize) {
    const auto start_of_character = [&](std::size_t at) {
      while (at < text.size() && (text[at] & 0xC0) == 0x80) {
        ++at;
      }
      return at;
    };
    const std::size_t kept = Mailbox::kBlobSize / 2 - 8;
    const std::size_t from = start_of_character(kept);
    text.replace(from, start_of_character(text.size() - kept) - from, " ... ");
  }
  mailbox.message_size = text.copy(mailbox.blob.data(), Mailbox::kBlobSize);
}

}  // namespace

void Bell::ring() {
  std::uint32_t before = word_;
  while (!word_.compare_exchange_weak(before, (before | kHasSleeper) + 1)) {
  }
  if ((before & kHasSleeper) != 0) {
    wake_one(word_);
  }
}

void Bell::wait(std::uint32_t seen, std::chrono::microseconds limit) {
  word_ |= kHasSleeper;
  sleep_on(word_, seen, limit);
  word_ &= ~kHasSleeper;
}

void Mailbox::check_fits(const TaskArgs& args) {
  const std::size_t size = sizeof(Counts) + args.tensors().size_bytes() +
                           args.scalars().size_bytes();
  if (size > kBlobSize) {
    throw std::runtime_error(
        "the arguments take " + std::to_string(size) +
        " bytes, which exceeds the 4032 of a mailbox");
  }
}

void Mailbox::post(
    std::uint64_t given, const TaskArgs& args, const ChipCallConfig& config) {
  error = 0;
  message_size = 0;
  callable = given;
  block_dim = config.block_dim;
  aicpu_thread_num = config.aicpu_thread_num;
  enable_profiling = config.enable_profiling ? 1 : 0;
  enable_dump_tensor = config.enable_dump_tensor ? 1 : 0;
  const Counts counts{
      static_cast<int>(args.tensor_count()),
      static_cast<int>(args.scalar_count())};
  char* at = blob.data();
  const auto write = [&](auto items) {
    at = std::copy_n(
        reinterpret_cast<const char*>(items.data()), items.size_bytes(), at);
  };
  write(std::span(counts));
  write(args.tensors());
  write(args.scalars());
  parent.note();
  state = kTaskReady;
  for_child.ring();
}

std::string Mailbox::take_error(WorkerType type) {
  std::string text;
  if (error != 0 && message_size != 0) {
    text.assign(blob.data(), std::min<std::size_t>(message_size, kBlobSize));
  } else if (error != 0) {
    text = "the child reported error " + std::to_string(error);
    if (error == 1) {
      text += type == WorkerType::SUB
                  ? " (unknown callable id " + std::to_string(callable) + ")"
                  : " (the run failed)";
    } else if (error == 2) {
      text += " (the function raised an exception)";
    } else if (error == 99) {
      text += " (the chip did not start)";
    }
  }
  State done = kTaskDone;
  state.compare_exchange_strong(done, kIdle);
  return text;
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return *known.what() != '\0' ? known.what() : "an exception without text";
  } catch (...) {
    return "an exception of unknown type";
  }
}

void serve_mailbox(
    void* address, int parent, int error_code, const TaskFunction& run) {
  end_with_parent(parent);
  Mailbox& mailbox = *static_cast<Mailbox*>(address);
  const auto has_orders = [&] {
    const Mailbox::State state = mailbox.state;
    return state == Mailbox::kTaskReady || state == Mailbox::kShutdown;
  };
  while (true) {
    mailbox.parent.spin_until(kSpinBeforeSleep, has_orders);
    for (auto seen = mailbox.for_child.rings(); !has_orders();
         seen = mailbox.for_child.rings()) {
      mailbox.for_child.wait(seen);
    }
    if (mailbox.state == Mailbox::kShutdown) {
      return;
    }
    mailbox.child.note();
    try {
      run(mailbox.callable, read_args(mailbox),
          {mailbox.block_dim, mailbox.aicpu_thread_num,
           mailbox.enable_profiling != 0, mailbox.enable_dump_tensor != 0});
    } catch (...) {
      mailbox.error = error_code;
      write_message(mailbox, message_of(std::current_exception()));
    }
    Mailbox::State ready = Mailbox::kTaskReady;
    mailbox.state.compare_exchange_strong(ready, Mailbox::kTaskDone);
    if (!mailbox.parent.spin_until(kWaitBeforeRinging, [&] {
          return mailbox.state != Mailbox::kTaskDone;
        })) {
      mailbox.for_parent.ring();
    }
  }
}

bool shut_down_mailbox(void* address) {
  Mailbox& mailbox = *static_cast<Mailbox*>(address);
  const Mailbox::State before = mailbox.state.exchange(Mailbox::kShutdown);
  mailbox.for_child.ring();
  return before != Mailbox::kTaskReady;
}

}  // namespace uncuda::tasks
