// A stand-in for the object that CakeML's compiler makes. It is not CakeML's output, and keeps only
// its convention: the object owns `main`, does I/O through `ffi*` functions and ends in `cml_exit`.

#include <string.h>

void ffiwrite(unsigned char *text, long text_size, unsigned char *reply, long reply_size);
_Noreturn void cml_exit(int status);

// Every such object has globals of the same names, so two of them clash in one link.
unsigned char cml_heap[256];

int main(void) {
  // Renaming the entry by editing the file's bytes would change this text too.
  static const char greeting[] = NAME " started in main";
  memcpy(cml_heap, greeting, sizeof greeting);
  ffiwrite(cml_heap, sizeof greeting - 1, NULL, 0);
  cml_exit(STATUS);
}
