#pragma once

#include <stdint.h>

// All that the program asks of an MPI, in types that are the same for every MPI.

/// What a module exports. The number changes with any change to this file.
#define FABRIC_PROBE_MPI_CALLS fabric_probe_mpi_calls_1

/// Room for an MPI_Request or MPI_Message, which is a pointer in one MPI and an int in another.
struct MpiHandle {
  uint64_t bits;
};

/// A message that has begun to arrive.
struct MpiArrival {
  struct MpiHandle message;
  int source;
  int tag;
  int bytes;
};

/// An int result is MPI's error code, which is 0 for success. A call with a request only starts its work.
struct MpiCalls {
  /// The library's own name for itself. It may be asked for before `start`.
  const char* (*describe)(void);
  int (*start)(int* rank, int* size);
  void (*finalise)(void);

  int (*broadcast)(void* data, int bytes, int root, struct MpiHandle* request);
  /// Waits for all ranks, and counts those on this node. They can then gather, until they leave.
  int (*join_node)(int* ranks);
  int (*gather_on_node)(const void* own, int own_bytes, void* all, const int* bytes, const int* offsets,
                        struct MpiHandle* request);
  void (*leave_node)(void);

  int (*send)(const void* data, int bytes, int peer, int tag, struct MpiHandle* request);
  int (*probe)(int* found, struct MpiArrival* arrival);
  int (*receive)(const struct MpiArrival* arrival, void* data, struct MpiHandle* request);
  int (*test)(struct MpiHandle* request, int* complete);
};
