/* The dump file format (*.sprof). docs/dump-format.md explains it; this header fixes the numbers.
 *
 * A dump is a header, then chunks up to header.end_offset, then an optional seal. A chunk holds
 * records. Integers in structs are little-endian.
 *
 * Version 2 only adds to version 1, so these names serve both. Every enum here may grow: a reader
 * leaves out what it does not know, and says that it did.
 */
#ifndef SELFPROF_DUMP_H
#define SELFPROF_DUMP_H

#include <stdint.h>

#define SELFPROF_DUMP_MAGIC "SELFPROF"
#define SELFPROF_DUMP_VERSION 2
#define SELFPROF_DUMP_SUFFIX ".sprof"

/* A sealer that may outlive its program holds an fcntl read lock on this byte of the run's folder. */
#define SELFPROF_SEALING_BYTE 0x5ea1

/* No writer exceeds these, and a reader may refuse what does. */
#define SELFPROF_DUMP_MAX_DEPTH 65536
#define SELFPROF_DUMP_MAX_EVENTS 16
#define SELFPROF_DUMP_MAX_COUNTERS 32
#define SELFPROF_DUMP_MAX_FUNCTIONS (1u << 23)
#define SELFPROF_DUMP_MAX_CHUNK 65536

enum selfprof_dump_flag {
	SELFPROF_DUMP_FIRST = 1 << 0,   /* an image of the run's first process */
	SELFPROF_DUMP_FORKED = 1 << 1,  /* the image began with fork, not exec */
	SELFPROF_DUMP_FLIGHT = 1 << 2,  /* SELFPROF_KEEP: earlier dumps are deleted on purpose */
	SELFPROF_DUMP_ROTATES = 1 << 3, /* SELFPROF_ROTATE */
	SELFPROF_DUMP_OUTSIDE = 1 << 4, /* written by another process; if OPEN, it was seen to end */
	SELFPROF_DUMP_ALONE = 1 << 5,   /* SELFPROF_FOLLOW=off: children are left out on purpose */
	/* The program's runtime exits by a direct system call, so OPEN with no lock may be a normal end. */
	SELFPROF_DUMP_EXITS_UNSEEN = 1 << 6,
};

/* How the dump ended. This is the image's exit record: it needs no room, so a full disk cannot
 * lose it. A writer holds flock(LOCK_EX) on the file, so OPEN with no lock is an abrupt end. */
enum selfprof_dump_state {
	SELFPROF_DUMP_OPEN,
	SELFPROF_DUMP_EXITED,   /* with header.exit_status */
	SELFPROF_DUMP_EXECED,   /* replaced by another image; OPEN again if the exec fails */
	SELFPROF_DUMP_ROTATED,  /* continued in the dump with the next sequence number */
	SELFPROF_DUMP_SNAPSHOT, /* a copy of an open dump, good up to header.last_ns */
	SELFPROF_DUMP_DETACHED, /* a recorder outside the process left it running */
};

/* Why recording ended before the image did. */
enum selfprof_dump_stop {
	SELFPROF_STOP_NONE,
	SELFPROF_STOP_MAX_SIZE,   /* SELFPROF_MAX_SIZE */
	SELFPROF_STOP_FILE_LIMIT, /* RLIMIT_FSIZE */
	SELFPROF_STOP_DISK_FULL,
	SELFPROF_STOP_NO_MEMORY,     /* RLIMIT_AS, or the limit on mappings */
	SELFPROF_STOP_NO_DESCRIPTOR, /* the file could not be opened again */
	SELFPROF_STOP_SECCOMP,       /* the host installed a filter that forbids the profiler's calls */
	SELFPROF_STOP_NO_NEXT_DUMP,  /* a flight recorder's dump was full, and no other could be begun */
};

/* What `selfprof ctl` and the API ask of the host, in header.control. */
enum selfprof_dump_control {
	SELFPROF_CONTROL_TIMED,   /* SELFPROF_DELAY and SELFPROF_DURATION decide */
	SELFPROF_CONTROL_STARTED, /* from_ns and until_ns are ignored */
	SELFPROF_CONTROL_STOPPED,
};

