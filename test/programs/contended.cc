// Threads that meet at locks. The first argument names a scene, and the output is what the scene measured, as
// lines of NAME MILLISECONDS.
#include "../hosts/host.h"
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <vector>

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t ring[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
pthread_mutex_t inner_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t slots;
static std::atomic<bool> held, done;

namespace store
{
std::mutex cache_lock;
std::shared_mutex catalog_lock;
} // namespace store

struct Lock {
	std::function<void()> take, give, want = take, wanted = give;
};

static double now()
{
	return ms_on(CLOCK_MONOTONIC);
}

template <typename Work> static double timed(Work work)
{
	double start = now();

	work();
	return now() - start;
}

static void report(const char *name, double ms)
{
	printf("%s %.3f\n", name, ms);
}

NAMED void doze(int ms)
{
	usleep(ms * 1000);
	__asm__ volatile("");
}

NAMED void compute(double ms)
{
	burn(ms);
	__asm__ volatile("");
}

NAMED void bystander()
{
	while (!done)
		burn(1);
}

NAMED void queue_up(const Lock &lock)
{
	while (!held)
		usleep(200);
	lock.want();
	lock.wanted();
	__asm__ volatile("");
}

static Lock of_mutex(pthread_mutex_t *mutex)
{
	return {[=] { pthread_mutex_lock(mutex); }, [=] { pthread_mutex_unlock(mutex); }};
}

static Lock made_with(int (*set)(pthread_mutexattr_t *, int), int value, pthread_mutex_t *mutex = &table_lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	REQUIRE(set(&attributes, value) == 0 && pthread_mutex_init(mutex, &attributes) == 0);
	return of_mutex(mutex);
}

static Lock timed_mutex()
{
	Lock lock = of_mutex(&table_lock);

	lock.want = [] {
		struct timespec deadline = {time(nullptr) + 1000, 0};

		REQUIRE(pthread_mutex_timedlock(&table_lock, &deadline) == 0);
	};
	return lock;
}

static Lock lock_named(const std::string &kind)
{
	auto read = [] { pthread_rwlock_rdlock(&index_lock); };
	auto write = [] { pthread_rwlock_wrlock(&index_lock); };
	auto leave = [] { pthread_rwlock_unlock(&index_lock); };
	const std::map<std::string, std::function<Lock()>> kinds = {
		{"mutex", [] { return of_mutex(&table_lock); }},
		{"heap",
	         [] {
			 return made_with(pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL,
		                          new pthread_mutex_t);
		 }},
		{"recursive", [] { return made_with(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE); }},
		{"checked", [] { return made_with(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK); }},
		{"adaptive", [] { return made_with(pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP); }},
		{"robust", [] { return made_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST); }},
		{"inheriting", [] { return made_with(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT); }},
		{"timed", timed_mutex},
		{"rwlock",
	         [&] {
			 return Lock{write, leave};
		 }},
		{"rwlock-read",
	         [&] {
			 return Lock{write, leave, read};
		 }},
		{"readers",
	         [&] {
			 return Lock{read, leave, write};
		 }},
		{"std::mutex",
	         [] {
			 return Lock{[] { store::cache_lock.lock(); }, [] { store::cache_lock.unlock(); }};
		 }},
		{"std::shared_mutex",
	         [] {
			 return Lock{[] { store::catalog_lock.lock(); },
		                     [] { store::catalog_lock.unlock(); }};
		 }},
		{"flockfile",
	         [] {
			 return Lock{[] { flockfile(stderr); }, [] { funlockfile(stderr); }};
		 }},
		{"semaphore",
	         [] {
			 return Lock{[] {
					     while (sem_wait(&slots)) {
					     }
				     },
		                     [] { sem_post(&slots); }};
		 }},
	};

	sem_init(&slots, 0, 1);
	return kinds.at(kind)();
}

NAMED void hold(const Lock &lock)
{
	double dozed, computed;

	lock.take();
	held = true;
	dozed = timed([] { doze(900); });
	computed = timed([] { compute(300); });
	lock.give();
	report("doze", dozed);
	report("compute", computed);
}

static void long_hold(const std::string &kind)
{
	Lock lock = lock_named(kind);
	std::thread first(queue_up, lock), second(queue_up, lock), other(bystander), holder(hold, lock);

	holder.join();
	done = true;
	first.join();
	second.join();
	other.join();
}

// The waiter is another process.
static void shared_hold(const std::string &)
{
	void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	Lock lock = made_with(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED, (pthread_mutex_t *)page),
	     again = lock;
	pid_t child;

	lock.take();
	held = true;
	if (!(child = fork())) {
		queue_up(lock);
		exit(0);
	}
	again.take = [] {};
	hold(again);
	REQUIRE(status_of(child) == 0);
}

static inline void spin(int rounds)
{
	for (int i = 0; i < rounds; i++)
		__asm__ volatile("" : : "r"(i));
}

static int rounds_in_50_us;

NAMED void thrice()
{
	spin(3 * rounds_in_50_us);
}

NAMED void once()
{
	spin(rounds_in_50_us);
}

NAMED void outside()
{
	spin(2 * rounds_in_50_us);
}

static double thrice_ms, once_ms;

NAMED void take_turns(unsigned seed)
{
	while (!done) {
		bool longer = rand_r(&seed) % 2;

		pthread_mutex_lock(&table_lock);
		(longer ? thrice_ms : once_ms) += timed(longer ? thrice : once);
		pthread_mutex_unlock(&table_lock);
		outside();
	}
}

