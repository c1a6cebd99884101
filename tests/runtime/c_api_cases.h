/* Tests of weft/c.h that are compiled as C. Each returns null, or the check that failed. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

const char* checkLifecycleInC(void);
const char* checkThreadsInC(void);
const char* checkLocksInC(void);
const char* checkConditionsInC(void);
const char* checkIoInC(void);

#ifdef __cplusplus
}
#endif
