#include <stddef.h>
#include <stdio.h>
#include <pony.h>

void probe(void) {
  printf("a message starts at %zu\n", offsetof(pony_msg_t, index));
  fflush(stdout);
}
