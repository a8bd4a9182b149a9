#include <stdio.h>

#include "kernels_drivers.h"

int main(void) {
  kernels_marker_t legacy[3] = {{{1, 1, 0}, 2, 0, 1}, {{2, 1, 0}, 3, 1, 1}, {{3, 1, 0}, 4, 2, 1}};
  kernels_ion ions = kernels_ion_create(3);
  double total, weight, w[2] = {1, 3};
  int refused = fortlane_using("lane", 0, NULL);
  if (fortlane_using("lanes", 2, NULL)) return 1;
  kernels_ion_from_array(&ions, legacy);
  ions.blocks[0].x[1][2] = 2;
  if (kernels_push(&ions, 0.5) || kernels_normalise(2, w, &total)) return 1;
  kernels_ion_to_array(&ions, legacy);
  kernels_weigh_all(legacy, 3, &weight);
  printf("%g %g %g %g %d\n", legacy[2].x[0], total, w[1], weight, refused);
  free(ions.blocks);
  return 0;
}
