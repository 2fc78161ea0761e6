/* A depth-first search that remembers only which way it went at each branch. */
#include "common/unwind/paths.h"

/* The unrolled kernels of BLAS libraries need some thousands. */
#define MOST_INSTRUCTIONS 12000

void path_search_start(struct path_search *search, struct code_reader *reader, uintptr_t start,
                       uintptr_t goal)
{
	search->reader = reader;
	search->start = start;
	search->goal = goal;
	search->jumps = JUMP_ENDS_PATH;
	search->avoid_calls = search->partial = search->begun = false;
	search->fuel = MOST_INSTRUCTIONS;
	search->depth = search->seen_count = 0;
	memset(search->seen, 0, sizeof search->seen);
}

static bool is_first_visit(struct path_search *search, uintptr_t address)
{
	uint32_t mark = (uint32_t)address | 1u << 31;
	unsigned slot = mix(mark) % PATH_SEEN_SLOTS;

	for (; search->seen[slot]; slot = (slot + 1) % PATH_SEEN_SLOTS)
		if (search->seen[slot] == mark)
			return false;
	search->seen[slot] = mark;
	if (++search->seen_count == PATH_SEEN_SLOTS * 3 / 4)
		search->fuel = 0;
	return true;
}

/* Decodes, and turns a jump whose meaning depends on the search into the plain flow that it stands for. */
static bool read_instruction(const struct path_search *search, uintptr_t at, struct instruction *instruction)
{
	const struct address_space *space = search->reader->space;
	const uint8_t *code = code_at(search->reader, at);

	if (!code)
		return false;
	search->reader->effort++;
	instruction_decode(code, at, instruction);
	if (instruction->flow == FLOW_COMPUTED_JUMP && search->jumps != JUMP_ENDS_PATH)
		instruction->flow = search->jumps == JUMP_FALLS_ON ? FLOW_ON : FLOW_RETURN;
	else if (instruction->flow == FLOW_TAIL_CALL && !search->goal)
		instruction->flow = FLOW_RETURN;
	else if (instruction->flow == FLOW_TAIL_CALL)
		instruction->flow = instruction->target && space->copy(space, &instruction->target,
		                                                       instruction->target, sizeof at)
		                            ? FLOW_JUMP
		                            : FLOW_COMPUTED_JUMP;
	return true;
}

/* Skipping ahead is the shortest way out, and a branch backwards is most often a loop. A branch to afar leads
 * to cold code, which seldom returns. */
static uintptr_t choose_way(struct path_search *search, uintptr_t next, uintptr_t target)
{
	bool take = target > next && (search->goal > next ? target <= search->goal : target - next < 1 << 18);

	search->forks[search->depth++] = (struct path_fork){take ? next : target, take};
	return take ? target : next;
}

/* Follows one line of code until it arrives or dies. */
static bool follow(struct path_search *search, uintptr_t at)
{
	struct instruction instruction;

	for (; search->fuel; at += instruction.length) {
		if (at == search->goal)
			return at != 0;
		search->fuel--;
		if (!read_instruction(search, at, &instruction))
			return false;
		switch (instruction.flow) {
		case FLOW_ON:
			break;
		case FLOW_CALL:
			if (search->avoid_calls)
				return false;
			break;
		case FLOW_BRANCH:
		case FLOW_JUMP:
			search->partial |= search->depth == PATH_FORKS;
			if (search->depth == PATH_FORKS || !is_first_visit(search, at))
				return false;
			at = instruction.flow == FLOW_JUMP
			             ? instruction.target
			             : choose_way(search, at + instruction.length, instruction.target);
			instruction.length = 0;
			break;
		case FLOW_RETURN:
			return !search->goal;
		default:
			search->partial |= instruction.flow == FLOW_COMPUTED_JUMP;
			return false;
		}
	}
	search->partial = true;
	return false;
}

bool path_search_next(struct path_search *search)
{
	if (!search->begun) {
		search->begun = true;
		if (follow(search, search->start))
			return true;
	}
	while (search->depth) {
		struct path_fork *fork = &search->forks[search->depth - 1];
		uintptr_t way = fork->other_way;

		if (!way) {
			search->depth--;
			continue;
		}
		*fork = (struct path_fork){0, !fork->taken};
		if (follow(search, way))
			return true;
	}
	return false;
}

bool path_step(const struct path_search *search, struct path_cursor *cursor, struct instruction *instruction)
{
	cursor->ended |= cursor->at == search->goal;
	if (cursor->ended || cursor->steps++ > MOST_INSTRUCTIONS ||
	    !read_instruction(search, cursor->at, instruction))
		return false;
	bool taken = instruction->flow == FLOW_JUMP;
	if (instruction->flow == FLOW_BRANCH) {
		if (cursor->forks == search->depth)
			return false;
		taken = search->forks[cursor->forks++].taken;
	}
	cursor->at = taken ? instruction->target : cursor->at + instruction->length;
	cursor->ended = instruction->flow == FLOW_RETURN;
	return true;
}
