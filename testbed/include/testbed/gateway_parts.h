#pragma once

#include "testbed/workload.h"

namespace weft::testbed {

// Stores in the memcached at `port` all three parts of each key, from which a gateway builds the
// replies that a load with Protocol::kGateway expects. Throws if the server does not take them.
void storeGatewayParts(int port, const Workload& workload);

}  // namespace weft::testbed
