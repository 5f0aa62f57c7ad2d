/* Levels of set-associative LRU caches, fed by a kernel's loops as they run.

   The kernel calls `pa_touch` for each access. A set is a ring of slots in order of use, and each
   level has a table from every line to its slot, so an access costs the same however many ways
   there are. A level sees only what the one before it misses. `trace.py` allocates all of this. */

#include <setjmp.h>

typedef struct { int line, newer, older, set; } PaSlot;
typedef struct {
  long sets, *misses;
  int *slot_of, *newest; /* slot 0 stands for none */
  PaSlot *slots;
} PaLevel;
typedef struct {
  volatile long accesses, most; /* the caller watches one, and lowers the other to stop the run */
  long fault, fault_cell, num_levels, *first_touches, *log;
  char *seen;
  PaLevel *levels;
  jmp_buf stop;
} PaState;

#define pa_begin(state) if (setjmp(((PaState *)(state))->stop)) return

static inline void pa_link(PaSlot *slots, int *newest, int slot) {
  int second = *newest, oldest = slots[second].newer;
  slots[slot].older = second, slots[slot].newer = oldest;
  slots[second].newer = slots[oldest].older = *newest = slot;
}

static void pa_miss(PaState *state, long site, long line) {
  if (state->log) {
    state->log[2 * state->accesses - 2] = site, state->log[2 * state->accesses - 1] = line;
    return;
  }
  for (PaLevel *level = state->levels; level < state->levels + state->num_levels; level++) {
    PaSlot *slots = level->slots;
    int slot = level->slot_of[line];
    if (slot) {
      int *newest = level->newest + slots[slot].set;
      if (slot == *newest) return;
      slots[slots[slot].newer].older = slots[slot].older;
      slots[slots[slot].older].newer = slots[slot].newer;
      pa_link(slots, newest, slot);
      return;
    }
    int *newest = level->newest + (unsigned)line % (unsigned)level->sets;
    slot = *newest = slots[*newest].newer; /* the oldest, which a turn of the ring makes newest */
    level->slot_of[slots[slot].line] = 0;
    level->slot_of[slots[slot].line = line] = slot;
    level->misses[site]++;
  }
  state->first_touches[site] += !state->seen[line];
  state->seen[line] = 1;
}

/* `cell` counts from the line `base`, on which an array starts that has the cells from `first`. */
static inline void pa_touch(long *raw, long site, long base, long per_line, long first, long stop,
                            long cell) {
  PaState *state = (PaState *)raw;
  int outside = cell < first || cell >= stop;
  if (outside || state->accesses >= state->most) {
    state->fault = outside ? site + 1 : -1, state->fault_cell = cell;
    longjmp(state->stop, 1);
  }
  state->accesses++;
  pa_miss(state, site, base + (unsigned long)cell / per_line);
}