/* Times are CLOCK_MONOTONIC nanoseconds unless named otherwise. */
struct selfprof_dump_header {
	/* Fixed when the file is made. */
	char magic[8];
	uint32_t version;
	uint32_t header_size; /* the first chunk's offset */
	uint64_t run_id;
	uint64_t run_start_ns;
	uint64_t image_start_ns; /* with host and pid, tells process images apart */
	uint64_t start_ns;       /* of this dump */
	uint64_t start_realtime_ns;
	uint64_t cpu_before_ns; /* the process's CPU clock as the library began, earlier images included */
	uint32_t pid;
	uint32_t ppid;
	uint32_t sequence; /* among the image's dumps, from 0 */
	uint32_t flags;    /* enum selfprof_dump_flag */
	uint32_t machine;  /* ELF e_machine */
	uint32_t checksum; /* selfprof_dump_checksum of every byte above */

	/* Read on every sample, written seldom. */
	uint32_t control; /* enum selfprof_dump_control */
	uint32_t state;   /* enum selfprof_dump_state */
	int32_t exit_status;
	uint32_t stop;     /* enum selfprof_dump_stop; samples after it are counted in `lost` */
	uint64_t from_ns;  /* while control is TIMED, samples are taken from this time */
	uint64_t until_ns; /* to this one */
	uint64_t reserved0;

	/* Kept current while the host runs. Totals cover this dump alone. */
	uint64_t end_offset;    /* where the chunks end */
	uint64_t last_ns;       /* the latest time the host was known to be alive */
	uint64_t cpu_ns;        /* CPU time the host used while recording, up to last_ns */
	uint64_t handler_ns;    /* time spent in the profiler's signal handler */
	uint64_t handler_calls; /* signals that took that time */
	uint64_t service_ns;    /* CPU time of the profiler's own thread, if it has one */
	uint64_t lost;          /* samples taken but not stored */

	/* Written by `selfprof seal`; zero until then. */
	uint64_t seal_offset;
	uint64_t seal_size;

	__extension__ union {
		uint64_t reserved1[7]; /* the name of these bytes in version 1 */
		__extension__ struct {
			/* By the host; zero where it does not say. The two times are totals since the process
			 * began, as of last_ns, so of a process's dumps the latest holds. */
			uint64_t process_cpu_ns;  /* its CPU clock, recording or not */
			uint64_t children_cpu_ns; /* of the children that it has reaped, with theirs */

			/* By the parent that reaped the process, into its last dump; reaped_ns last. */
			uint64_t reaped_ns;      /* when wait4 returned; zero until then */
			uint64_t reaped_user_ns; /* as wait4 gave them, so with the reaped children's */
			uint64_t reaped_system_ns;
			int32_t wait_status;

			uint32_t throttles; /* times that the kernel held samples back, in this dump */

			/* Since the process began, with its reaped children's, up to UINT32_MAX. Zero during
			 * an image's first 100 ms. */
			uint32_t preemptions, page_faults;
		};
	};
};

#define SELFPROF_CHUNK_MAGIC 0x4b4e4843u /* "CHNK" */

/* One writer appends to a chunk, then stores `used` and `checksum` in one 64-bit write. */
struct selfprof_dump_chunk {
	uint32_t magic;
	uint32_t size;     /* this header included; a multiple of 16 */
	uint32_t used;     /* bytes of whole records after this header */
	uint32_t checksum; /* selfprof_dump_checksum of those bytes */
};

#define SELFPROF_CHECKSUM_START 2166136261u

/* 32-bit FNV-1a, continued from `sum`. */
static inline uint32_t selfprof_dump_checksum(uint32_t sum, const void *data, uint64_t size)
{
	for (uint64_t i = 0; i < size; i++)
		sum = (sum ^ ((const uint8_t *)data)[i]) * 16777619u;
	return sum;
}

/* A record is a type byte, its payload's length as a number, and the payload. Fields:
 *
 *   number   unsigned LEB128
 *   bytes    a number, then that many bytes, in no particular encoding
 *   time     a number: the zigzag-coded difference from the chunk's previous time field, or from
 *            header.start_ns for its first
 *
 * Fields are numbers unless marked. A reader skips unknown types and unknown trailing fields, and
 * takes missing trailing fields as zero or empty. A new type has no time field, or else is in the
 * range SELFPROF_RECORD_TIMED. An id may be defined in a later chunk than one that uses it, and a definition
 * may be repeated. "The thread" is the one last named in the chunk by THREAD or THREAD_SWITCH.
 */
