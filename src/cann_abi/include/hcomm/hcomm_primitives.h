/* Programs look for the primitives under this path too. */
#ifndef PLAIT_CANN_HCOMM_HCOMM_PRIMITIVES_H
#define PLAIT_CANN_HCOMM_HCOMM_PRIMITIVES_H

#include "../hcomm_primitives.h"

#endif
