#pragma once

namespace fabric_probe {

/// Call it before any file is opened: the first would otherwise take the number of a closed standard stream, and
/// receive its output. A stream that was closed still fails when it is used.
void occupy_closed_standard_streams();

/// Makes running out of memory an incomplete run with a message, where no caller can catch it: in a destructor or on
/// another thread.
void report_uncaught_lack_of_memory();

}  // namespace fabric_probe
