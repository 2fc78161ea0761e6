/* The kernel's ring buffers, forward and overwrite. */
#include "events.h"

#define KEPT 8192

/* What a read saw. Samples count only if they are faults in `pages`. */
static struct log {
	char *pages;
	size_t page_count;
	int order[KEPT], faults;
	uint64_t lost, last_time;
	int exits, forks, comms, out_of_order;
	pid_t exited, forked;
	char comm[16];
	struct selfprof_event *events[2];
	uint64_t weight[2];
	int stop_after;
} seen;

static int visit(const struct selfprof_ring_record *record, void *context)
{
	size_t page = (record->address - (uintptr_t)seen.pages) / getpagesize();

	(void)context;
	seen.lost += record->lost;
	seen.out_of_order += record->time < seen.last_time;
	seen.last_time = record->time;
	for (int i = 0; i < 2; i++)
		seen.weight[i] += record->event == seen.events[i] ? record->period : 0;
	if (record->type == PERF_RECORD_EXIT) {
		seen.exits++;
		seen.exited = record->pid;
	} else if (record->type == PERF_RECORD_FORK) {
		seen.forks++;
		seen.forked = record->ppid == getpid() ? record->pid : -1;
	} else if (record->type == PERF_RECORD_COMM) {
		seen.comms++;
		snprintf(seen.comm, sizeof(seen.comm), "%s", record->comm);
	} else if (record->type == PERF_RECORD_SAMPLE && page < seen.page_count && seen.faults < KEPT) {
		/* The id comes first and the address last, so a torn record would lose one of them. */
		assert_true(record->tid == gettid() && record->pid == getpid() && record->time &&
		            record->event);
		assert_int_equal(record->address % getpagesize(), 0);
		seen.order[seen.faults++] = (int)page;
	}
	return seen.stop_after && seen.faults == seen.stop_after;
}

static void begin(size_t page_count)
{
	memset(&seen, 0, sizeof(seen));
	seen.pages = fresh_pages(seen.page_count = page_count);
}

static void fault_in(struct selfprof_event *event, size_t first, size_t count)
{
	selfprof_event_enable(event);
	touch(seen.pages + first * getpagesize(), count);
	selfprof_event_disable(event);
}

/* Samples of 40 bytes, which do not divide a ring, so that some wrap. */
static struct selfprof_event *open_faults(uint64_t flags, struct selfprof_ring *shared)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1, .flags = flags, .ring = shared, .ring_size = 1,
	              .sample_type = PERF_SAMPLE_ADDR);

	return must_open("page-faults", &opts);
}

static int ring_capacity(void)
{
	return getpagesize() / 40;
}

static void a_forward_ring_gives_every_record_in_order_as_it_wraps(void **state)
{
	struct selfprof_event *event = open_faults(0, NULL);
	struct selfprof_ring *ring = selfprof_event_ring(event);
	uint64_t seed = 1;
	int done = 0;

	(void)state;
	begin(4000);
	while (done < 3900) {
		int count = (int)(unit_random(&seed) % 70);

		fault_in(event, done, count);
		done += count;
		assert_true(selfprof_ring_read(ring, visit, NULL) >= count);
	}
	assert_int_equal(seen.faults, done);
	for (int i = 0; i < done; i++)
		assert_int_equal(seen.order[i], i);
	assert_true(seen.lost == 0 && selfprof_ring_lost(ring) == 0);
	selfprof_event_close(event);
}

static void a_full_forward_ring_reports_what_it_lost(void **state)
{
	struct selfprof_event *event = open_faults(0, NULL);
	struct selfprof_ring *ring = selfprof_event_ring(event);
	int total = ring_capacity() * 3;

	(void)state;
	begin(total + 1);
	fault_in(event, 0, total);
	seen.stop_after = 5;
	selfprof_ring_read(ring, visit, NULL);
	assert_int_equal(seen.faults, 5);
	seen.stop_after = 0;

	selfprof_ring_read(ring, visit, NULL);
	assert_int_equal(seen.order[seen.faults - 1], seen.faults - 1);
	fault_in(event, total, 1);
	selfprof_ring_read(ring, visit, NULL);
	assert_in_range(seen.lost + seen.faults, total + 1, total + 20);
	assert_int_equal(selfprof_ring_lost(ring), seen.lost);
	selfprof_event_close(event);
}

