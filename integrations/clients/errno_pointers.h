// Keeps errno right for code that was compiled without Weft's headers.
//
// The C library promises the compiler that the address of errno never changes, so a function of
// libpq, say, looks it up once and keeps it in a register or on the stack. If the user thread then
// moves to another core inside a wrapper, that function would read, and write, the errno of
// whichever thread now runs on the old core. So after a move, the wrapper replaces each copy of the
// old address in the thread's registers and stack with the new one.
#pragma once

namespace weft::clients {

// Calls `body`, which may wait, and which returns a count or minus an error number. Returns the
// count and leaves errno as it was, or returns -1 and sets errno.
long serveCall(long (*body)(void*), void* argument);

template <typename Body>
long serveCall(Body body) {
  return serveCall([](void* argument) -> long { return (*static_cast<Body*>(argument))(); }, &body);
}

}  // namespace weft::clients
