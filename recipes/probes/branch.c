// Run without arguments, its one condition is true once and never false.
#include <stddef.h>
#include <stdio.h>

// Too wide for the processor, so that it needs libatomic.
static _Atomic struct wide { size_t words[4]; } shared;

#pragma clang diagnostic ignored "-Watomic-alignment"

int main(int argc, char** argv)
{
  struct wide copy = shared;
  if(argc == 1)
    puts("taken");
  else
    puts(argv[1]);
  return (int)copy.words[0];
}
