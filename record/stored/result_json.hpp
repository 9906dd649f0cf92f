#pragma once

#include <functional>
#include <iosfwd>

#include "record/result.hpp"
#include "record/stored/json_writer.hpp"

namespace fabric_probe {

/// The shape of every verdict, followed by a command's own keys.
void write_result_json(std::ostream& out, const RunResult& result,
                       const std::function<void(stored::JsonWriter&)>& add_members);

}  // namespace fabric_probe