enum selfprof_record_type {
	/* bytes program, bytes executable, bytes arguments (each ends with NUL; may be cut short),
	 * bytes host, bytes directory, rank + 1 or 0, uid, bytes kernel release, bytes library version,
	 * the CPU time of the profiler's start, or 0 unless the image was recorded from its birth, and
	 * the part of header.children_cpu_ns that is from before the run, in the image that began it */
	SELFPROF_RECORD_PROCESS = 1,
	/* index, bytes name, enum selfprof_dump_unit, period, enum selfprof_dump_source, for the source
	 * WALL the index of the clock event whose samples are its running time (otherwise 0), and
	 * enum selfprof_dump_event_flag bits */
	SELFPROF_RECORD_EVENT,
	/* id (from 1), bias, start and end address, bytes path, bytes build id, and, where there is
	 * no build id, the file's size and its modification time in nanoseconds; enum selfprof_module_role */
	SELFPROF_RECORD_MODULE,
	/* id (from 1), id minus the caller's id (which is 0 at the root), module id, offset,
	 * enum selfprof_frame_kind, function id or 0.
	 * A native frame's offset is the address less the module's bias, or the address itself for module 0.
	 * It lies inside the instruction: a return address is stored less one. Other kinds have module 0. */
	SELFPROF_RECORD_FRAME,
	/* id (from 1, never reused in an image), tid, time of this record, how long before that the
	 * thread started, bytes name. The latest name that is not empty holds. */
	SELFPROF_RECORD_THREAD,
	/* thread id */
	SELFPROF_RECORD_THREAD_SWITCH,
	/* time, CPU time in this image. The thread ended in order. */
	SELFPROF_RECORD_THREAD_EXIT,
	/* time, event index, SELFPROF_SAMPLE_* bits, innermost frame id or 0, weight, labels id or 0,
	 * system call number + 1 or 0, the address of an object (a lock, a block of memory) or 0, the tid of
	 * another thread or 0, the object's size or 0.
	 * A sample of a wait covers the `weight` before `time`. Its object is its futex; or, if it has a
	 * size, what looks like one of libc's locks. A sample of the heap has a block as its object, and as
	 * its weight the bytes that it stands for; the other thread, if any, is the one that allocated it. */
	SELFPROF_RECORD_SAMPLE,
	/* As SAMPLE, with weight 0: the thread has been waiting since `time`. If the dump has no later
	 * SAMPLE of this event for the thread, the wait lasted until header.last_ns; otherwise ignore it. */
	SELFPROF_RECORD_WAITING,
	/* id (from 1), bytes: key NUL value NUL, repeated */
	SELFPROF_RECORD_LABELS,
	/* time, bytes name. Set by the thread. */
	SELFPROF_RECORD_MARK,
	/* index, bytes name, enum selfprof_dump_unit, enum selfprof_counter_flag bits, interval in ns */
	SELFPROF_RECORD_COUNTER,
	/* time, counter index, and the growth since the reading before of: the raw count, the time
	 * enabled, the time running. An image's first reading is all zeros. */
	SELFPROF_RECORD_READING,
	/* bytes: a sentence on something that limits the profile, for the report to show */
	SELFPROF_RECORD_NOTE,
	/* id (from 1), bytes name, bytes file, its first line. Names frames that no file's symbols can. */
	SELFPROF_RECORD_FUNCTION,
	/* bytes name: the process started this program, which the library cannot be preloaded into */
	SELFPROF_RECORD_UNREACHED,

	/* From version 2, each type from this one to 255 begins with a time, and has no other. */
	SELFPROF_RECORD_TIMED = 128,
	/* time, event index, address: the object that a sample of this event named is gone */
	SELFPROF_RECORD_RELEASE = SELFPROF_RECORD_TIMED,
	/* time, bytes: the title that the process was seen to have given itself */
	SELFPROF_RECORD_TITLE,
	/* As SAMPLE, whose object is a contended lock, and then the address of a lock that its holder waits
	 * for, or 0. Of a clock event: the thread held the lock in that sample. Of wall: from `time` on, the
	 * other thread holds it, and is blocked in that stack or else running, as was seen `weight` later. */
	SELFPROF_RECORD_HOLD,
	/* time, and in bytes: the process's resident size, the most that it has been, the part that is mapped
	 * from files, and at most how much is the profiler's tables */
	SELFPROF_RECORD_RESIDENT,
};

