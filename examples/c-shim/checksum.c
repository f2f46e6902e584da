#include "checksum.h"

uint32_t checksum(const uint8_t *bytes, size_t size) {
  uint32_t low = 1, high = 0;
  for (size_t i = 0; i < size; i++) {
    low = (low + bytes[i]) % CHECKSUM_MODULUS;
    high = (high + low) % CHECKSUM_MODULUS;
  }
  return high << 16 | low;
}
