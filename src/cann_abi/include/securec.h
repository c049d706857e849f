/* The bounds-checked string functions that operators use, defined here so that they need no
 * library. Each returns EOK or a length on success, and never writes past destMax. */
#ifndef PLAIT_CANN_SECUREC_H
#define PLAIT_CANN_SECUREC_H

#include <errno.h>
#include <plait_cann/abi.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PLAIT_ABI_BEGIN

typedef int errno_t;
#ifndef EOK
#define EOK 0
#endif

static inline errno_t memset_s(void* dest, size_t destMax, int c, size_t count) {
  if (!dest) return EINVAL;
  memset(dest, c, count < destMax ? count : destMax);
  return destMax == 0 || count > destMax ? ERANGE : EOK;
}

static inline errno_t memmove_s(void* dest, size_t destMax, const void* src, size_t count) {
  if (!dest || !src) return EINVAL;
  if (destMax == 0 || count > destMax) return ERANGE;
  memmove(dest, src, count);
  return EOK;
}

static inline errno_t memcpy_s(void* dest, size_t destMax, const void* src, size_t count) {
  return memmove_s(dest, destMax, src, count);
}

static inline errno_t strncpy_s(char* dest, size_t destMax, const char* src, size_t count) {
  size_t length = 0;
  if (!dest || !src) return EINVAL;
  if (destMax == 0) return ERANGE;
  while (length < count && src[length] != '\0') ++length;
  if (length >= destMax) {
    dest[0] = '\0';
    return ERANGE;
  }
  memmove(dest, src, length);
  dest[length] = '\0';
  return EOK;
}

static inline errno_t strcpy_s(char* dest, size_t destMax, const char* src) {
  return strncpy_s(dest, destMax, src, destMax);
}

/* Text that does not fit gives -1 and an empty string. */
static inline int vsprintf_s(char* dest, size_t destMax, const char* format, va_list args) {
  int length;
  if (!dest || !format || destMax == 0) return -1;
  length = vsnprintf(dest, destMax, format, args);
  if (length >= 0 && (size_t)length < destMax) return length;
  dest[0] = '\0';
  return -1;
}

static inline int sprintf_s(char* dest, size_t destMax, const char* format, ...) {
  va_list args;
  int length;
  va_start(args, format);
  length = vsprintf_s(dest, destMax, format, args);
  va_end(args);
  return length;
}

/* Text longer than count is cut there, and gives -1. */
static inline int snprintf_s(char* dest, size_t destMax, size_t count, const char* format, ...) {
  const size_t room = count < destMax ? count + 1 : destMax;
  va_list args;
  int length;
  if (!dest || !format || destMax == 0) return -1;
  va_start(args, format);
  length = vsnprintf(dest, room, format, args);
  va_end(args);
  return length >= 0 && (size_t)length < room ? length : -1;
}

PLAIT_ABI_END

#endif