static void an_overwrite_ring_filled_ten_times_gives_the_newest_whole(void **state)
{
	struct selfprof_event *event = open_faults(SELFPROF_EVENT_OVERWRITE, NULL);
	struct selfprof_ring *ring = selfprof_event_ring(event);
	int total = ring_capacity() * 10 + 7;

	(void)state;
	begin(total + 3);
	assert_int_equal(selfprof_ring_read(ring, visit, NULL), 0);
	fault_in(event, 0, total);
	assert_int_equal(selfprof_ring_read(ring, visit, NULL), ring_capacity());
	assert_in_range(seen.faults, ring_capacity() - 3, ring_capacity());
	for (int i = 0; i < seen.faults; i++)
		assert_int_equal(seen.order[i], total - 1 - i);

	seen.faults = 0;
	fault_in(event, total, 3);
	selfprof_ring_read(ring, visit, NULL);
	assert_true(seen.faults == 3 && seen.order[0] == total + 2 && seen.lost == 0);
	selfprof_event_close(event);
}

static int fault_and_reenter(const struct selfprof_ring_record *record, void *ring)
{
	assert_int_equal(selfprof_ring_read(ring, visit, NULL), -EBUSY);
	cause_faults(ring_capacity());
	return visit(record, NULL);
}

static void an_overwrite_ring_is_paused_while_it_is_read(void **state)
{
	struct selfprof_event *event = open_faults(SELFPROF_EVENT_OVERWRITE, NULL);

	(void)state;
	begin(20);
	selfprof_event_enable(event);
	touch(seen.pages, 20);
	selfprof_ring_read(selfprof_event_ring(event), fault_and_reenter, selfprof_event_ring(event));
	assert_true(seen.faults == 20 && seen.order[19] == 0);
	cause_faults(1);
	selfprof_ring_read(selfprof_event_ring(event), visit, NULL);
	assert_true(seen.lost >= 20 * (uint64_t)ring_capacity());
	selfprof_event_close(event);
}

static void two_events_in_one_ring_both_match_their_counts(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .flags = SELFPROF_EVENT_RING,
	              .sample_type = PERF_SAMPLE_PERIOD);
	struct selfprof_event_list *list = must_open_list("page-faults,minor-faults", &opts);

	(void)state;
	begin(1);
	for (int i = 0; i < 2; i++)
		seen.events[i] = selfprof_event_list_at(list, i);
	assert_int_equal(count_ring_mappings(), 1);
	selfprof_event_list_enable(list);
	for (int i = 0; i < 20; i++) {
		cause_faults(1000);
		assert_in_range(selfprof_ring_read(selfprof_event_ring(seen.events[0]), visit, NULL), 100,
		                200);
	}
	selfprof_event_list_disable(list);
	for (int i = 0; i < 2; i++) {
		uint64_t count = count_of(seen.events[i]).value;

		assert_true(count >= 20000);
		assert_in_range(seen.weight[i], count * 99 / 100, count * 101 / 100);
	}
	selfprof_event_list_close(list);
}

static void each_kind_of_ring_is_mapped_only_when_needed(void **state)
{
	const char *names[] = {"faults,cpu-clock", "faults/overwrite/,cpu-clock",
	                       "faults/overwrite/,cpu-clock/overwrite/",
	                       "faults/overwrite/,cpu-clock/no-overwrite/"};
	int before = count_descriptors();

	(void)state;
	for (int i = 0; i < 4; i++) {
		struct selfprof_event_list *list = must_open_list(names[i], NULL);

		assert_int_equal(count_ring_mappings(), ((int[]){0, 1, 1, 2})[i]);
		selfprof_event_list_close(list);
	}
	assert_true(count_ring_mappings() == 0 && count_descriptors() == before);
}

static void a_shared_ring_outlives_the_event_that_made_it(void **state)
{
	int before = count_descriptors();
	struct selfprof_event *first = open_faults(0, NULL),
			      *second = open_faults(0, selfprof_event_ring(first));
	struct selfprof_ring *ring = selfprof_event_ring(second);
	SELFPROF_OPTS(selfprof_event_opts, backward, .flags = SELFPROF_EVENT_OVERWRITE, .ring = ring);

	(void)state;
	assert_ptr_equal(ring, selfprof_event_ring(first));
	assert_null(selfprof_event_open("page-faults", &backward));
	begin(10);
	selfprof_event_enable(first);
	selfprof_event_close(first);
	fault_in(second, 0, 10);

	pid_t child = fork();

	if (child == 0) {
		CHILD_CHECK(selfprof_ring_read(ring, visit, NULL) == -EBADF);
		selfprof_event_close(second);
		_exit(0);
	}
	assert_int_equal(status_of(child), 0);
	selfprof_ring_read(ring, visit, NULL);
	assert_int_equal(seen.faults, 10);
	selfprof_event_close(second);
	assert_true(count_ring_mappings() == 0 && count_descriptors() == before);
}

