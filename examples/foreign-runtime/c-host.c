#include <stdio.h>

#include "pony-host/bridge.h"

static void print(void *stream, const unsigned char *text, size_t size) {
  fprintf(stream, "%.*s\n", (int)size, text);
}

int main(void) {
  printf("status %d\n", run_first(print, stdout));
  printf("status %d\n", run_second(print, stdout));
}