enum selfprof_frame_kind {
	SELFPROF_FRAME_NATIVE,
	SELFPROF_FRAME_INTERPRETED, /* the offset is the line, in the function's file */
	SELFPROF_FRAME_KERNEL,      /* the offset is the address; the function may be 0 */
	SELFPROF_FRAME_PHASE, /* not code: its function names a part of the process's life, as "[exec]" */
};

enum selfprof_module_role {
	SELFPROF_MODULE_LOADED,
	/* Code that the program mapped by itself. Frames of module 0 from its start to its end are in it. */
	SELFPROF_MODULE_MAPPED,
	/* No code: a file in which the program describes the code that it generates. */
	SELFPROF_MODULE_JITDUMP,
	/* Stands for the kernel, whose frames have no module. Its build id tells one boot from another. */
	SELFPROF_MODULE_KERNEL,
};

enum selfprof_dump_unit { SELFPROF_UNIT_COUNT, SELFPROF_UNIT_NANOSECONDS, SELFPROF_UNIT_BYTES };

enum selfprof_dump_source {
	SELFPROF_SOURCE_PERF,
	SELFPROF_SOURCE_TIMER,
	SELFPROF_SOURCE_WALL,
	SELFPROF_SOURCE_HEAP
};

enum selfprof_dump_event_flag {
	SELFPROF_DUMP_EVENT_BY_TRAP = 1 << 0,   /* overflows came by perf's sigtrap */
	SELFPROF_DUMP_EVENT_IN_KERNEL = 1 << 1, /* its system time has the kernel's frames */
};

enum selfprof_counter_flag {
	SELFPROF_COUNTER_USER_ONLY = 1 << 0,     /* the kernel's share was asked for, and refused */
	SELFPROF_COUNTER_WITH_CHILDREN = 1 << 1, /* child processes are counted here, not by themselves */
};

/* Why a stack's walk ended. */
enum selfprof_walk_end {
	SELFPROF_WALK_WHOLE,       /* at the thread's or coroutine's entry */
	SELFPROF_WALK_CUT,         /* at SELFPROF_DEPTH */
	SELFPROF_WALK_NO_RULE,     /* in code with no unwind data and no usable frame pointer */
	SELFPROF_WALK_BAD_MEMORY,  /* at a saved register that could not be read */
	SELFPROF_WALK_NO_REGISTER, /* at a frame that needs a register whose value is not known */
	SELFPROF_WALK_NOT_SEEN,    /* no walk: the time was measured, but the thread was not caught in it */
	SELFPROF_WALK_COPY_END,    /* at the end of the copy of the stack that the kernel made */
	SELFPROF_WALK_HALF_BUILT,  /* at an interpreted frame that did not check out */
};

enum selfprof_thread_state {
	SELFPROF_STATE_RUNNING,
	SELFPROF_STATE_KERNEL,   /* system time, under the stack that caused it */
	SELFPROF_STATE_RUNNABLE, /* waiting for a CPU */
	SELFPROF_STATE_BLOCKED,
};

#define SELFPROF_SAMPLE_WALK_END(bits) ((bits)&7)       /* enum selfprof_walk_end */
#define SELFPROF_SAMPLE_STATE(bits) (((bits) >> 3) & 3) /* enum selfprof_thread_state */
#define SELFPROF_SAMPLE_BITS(walk_end, state) ((unsigned)(walk_end) | (unsigned)(state) << 3)
#define SELFPROF_SAMPLE_TICK (1u << 5)      /* taken on the kernel's tick, not by a perf event */
#define SELFPROF_SAMPLE_RECOVERED (1u << 6) /* a frame was found without its unwind data, and checked */
#define SELFPROF_SAMPLE_GUESSED (1u << 7)   /* one was found so, and could not be checked */
/* No earlier dump states this wait, by WAITING or otherwise, so it counts from before this dump's start. */
#define SELFPROF_SAMPLE_UNSTATED (1u << 8)
#define SELFPROF_SAMPLE_GIL (1u << 9) /* a wait for the global lock of an interpreter */
/* A block of the heap that was allocated at the sample's time, before this dump or during a pause. It is
 * live, and is no new allocation. An earlier dump may have it too, with the same time. */
#define SELFPROF_SAMPLE_CARRIED (1u << 10)
#define SELFPROF_SAMPLE_UNFOLLOWED (1u << 11) /* a block whose end will have no RELEASE: a table was full */

#endif
