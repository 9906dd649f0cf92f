#pragma once

#include "tests/doubles/verbs_objects.hpp"

namespace fabric_probe::verbs_double {

/// ibv_modify_qp for the way up from RESET to RTS: 0, or an errno value.
int move_queue_pair(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask);

}  // namespace fabric_probe::verbs_double
