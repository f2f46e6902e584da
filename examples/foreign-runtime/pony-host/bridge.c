// What the foreign objects expect of their host. The C host and the Pony host share it.

#include "bridge.h"

#include <setjmp.h>

int first_main(void);
int second_main(void);

// Pony runs actors on many threads.
static _Thread_local struct {
  write_function *write;
  void *context;
  jmp_buf finished;
  int status;
} guest;

void ffiwrite(unsigned char *text, long text_size, unsigned char *reply, long reply_size) {
  (void)reply, (void)reply_size;
  guest.write(guest.context, text, (size_t)text_size);
}

// It must neither return nor end the host. The jump crosses no frame of the host's.
_Noreturn void cml_exit(int status) {
  guest.status = status;
  longjmp(guest.finished, 1);
}

static int run(int (*entry)(void), write_function *write, void *context) {
  guest.write = write;
  guest.context = context;
  if (setjmp(guest.finished) == 0)
    guest.status = entry();
  return guest.status;
}

int run_first(write_function *write, void *context) { return run(first_main, write, context); }
int run_second(write_function *write, void *context) { return run(second_main, write, context); }
