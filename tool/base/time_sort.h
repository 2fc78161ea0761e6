/* Sorts large arrays by time. */
#ifndef SELFPROF_TOOL_TIME_SORT_H
#define SELFPROF_TOOL_TIME_SORT_H

#include <stddef.h>

/* Each element begins with its time, a uint64_t. The sort is stable. */
void sort_by_time(void *array, size_t count, size_t size);

#define SORT_BY_TIME(array, count) sort_by_time(array, count, sizeof(*(array)))

#endif
