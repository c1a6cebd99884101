/* It makes no blocking call itself, so only the link options can bring in Weft::clients. */
#include <stddef.h>
#include <weft/c.h>

int openPipe(void);
long awaitByte(void);
long sendByte(void);

static long received = 0;

static void answer(void* unused) {
  (void)unused;
  sendByte();
}

/* Background threads share one kernel thread, so the second runs only if the first parks. */
static void ask(void* unused) {
  weft_thread other;
  if (weft_create_with_class(&other, WEFT_BACKGROUND_CLASS, answer, unused, WEFT_FOREVER) == 0) {
    received = awaitByte();
  }
}

int main(void) {
  weft_thread thread;
  if (openPipe() != 0 || weft_start() != 0) return 2;
  if (weft_create_with_class(&thread, WEFT_BACKGROUND_CLASS, ask, NULL, WEFT_FOREVER) != 0)
    return 2;
  return weft_stop() == 0 && received == 1 ? 0 : 1;
}
