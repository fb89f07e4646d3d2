// Preloaded into a job, this makes its MPI misbehave through the profiling interface.
//
//   VRANK_FAULT_CALL    where: one of the functions below, or `main` for before the program starts
//   VRANK_FAULT_RANK    on which rank; on all, if it is not set
//   VRANK_FAULT_BIT     which bit of every result of that call is flipped. If it is not set:
//   VRANK_FAULT_ACTION  what happens instead, once; see `act`. The process dies, if it is not set
//   VRANK_FAULT_AFTER   how many of those calls go well first
//   VRANK_FAULT_LOG     a file that is made at that moment
//
//   VRANK_FAULT_NO_TMPFILE  if set, there are no files without a name, as on NFS
#undef _FORTIFY_SOURCE  // it defines `open` itself

#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace {

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::optional(std::stoi(text)) : std::nullopt;
}

bool is_target(std::string_view call) {
  const char* wanted = std::getenv("VRANK_FAULT_CALL");
  if (wanted == nullptr || call != wanted) return false;
  // The launcher loads this too, and has no rank.
  const int rank = number_in("OMPI_COMM_WORLD_RANK").value_or(number_in("PMI_RANK").value_or(-1));
  return rank >= 0 && number_in("VRANK_FAULT_RANK").value_or(rank) == rank;
}

std::set<int> connections() {
  constexpr int kDescriptors = 1024;
  std::set<int> found;
  for (int descriptor = 0; descriptor < kDescriptors; ++descriptor) {
    sockaddr_storage peer{};
    socklen_t size = sizeof(peer);
    if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
        peer.ss_family != AF_UNIX) {
      found.insert(descriptor);
    }
  }
  return found;
}

std::set<int>& connections_of_mpi() {
  static std::set<int> at_start;
  return at_start;
}

void spin(std::chrono::seconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) sched_yield();
}

/// What the call is to return without being made, if anything.
std::optional<int> act(std::string_view action) {
  if (action == "error") return MPI_ERR_INTERN;
  if (action == "skip") return MPI_SUCCESS;
  if (action == "exit") std::_Exit(0);
  if (action == "kill") (void)std::raise(SIGKILL);
  if (action == "stop") (void)std::raise(SIGSTOP);
  if (action == "spin") spin(std::chrono::hours(1));
  if (action == "work") spin(std::chrono::seconds(5));
  if (action == "crash") {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    (void)std::raise(SIGSEGV);
  }
  if (action == "disconnect") {  // of NCCL, which connects later than MPI
    for (const int descriptor : connections()) {
      if (!connections_of_mpi().contains(descriptor)) shutdown(descriptor, SHUT_RDWR);
    }
  }
  // A stopped process that is woken to be ended must not finish the job instead.
  while (action == "sleep" || action == "stop") pause();
  return std::nullopt;
}

std::optional<int> strike(std::string_view call) {
  static int calls = 0;
  if (!is_target(call) || std::getenv("VRANK_FAULT_BIT") != nullptr) return std::nullopt;
  if (calls++ != number_in("VRANK_FAULT_AFTER").value_or(0)) return std::nullopt;
  if (const char* log = std::getenv("VRANK_FAULT_LOG")) close(creat(log, S_IRUSR));
  const char* action = std::getenv("VRANK_FAULT_ACTION");
  return act(action != nullptr ? action : "kill");
}

template <class Call>
int intercept(std::string_view name, void* result, Call call) {
  if (const auto status = strike(name)) return *status;
  const int status = call();
  if (const auto bit =
          result != nullptr && is_target(name) ? number_in("VRANK_FAULT_BIT") : std::nullopt)
    static_cast<unsigned char*>(result)[*bit / 8] ^= 1U << *bit % 8;
  return status;
}

[[gnu::constructor]] void before_main() { strike("main"); }

}  // namespace

#define INTERCEPT(name, result, ...) intercept(#name, result, [&] { return P##name(__VA_ARGS__); })
#define NEXT(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Init(int* argc, char*** argv) {
  const int status = INTERCEPT(MPI_Init, nullptr, argc, argv);
  connections_of_mpi() = connections();
  return status;
}

int MPI_Finalize() { return intercept("MPI_Finalize", nullptr, PMPI_Finalize); }

int MPI_Barrier(MPI_Comm comm) { return INTERCEPT(MPI_Barrier, nullptr, comm); }

int MPI_Isend(const void* in, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return INTERCEPT(MPI_Isend, nullptr, in, count, type, to, tag, comm, request);
}

int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base,
                            MPI_Win* window) {
  return INTERCEPT(MPI_Win_allocate_shared, nullptr, size, unit, info, comm, base, window);
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  return INTERCEPT(MPI_Allreduce, out, in, out, count, type, op, comm);
}

int MPI_Reduce_scatter(const void* in, void* out, const int counts[], MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  return INTERCEPT(MPI_Reduce_scatter, out, in, out, counts, type, op, comm);
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                  MPI_Datatype type, MPI_Comm comm) {
  return INTERCEPT(MPI_Allgather, out, in, in_count, in_type, out, count, type, comm);
}

ssize_t pread(int file, void* out, size_t bytes, off_t offset) {
  strike("pread");
  return NEXT(pread)(file, out, bytes, offset);
}

ssize_t pwrite(int file, const void* in, size_t bytes, off_t offset) {
  if (!strike("pwrite")) return NEXT(pwrite)(file, in, bytes, offset);
  errno = ENOSPC;
  return -1;
}

int open(const char* path, int flags, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  const bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
  if (nameless && std::getenv("VRANK_FAULT_NO_TMPFILE") != nullptr) {
    errno = EOPNOTSUPP;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = nameless || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
