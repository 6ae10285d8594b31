#include "kernels/libraries/job.h"

#include <uncuda/kernels/enqueue.h>
#include <uncuda/kernels/runtime_state.h>

#include "kernels/engine/launch.h"

namespace uncuda::kernels {
namespace {

void run_pieces(const void* closure, Block first, unsigned count) {
  const Job& job = *static_cast<const Job*>(closure);
  ::threadIdx = {};
  for (; count != 0; --count, ++first.index.x) {
    ::blockIdx = first.index;
    job.run(first.index.x);
  }
}

}  // namespace

bool submit_job(const void* stream, Job job) {
  if (job.pieces == 0) {
    return true;
  }
  return pending_fault() == 0 && job.pieces <= kMaxGrid.x &&
         enqueue(stream, [job = std::move(job)] {
           start(
               {job.name, run_pieces, nullptr, &job,
                static_cast<const void*>(job.pointers.data()),
                job.pointers.size() * sizeof(void*)},
               static_cast<unsigned>(job.pieces), 1, 0);
         }) == 0;
}

}  // namespace uncuda::kernels
