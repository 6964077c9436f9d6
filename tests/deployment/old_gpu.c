/* A HIP runtime with one GPU that libfattn has no kernels for, and that the simulator therefore lacks. The
 * test links every other function to `succeed`. */
#include <string.h>

int succeed(void) { return 0; }

int hipGetDeviceCount(int* count) {
  *count = 1;
  return 0;
}

int hipGetDevicePropertiesR0600(char* properties) {
  strcpy(properties + 1160, "gfx1010:xnack-");
  return 0;
}
