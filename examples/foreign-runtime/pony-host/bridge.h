#pragma once

#include <stddef.h>

typedef void write_function(void *context, const unsigned char *text, size_t size);

// Each runs one foreign program on this thread, to its end, and gives its exit status.
int run_first(write_function *write, void *context);
int run_second(write_function *write, void *context);
