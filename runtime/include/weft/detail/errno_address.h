/* Makes errno safe to use on both sides of a wait, in C and C++.
 *
 * The C library promises the compiler that the address of errno never changes, so a function
 * looks it up once. A user thread that has since moved would then use another kernel thread's.
 * This definition is the same errno, looked up at each use. */
#ifndef WEFT_DETAIL_ERRNO_ADDRESS_H_
#define WEFT_DETAIL_ERRNO_ADDRESS_H_

#include <errno.h>

#include "weft/detail/export.h"

#ifdef __cplusplus
extern "C" WEFT_API int* weft_errno_address() noexcept;
#else
WEFT_API int* weft_errno_address(void);
#endif

#undef errno
#define errno (*weft_errno_address())

#endif /* WEFT_DETAIL_ERRNO_ADDRESS_H_ */
