// An MPI of one process, checked against MPICH's header. It is who
// STAND_IN_VERSION says, and aware of the APIs in STAND_IN_AWARE.
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_initialized;

static bool has(const char* variable, const char* word) {
  return getenv(variable) != NULL && strstr(getenv(variable), word) != NULL;
}

int MPI_Get_library_version(char* version, int* length) {
  *length = snprintf(
      version, MPI_MAX_LIBRARY_VERSION_STRING, "%s",
      getenv("STAND_IN_VERSION"));
  return MPI_SUCCESS;
}

int MPI_Init(int* count, char*** words) {
  if (has("STAND_IN_FAULT", "crash")) {
    raise(SIGSEGV);
  }
  const char* line = getenv("STAND_IN_LAUNCHER_FD");
  if (getenv("PMI_FD") != NULL || getenv("PMIX_RANK") != NULL ||
      (line != NULL && fcntl(atoi(line), F_GETFD) != -1)) {
    puts("joined the job");
    exit(1);
  }
  is_initialized = true;
  return MPI_SUCCESS;
}

int MPI_Finalize(void) {
  return MPI_SUCCESS;
}

// Like MPICH's, these end the process when called too early.
static int supports(const char* api) {
  if (!is_initialized) {
    exit(1);
  }
  return has("STAND_IN_AWARE", api);
}

#ifdef GENERIC_QUERY
int MPIX_GPU_query_support(int type, int* yes) {
  *yes = supports(
      type == MPIX_GPU_SUPPORT_CUDA ? "cuda"
      : type == MPIX_GPU_SUPPORT_ZE ? "ze"
                                    : "hip");
  return MPI_SUCCESS;
}
#elif !defined(NO_QUERY)
int MPIX_Query_cuda_support(void) {
  return supports("cuda");
}

int MPIX_Query_ze_support(void) {
  return supports("ze");
}
#endif
