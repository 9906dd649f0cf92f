// The only code that sees mpi.h. It is compiled once for each MPI ABI. For an MPI of your own:
//
//     mpicc -shared -fPIC mpi_module.c -o site-mpi.so
//
// and name the result in FABRIC_PROBE_MPI_MODULE.

#include "mpi_module.h"

#include <mpi.h>
#include <stddef.h>

_Static_assert(sizeof(MPI_Request) <= sizeof(struct MpiHandle) && sizeof(MPI_Message) <= sizeof(struct MpiHandle),
               "this MPI's handles do not fit");

union Handle {
  struct MpiHandle stored;
  MPI_Request request;
  MPI_Message message;
};

static MPI_Comm node_ranks;

static const char* describe(void) {
  static char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  return MPI_Get_library_version(text, &length) == MPI_SUCCESS ? text : "unknown MPI";
}

static int start(int* rank, int* size) {
  int threading = 0;
  const int error = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
  if (error == MPI_SUCCESS) {
    // The default is to abort, and a dead peer must not cost the report.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
  }
  return error;
}

static void finalise(void) {
  MPI_Finalize();
}

static int broadcast(void* data, int bytes, int root, struct MpiHandle* request) {
  union Handle started = {{0}};
  const int error = MPI_Ibcast(data, bytes, MPI_BYTE, root, MPI_COMM_WORLD, &started.request);
  *request = started.stored;
  return error;
}

static int join_node(int* ranks) {
  // Equal keys keep the order of the ranks.
  const int error = MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_ranks);
  return error == MPI_SUCCESS ? MPI_Comm_size(node_ranks, ranks) : error;
}

static int gather_on_node(const void* own, int own_bytes, void* all, const int* bytes, const int* offsets,
                          struct MpiHandle* request) {
  union Handle started = {{0}};
  const int error =
      MPI_Iallgatherv(own, own_bytes, MPI_BYTE, all, bytes, offsets, MPI_BYTE, node_ranks, &started.request);
  *request = started.stored;
  return error;
}

static void leave_node(void) {
  MPI_Comm_free(&node_ranks);
}

static int send_bytes(const void* data, int bytes, int peer, int tag, struct MpiHandle* request) {
  union Handle started = {{0}};
  const int error = MPI_Isend(data, bytes, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &started.request);
  *request = started.stored;
  return error;
}

static int probe(int* found, struct MpiArrival* arrival) {
  union Handle matched = {{0}};
  MPI_Status status;
  const int error = MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, found, &matched.message, &status);
  if (error != MPI_SUCCESS || !*found) {
    return error;
  }
  *arrival = (struct MpiArrival){.message = matched.stored, .source = status.MPI_SOURCE, .tag = status.MPI_TAG};
  return MPI_Get_count(&status, MPI_BYTE, &arrival->bytes);
}

static int receive(const struct MpiArrival* arrival, void* data, struct MpiHandle* request) {
  union Handle matched = {arrival->message};
  union Handle started = {{0}};
  const int error = MPI_Imrecv(data, arrival->bytes, MPI_BYTE, &matched.message, &started.request);
  *request = started.stored;
  return error;
}

static int test(struct MpiHandle* request, int* complete) {
  union Handle tested = {*request};
  const int error = MPI_Test(&tested.request, complete, MPI_STATUS_IGNORE);
  *request = tested.stored;
  return error;
}

const struct MpiCalls FABRIC_PROBE_MPI_CALLS = {
    .describe = describe,
    .start = start,
    .finalise = finalise,
    .broadcast = broadcast,
    .join_node = join_node,
    .gather_on_node = gather_on_node,
    .leave_node = leave_node,
    .send = send_bytes,
    .probe = probe,
    .receive = receive,
    .test = test,
};
