#pragma once

namespace weft::arbiter {

// Has the calling thread run ahead of the batch work that it shares its CPUs with, as far as that
// can be done without a real-time priority. A policy other than the ordinary one is left alone.
void becomeUrgent();

}  // namespace weft::arbiter
