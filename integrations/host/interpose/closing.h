#pragma once

namespace weft::host {

// From now on, the calls that close descriptors leave the keeper's open. Call it before main().
void prepareForClosing();

}  // namespace weft::host
