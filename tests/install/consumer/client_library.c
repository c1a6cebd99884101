/* Stands for a client library: it is shared, fortified, and knows nothing of Weft. */
#include <unistd.h>

static int ends[2];
static volatile size_t one = 1;

int openPipe(void) { return pipe(ends); }

long awaitByte(void) {
  char bytes[8];
  return read(ends[0], bytes, one);
}

long sendByte(void) { return write(ends[1], "x", 1); }