static void calibrate()
{
	double start = ms_on(CLOCK_THREAD_CPUTIME_ID);

	rounds_in_50_us = 10000000;
	once();
	rounds_in_50_us = (int)(rounds_in_50_us * 0.05 / (ms_on(CLOCK_THREAD_CPUTIME_ID) - start));
}

static void brief_holds(const std::string &seconds)
{
	std::vector<std::thread> threads;

	calibrate();
	for (unsigned i = 0; i < 4; i++)
		threads.emplace_back(take_turns, i);
	sleep(std::stoi(seconds));
	done = true;
	for (std::thread &thread : threads)
		thread.join();
	report("thrice", thrice_ms);
	report("once", once_ms);
}

struct Turn {
	double wanted, taken, given;
	void (*work)();
};

static std::vector<Turn> turns;

NAMED void at_length()
{
	spin(50 * rounds_in_50_us);
}

static void keep_taking(void (*work)(), int pause_us)
{
	while (!done) {
		double wanted = now();

		pthread_mutex_lock(&table_lock);
		double taken = now();
		work();
		turns.push_back({wanted, taken, now(), work});
		pthread_mutex_unlock(&table_lock);
		usleep(pause_us);
	}
}

// Reports the waiting that each function caused, which is far from the time that it held the lock.
static void rare_holds(const std::string &)
{
	std::map<void (*)(), double> caused;

	calibrate();
	std::thread threads[] = {std::thread(keep_taking, once, 500), std::thread(keep_taking, once, 500),
	                         std::thread(keep_taking, at_length, 15000)};
	sleep(3);
	done = true;
	for (std::thread &thread : threads)
		thread.join();
	for (size_t i = 0; i < turns.size(); i++)
		for (size_t k = i; k-- && turns[k].given > turns[i].wanted;)
			caused[turns[k].work] += turns[k].given - std::max(turns[k].taken, turns[i].wanted);
	report("once", caused[once]);
	report("at_length", caused[at_length]);
}

NAMED void reach_for_next(int own, int count, pthread_barrier_t *all_hold)
{
	pthread_mutex_lock(&ring[own]);
	pthread_barrier_wait(all_hold);
	pthread_mutex_lock(&ring[(own + 1) % count]);
	abort();
}

static void deadlock(const std::string &size)
{
	int count = std::stoi(size);
	pthread_barrier_t all_hold;

	pthread_barrier_init(&all_hold, nullptr, count + 1);
	for (int i = 0; i < count; i++)
		std::thread(reach_for_next, i, count, &all_hold).detach();
	pthread_barrier_wait(&all_hold);
	std::thread(queue_up, of_mutex(&ring[0])).detach();
	held = true;
	puts("stuck");
	fflush(stdout);
	sleep(100);
}

NAMED void go_between()
{
	pthread_mutex_lock(&table_lock);
	held = true;
	pthread_mutex_lock(&inner_lock);
	pthread_mutex_unlock(&inner_lock);
	pthread_mutex_unlock(&table_lock);
}

static void chain(const std::string &)
{
	pthread_mutex_lock(&inner_lock);

	std::thread middle(go_between), last(queue_up, of_mutex(&table_lock));
	report("doze", timed([] { doze(500); }));
	pthread_mutex_unlock(&inner_lock);
	middle.join();
	last.join();
}

static void no_lock(const std::string &)
{
	std::condition_variable changed;
	std::thread listener([&] {
		std::unique_lock<std::mutex> guard(store::cache_lock);

		changed.wait(guard, [] { return done.load(); });
	});
	std::thread speaker([&] {
		report("doze", timed([] { doze(400); }));

		std::lock_guard<std::mutex> guard(store::cache_lock);
		done = true;
		changed.notify_one();
	});

	speaker.join();
	listener.join();
}

// Each lock is unmapped as soon as it is free, and its threads run on while they are still watched for it.
static void vanishing(const std::string &)
{
	for (int round = 0; round < 40; round++) {
		auto *mutex = (pthread_mutex_t *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
		                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		Lock lock = of_mutex(mutex);

		lock.take();
		held = true;

		std::thread waiter([&] {
			queue_up(lock);
			burn(2);
		});
		doze(12);
		lock.give();
		waiter.join();
		REQUIRE((round % 2 ? munmap(mutex, 4096) : mprotect(mutex, 4096, PROT_NONE)) == 0);
		compute(4);
	}
}

NAMED void serial_phase()
{
	burn(600);
	__asm__ volatile("");
}

NAMED void parallel_phase()
{
	burn(600);
	__asm__ volatile("");
}

static void phases(const std::string &)
{
	report("serial_phase", timed(serial_phase));
	report("parallel_phase", timed([] {
		       std::thread first(parallel_phase), second(parallel_phase);

		       first.join();
		       second.join();
	       }));
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)(const std::string &)> scenes = {
		{"long", long_hold},      {"shared", shared_hold}, {"brief", brief_holds},
		{"deadlock", deadlock},   {"chain", chain},        {"no-lock", no_lock},
		{"vanishing", vanishing}, {"phases", phases},      {"rare", rare_holds}};

	REQUIRE(argc > 1 && scenes.count(argv[1]));
	scenes.find(argv[1])->second(argc > 2 ? argv[2] : "");
}
