/* What lets one set of declarations serve C99 and C++11. The headers beside this one are Plait's
 * own statement of the C interface of CANN 9.2: its names, values and layouts, not its text. */
#ifndef PLAIT_CANN_ABI_H
#define PLAIT_CANN_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* PLAIT_ABI_CONSTANT declares a constant that fits an int and may size an array or label a case. */
#ifdef __cplusplus
#define PLAIT_ABI_BEGIN extern "C" {
#define PLAIT_ABI_END }
#define PLAIT_ABI_CONSTANT(type, name, value) static const type name = (value)
#define PLAIT_ABI_NULL nullptr
#else
#define PLAIT_ABI_BEGIN
#define PLAIT_ABI_END
#define PLAIT_ABI_CONSTANT(type, name, value) enum { name = (value) }
#define PLAIT_ABI_NULL NULL
#endif

/* Keeps a function exported from a library that hides its symbols by default. */
#define PLAIT_ABI __attribute__((visibility("default")))

#endif
