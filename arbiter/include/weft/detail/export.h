/* For Weft's own headers, in C and C++. */
#ifndef WEFT_DETAIL_EXPORT_H_
#define WEFT_DETAIL_EXPORT_H_

/* Marks a function that applications call, directly or from an inline function. The libraries hide
 * all others. */
#define WEFT_API __attribute__((visibility("default")))

#endif /* WEFT_DETAIL_EXPORT_H_ */
