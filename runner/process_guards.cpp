#include "runner/process_guards.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

#include "runner/commands/command.hpp"
#include "support/error_text.hpp"

namespace fabric_probe {

void occupy_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() gives the lowest free number, which is this one.
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) != stream) {
      std::_Exit(static_cast<int>(ExitCode::incomplete));
    }
  }
}

void report_uncaught_lack_of_memory() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const std::exception_ptr error = std::current_exception()) {
        std::rethrow_exception(error);
      }
    } catch (const std::bad_alloc& error) {
      std::fprintf(stderr, "fabric-probe: %s\n", error_text(error));  // allocates nothing
      std::_Exit(static_cast<int>(ExitCode::incomplete));
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace fabric_probe
