// Run without arguments, its one condition is true once and never false.
#include <stddef.h>
#include <stdio.h>

// Too wide for the processor, so that it needs libatomic, which only Linux's link line has.
#ifdef __linux__
_Atomic
#endif
static struct wide { size_t words[4]; } shared;

// On AArch64 even this calls libgcc.
static _Atomic int runs;

#pragma clang diagnostic ignored "-Watomic-alignment"

int main(int argc, char** argv)
{
  struct wide copy = shared;
  if(argc == 1)
    puts("taken");
  else
    puts(argv[1]);
  return (int)copy.words[0] + runs++;
}