static void a_child_that_runs_true_gives_exactly_one_exit_record(void **state)
{
	int gate[2], result;

	(void)state;
	need_perf();
	assert_int_equal(pipe2(gate, O_CLOEXEC), 0);

	pid_t child = fork();

	if (child == 0) {
		close(gate[1]);
		_exit(read(gate[0], &result, 1) == 0 ? execlp("true", "true", NULL) : 1);
	}

	SELFPROF_OPTS(selfprof_event_opts, opts,
	              .flags = SELFPROF_EVENT_TASK_RECORDS | SELFPROF_EVENT_ENABLE_ON_EXEC,
	              .processes = &child, .process_count = 1);
	struct selfprof_event_list *list = must_open_list("dummy,task-clock", &opts);
	struct selfprof_ring *ring = selfprof_event_ring(selfprof_event_list_at(list, 1));

	begin(1);
	assert_int_equal(selfprof_ring_wait(ring, 1), 0);
	close(gate[0]);
	close(gate[1]);
	while ((result = selfprof_ring_wait(ring, 60000)) > 0)
		selfprof_ring_read(ring, visit, NULL);
	assert_int_equal(result, -ESRCH);
	assert_int_equal(status_of(child), 0);
	assert_true(seen.exits == 1 && seen.exited == child && seen.comms == 1);
	assert_string_equal(seen.comm, "true");
	selfprof_event_list_close(list);
}

static void an_inherited_ring_has_a_childs_whole_life_in_order(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts,
	              .flags = SELFPROF_EVENT_TASK_RECORDS | SELFPROF_EVENT_INHERIT, .ring_size = 1);
	struct selfprof_event *event = must_open("dummy", &opts);

	(void)state;
	begin(1);
	selfprof_event_enable(event);

	pid_t child = fork();

	if (child == 0)
		_exit(execlp("true", "true", NULL));
	assert_int_equal(status_of(child), 0);
	assert_int_equal(selfprof_ring_read(selfprof_event_ring(event), visit, NULL), 3);
	assert_true(seen.forked == child && seen.exited == child && seen.comms == 1 && !seen.out_of_order);
	selfprof_event_close(event);
}

static void touch_page(size_t page)
{
	touch(seen.pages + page * getpagesize(), 1);
}

static void the_buffers_of_several_cpus_are_read_in_order_of_time(void **state)
{
	int cpus[2];

	(void)state;
	need_two_cpus(cpus);
	for (int backward = 0; backward < 2; backward++) {
		SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1,
		              .flags = backward ? SELFPROF_EVENT_OVERWRITE : 0, .cpus = cpus, .cpu_count = 2,
		              .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU);
		struct selfprof_event *event = must_open("page-faults", &opts);

		begin(20);
		selfprof_event_enable(event);
		for (int i = 0; i < 20; i++)
			on_cpu(cpus[i % 2], touch_page, i);
		selfprof_event_disable(event);
		selfprof_ring_read(selfprof_event_ring(event), visit, NULL);
		assert_int_equal(seen.faults, 20);
		for (int i = 0; i < 20; i++)
			assert_int_equal(seen.order[i], backward ? 19 - i : i);
		selfprof_event_close(event);
	}
}

static int check_fields(const struct selfprof_ring_record *record, void *context)
{
	(void)context;
	assert_true(record->ip && record->cpu >= 0 && record->period == 1 && record->callchain_length >= 2);
	assert_true(record->callchain[0] == (uint64_t)PERF_CONTEXT_USER &&
	            record->callchain[1] == record->ip);
	assert_ptr_equal((const char *)record->raw + record->raw_size,
	                 (const char *)record->header + record->header->size);
	return -EDOM;
}

static void a_samples_fields_are_found_whatever_comes_before_them(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1,
	              .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
	                             PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
	                             PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW);
	struct selfprof_event *event = must_open("page-faults", &opts);

	(void)state;
	begin(1);
	fault_in(event, 0, 1);
	assert_int_equal(selfprof_ring_read(selfprof_event_ring(event), check_fields, NULL), -EDOM);
	selfprof_event_close(event);
}

UNIT_MAIN(cmocka_unit_test(a_forward_ring_gives_every_record_in_order_as_it_wraps),
          cmocka_unit_test(a_full_forward_ring_reports_what_it_lost),
          cmocka_unit_test(an_overwrite_ring_filled_ten_times_gives_the_newest_whole),
          cmocka_unit_test(an_overwrite_ring_is_paused_while_it_is_read),
          cmocka_unit_test(two_events_in_one_ring_both_match_their_counts),
          cmocka_unit_test(each_kind_of_ring_is_mapped_only_when_needed),
          cmocka_unit_test(a_shared_ring_outlives_the_event_that_made_it),
          cmocka_unit_test(a_child_that_runs_true_gives_exactly_one_exit_record),
          cmocka_unit_test(an_inherited_ring_has_a_childs_whole_life_in_order),
          cmocka_unit_test(the_buffers_of_several_cpus_are_read_in_order_of_time),
          cmocka_unit_test(a_samples_fields_are_found_whatever_comes_before_them))
