/* The stack distance of one access, found without running the loops before it.

   An access misses in a fully associative LRU cache when at least as many other lines as the
   cache holds were touched since its own line last was. Two searches give that number:

     1. `previous` finds the last earlier access to the line, a lexicographic maximum.
     2. `lines_between` counts the lines touched in between. For each reference, that window of
        time is a few slabs, each with some outer indices fixed and one in a range. The cells of a
        slab form a polyhedron, and `sweep` counts the lines of their union row by row.

   Every polyhedron comes as a scan, which `scans.py` builds and describes. */

#include <limits.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define MOST 96          /* dimensions of a scan */
#define FAR (1L << 36)   /* beyond every index */
#define BLOCKS 3         /* the fewest places at which a long run of unequal rows is sampled */
#define FEW_ROWS 32      /* a run this short is never sampled */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* These mirror `tables.py`. A field that names a list or a scan is its offset in the table. */
typedef struct { long rank, per_line, period, radices, first, stop; } Array;
typedef struct {
  long array, depth, places, shift, instances, free, stride, outputs, previous, windows;
} Reference;
typedef struct { long given, size, steady, starts[]; } Scan;

typedef struct { long place[MOST], index[MOST]; } Time;
typedef struct { const Scan *scan; const long *shift; int holey; long x[MOST]; } Slab;
typedef struct { long first, last; Slab *slab; } Run;

typedef struct {
  const long *table;
  const Array *arrays;
  const Reference *references;
  long num_arrays, work, most_work, wanted_rows, num_slabs, last_line;
  int sampled;
  Slab *slabs;
  Run *runs;
  jmp_buf spent;
} Search;

#define SCAN(s, offset) ((const Scan *)((s)->table + (offset)))

/* Scanning one polyhedron */

static long floor_div(long a, long b) { return b == 1 ? a : a / b - (a % b < 0); }

/* A row is its number of terms, a leading number, a constant, and pairs of column and factor. */
static long value_of(const long *row, const long *x) {
  long sum = row[2];
  for (long t = 0; t < row[0]; t++) sum += x[row[3 + 2 * t]] * row[4 + 2 * t];
  return sum;
}

static const long *after(const long *row) { return row + 3 + 2 * row[0]; }

/* The values that dimension k may take after x[0..k-1]; false if there are none. */
static int range(Search *s, const Scan *scan, long k, const long *x, long *low, long *high) {
  const long *base = (const long *)scan, *end = base + scan->starts[2 * k + 1];
  *low = -FAR, *high = FAR;
  if (s->work > s->most_work) longjmp(s->spent, 1);
  for (const long *row = base + scan->starts[2 * k]; row < end; row = after(row), s->work++) {
    long bound = floor_div(value_of(row, x), labs(row[1]));
    if (row[1] > 0) *low = MAX(*low, -bound);
    else *high = MIN(*high, bound);
  }
  s->work++;
  return *low <= *high;
}

/* Whether x[0..k] passes the strides of dimension k: a width, then a row with its modulus. */
static int on_stride(const Scan *scan, long k, const long *x) {
  const long *base = (const long *)scan, *end = base + scan->starts[2 * k + 2];
  for (const long *row = base + scan->starts[2 * k + 1]; row < end; row = after(row + 1)) {
    long value = value_of(row + 1, x);
    if (value - floor_div(value, row[2]) * row[2] > row[0]) return 0;
  }
  return 1;
}

static int admits(Search *s, const Scan *scan, long count, const long *x) {
  for (long k = 0, low, high; k < count; k++)
    if (!range(s, scan, k, x, &low, &high) || x[k] < low || x[k] > high || !on_stride(scan, k, x))
      return 0;
  return 1;
}

/* Whether x[0..k-1] extends to a point, which x then holds. */
static int completes(Search *s, const Scan *scan, long k, long *x) {
  long low, high;
  if (k == scan->size) return 1;
  if (range(s, scan, k, x, &low, &high))
    for (x[k] = low; x[k] <= high; x[k]++, s->work++)
      if (on_stride(scan, k, x) && completes(s, scan, k + 1, x)) return 1;
  return 0;
}

/* The last earlier access to a line */

/* Move `best` to the reference's last time before `now`, if that is later. `at_now` and
   `at_best` say that the times agree so far. */
static int later(Search *s, const Reference *r, long *x, long d, const Time *now, int at_now,
                 Time *best, int at_best) {
  const Scan *scan = SCAN(s, r->previous);
  long place = s->table[r->places + d], k = scan->given + d, low, high;
  if ((at_now && place > now->place[d]) || (at_best && place < best->place[d])) return 0;
  at_now = at_now && place == now->place[d], at_best = at_best && place == best->place[d];
  if (d == r->depth) {
    if (at_now || at_best || !completes(s, scan, k, x)) return 0;
    memcpy(best->place, s->table + r->places, (d + 1) * sizeof(long));
    memcpy(best->index, x + scan->given, d * sizeof(long));
    return 1;
  }
  if (!range(s, scan, k, x, &low, &high)) return 0;
  if (at_now) high = MIN(high, now->index[d]);
  if (at_best) low = MAX(low, best->index[d]);
  for (x[k] = high; x[k] >= low; x[k]--, s->work++)
    if (on_stride(scan, k, x) && later(s, r, x, d + 1, now, at_now && x[k] == now->index[d], best,
                                       at_best && x[k] == best->index[d]))
      return 1;
  return 0;
}

static int previous(Search *s, const Array *a, long line, const Time *now, Time *best) {
  const long *radices = s->table + a->radices, last = a->rank - 1;
  long x[MOST], cell[MOST], found = 0, stop = (line + 1) * a->per_line;
  /* A line may hold the end of one row and the start of the next. */
  for (long address = line * a->per_line, length; address < stop; address += length) {
    for (long k = 0, rest = address; k <= last; rest %= radices[k++]) cell[k] = rest / radices[k];
    length = last ? MIN(stop - address, radices[last - 1] - cell[last]) : stop - address;
    for (const Reference *r = s->references + a->first; r < s->references + a->stop; r++) {
      for (long k = 0; k <= last; k++) x[k] = cell[k] - s->table[r->shift + k];
      x[last + 1] = x[last] + length - 1;
      if (admits(s, SCAN(s, r->previous), last + 2, x))
        found |= later(s, r, x, 0, now, 1, best, found);
    }
  }
  return found;
}

/* The lines touched in a window of time */

static void add_slab(Search *s, const Reference *r, const long *outer, long d, long low,
                     long high) {
  Slab *slab = s->slabs + s->num_slabs;
  slab->scan = SCAN(s, s->table[r->windows + d]), slab->shift = s->table + r->shift;
  slab->holey = slab->scan->size > d + 2 + s->arrays[r->array].rank;
  memcpy(slab->x, outer, d * sizeof(long));
  slab->x[d] = low, slab->x[d + 1] = high;
  if (low <= high && admits(s, slab->scan, d + 2, slab->x)) s->num_slabs++;
}

/* The reference's instances after `from` and before `to`, either of which may be absent. */
static void add_slabs(Search *s, const Reference *r, long *outer, long d, const Time *from,
                      const Time *to) {
  long place = s->table[r->places + d];
  if ((from && place < from->place[d]) || (to && place > to->place[d])) return;
  if (from && place > from->place[d]) from = NULL;
  if (to && place < to->place[d]) to = NULL;
  if (d == r->depth) {
    if (!from && !to) add_slab(s, r, outer, d, 0, 0);
    return;
  }
  add_slab(s, r, outer, d, from ? from->index[d] + 1 : -FAR, to ? to->index[d] - 1 : FAR);
  int together = from && to && from->index[d] == to->index[d];
  if (from) outer[d] = from->index[d], add_slabs(s, r, outer, d + 1, from, together ? to : NULL);
  if (to && !together) outer[d] = to->index[d], add_slabs(s, r, outer, d + 1, NULL, to);
}

/* Those of some slabs that have cells along axis k, with their first and last, in order. */
static long runs_along(Search *s, long k, const Run *among, long count, Run *runs) {
  long found = 0, low, high;
  for (long i = 0; i < count; i++) {
    Slab *slab = among[i].slab;
    if (!range(s, slab->scan, slab->scan->given + k, slab->x, &low, &high)) continue;
    Run run = {low + slab->shift[k], high + slab->shift[k], slab};
    long at = found++;
    for (; at && runs[at - 1].first > run.first; at--) runs[at] = runs[at - 1];
    runs[at] = run;
  }
  return found;
}

static int touches(Search *s, const Run *run, long k, long first, long last) {
  Slab *slab = run->slab;
  long at = slab->scan->given + k;
  for (long cell = MAX(first, run->first); cell <= MIN(last, run->last); cell++) {
    slab->x[at] = cell - slab->shift[k];
    if (on_stride(slab->scan, at, slab->x) && completes(s, slab->scan, at + 1, slab->x)) return 1;
  }
  return 0;
}

/* How many blocks of `size` rows stand for a run of them; 0 if it is short enough to walk. */
static long blocks_for(Search *s, long length, long size) {
  long blocks = MAX(BLOCKS, s->wanted_rows / size);
  if (length <= MAX(FEW_ROWS, blocks * size)) return 0;
  s->sampled = 1;
  return blocks;
}

/* The lines among `length` from `first` on which some of the runs, all with holes, have a cell. */
static double lines_among_holes(Search *s, const Array *a, long address, const Run *runs,
                                long count, long first, long length) {
  long size = a->per_line, lines = 0, block = a->period * (1 + 7 / a->period);
  long blocks = blocks_for(s, length, block);
  for (long n = 0; n < (blocks ? blocks * block : length); n++, s->work++) {
    long start = blocks ? (length - block) * (2 * (n / block) + 1) / (2 * blocks) + n % block : n;
    long cell = (first + start) * size - address, i = 0;
    while (i < count && !touches(s, runs + i, a->rank - 1, cell, cell + size - 1)) i++;
    if (i < count) lines++, s->last_line = first + start;
  }
  return blocks ? (double)lines * length / (blocks * block) : lines;
}

/* The new lines of one row that starts at `address`. Rows come in the order of their addresses. */
static double lines_of_row(Search *s, const Array *a, long address, const Run *runs, long count) {
  double lines = 0;
  for (long line = s->last_line + 1, done = 0; done < count;) {
    long solid = -1, holey = LONG_MAX, i = done;
    line = MAX(line, (address + runs[done].first) / a->per_line);
    for (; i < count && address + runs[i].first < (line + 1) * a->per_line; i++) {
      long last = (address + runs[i].last) / a->per_line;
      if (last >= line && runs[i].slab->holey) holey = MIN(holey, last);
      else if (last >= line) solid = MAX(solid, last);
    }
    if (solid >= line) {
      lines += solid - line + 1, line = (s->last_line = solid) + 1;
    } else if (holey < LONG_MAX) {
      if (i < count) holey = MIN(holey, (address + runs[i].first) / a->per_line - 1);
      lines += lines_among_holes(s, a, address, runs + done, i - done, line, holey - line + 1);
      line = holey + 1;
    }
    while (done < count && address + runs[done].last < line * a->per_line) done++;
    s->work += i - done + 1;
  }
  return lines;
}

static double sweep(Search *s, const Array *a, long k, long address, Run *among, long count);

static double rows(Search *s, const Array *a, long k, long address, Run *active, long count,
                   long first, long number) {
  double lines = 0;
  for (long row = first; row < first + number; row++, s->work++) {
    Run *present = active + count;
    long found = 0;
    for (long i = 0; i < count; i++) {
      Slab *slab = active[i].slab;
      slab->x[slab->scan->given + k] = row - slab->shift[k];
      if (on_stride(slab->scan, slab->scan->given + k, slab->x)) present[found++] = active[i];
    }
    lines += sweep(s, a, k + 1, address + row * s->table[a->radices + k], present, found);
  }
  return lines;
}

static long gcd(long a, long b) { return b ? gcd(b, a % b) : a; }

/* A run of rows in which the same slabs are active. Its cost does not grow with its length. */
static double segment(Search *s, const Array *a, long k, long address, Run *active, long count,
                      long first, long length) {
  long radix = s->table[a->radices + k], steady = 1, holey = 0;
  for (long i = 0; i < count; i++)
    steady &= active[i].slab->scan->steady >> k, holey |= active[i].slab->holey;
  long period = a->per_line / gcd(radix, a->per_line); /* after which rows lie alike on lines */
  if (holey) period *= a->period / gcd(period, a->period);
#define ROWS(from, number) rows(s, a, k, address, active, count, first + (from), number)
  if (steady && length > 2 * period) {
    long head = (length - 1) % period + 1, repeats = (length - head) / period;
    double lines = ROWS(0, head), each = ROWS(head, period);
    if (each) s->last_line += (repeats - 1) * period * radix / a->per_line;
    return lines + each * repeats;
  }
  long blocks = blocks_for(s, length, period + 1);
  if (!blocks) return ROWS(0, length);
  double lines = 0;
  for (long block = 0; block < blocks; block++) {
    long start = length * (2 * block + 1) / (2 * blocks) - period / 2;
    if (start && (k == a->rank - 2 || radix < 64 * a->per_line))
      ROWS(start - 1, 1); /* it may share a line with the next */
    lines += ROWS(start, period);
  }
  return lines * length / (blocks * period);
}

/* The lines of the union of some slabs, once the axes before k are fixed. The space after
   `among` is free. */
static double sweep(Search *s, const Array *a, long k, long address, Run *among, long count) {
  Run *runs = among + count;
  if (!(count = runs_along(s, k, among, count, runs))) return 0;
  if (k == a->rank - 1) return lines_of_row(s, a, address, runs, count);
  Run *active = runs + count;
  double lines = 0;
  for (long row = runs[0].first, next = 0, live = 0; next < count || live;) {
    if (!live) row = runs[next].first;
    while (next < count && runs[next].first == row) active[live++] = runs[next++];
    long stop = next < count ? runs[next].first : 4 * FAR, kept = 0;
    for (long i = 0; i < live; i++) stop = MIN(stop, active[i].last + 1);
    lines += segment(s, a, k, address, active, live, row, stop - row);
    for (long i = 0; i < live; i++)
      if (active[i].last >= stop) active[kept++] = active[i];
    row = stop, live = kept;
  }
  return lines;
}

static double lines_between(Search *s, const Array *a, const Time *from, const Time *to) {
  long outer[MOST];
  s->num_slabs = 0, s->last_line = -1;
  for (long r = a->first; r < a->stop; r++) add_slabs(s, s->references + r, outer, 0, from, to);
  for (long i = 0; i < s->num_slabs; i++) s->runs[i].slab = s->slabs + i;
  return sweep(s, a, 0, 0, s->runs, s->num_slabs);
}

/* Sampling */

/* The time and the address of the instance x. */
static long locate(Search *s, const Reference *r, const long *x, Time *time) {
  const Array *a = s->arrays + r->array;
  const long *row = s->table + r->outputs;
  long address = 0;
  memcpy(time->place, s->table + r->places, (r->depth + 1) * sizeof(long));
  for (long d = 0; d < r->depth; d++, row = after(row)) time->index[d] = value_of(row, x);
  for (long k = 0; k < a->rank; k++, row = after(row))
    address += (value_of(row, x) + s->table[r->shift + k]) * s->table[a->radices + k];
  return address;
}

/* Writes the distance (-1 for a first touch), the weight, and whether rows were sampled. */
static double *measure(Search *s, const Reference *r, long *x, double weight, double *out) {
  const Array *own = s->arrays + r->array;
  Time now, before;
  s->sampled = 0, out[0] = -1, out[1] = weight;
  if (previous(s, own, locate(s, r, x, &now) / own->per_line, &now, &before))
    for (long n = out[0] = 0; n < s->num_arrays; n++)
      out[0] += lines_between(s, s->arrays + n, &before, &now);
  out[2] = s->sampled;
  return out + 3;
}

/* Draws a group of neighbours along the last free dimension, which spans about one line. The
   member that enters a new line is the likeliest to miss, so it is always measured; one of the
   others stands for them all. */
static double *draw(Search *s, const Reference *r, const double *random, double *out) {
  const Scan *scan = SCAN(s, r->instances);
  long x[MOST], others[MOST], count = 0, low, high, last = r->free - 1;
  long size = s->arrays[r->array].per_line;
  long group = r->stride ? MIN(MOST, MAX(1, size / labs(r->stride))) : 1;
  double weight = 1;
  Time time;
  if (!r->free) return completes(s, scan, 0, x) ? measure(s, r, x, 1, out) : out;
  for (long k = 0; k <= last; k++) {
    if ((k && !on_stride(scan, k - 1, x)) || !range(s, scan, k, x, &low, &high)) return out;
    long width = k == last ? group : 1, choices = (high - low) / width + 1;
    x[k] = low + MIN(choices - 1, (long)(random[k] * choices)) * width, weight *= choices;
  }
  for (long stop = MIN(high + 1, x[last] + group), entered = 0; x[last] < stop; x[last]++) {
    if (!on_stride(scan, last, x) || !completes(s, scan, r->free, x)) continue;
    long address = locate(s, r, x, &time);
    int enters = floor_div(address - r->stride, size) != address / size;
    if (enters && !entered++) out = measure(s, r, x, weight, out);
    else others[count++] = x[last];
  }
  if (!count) return out;
  x[last] = others[MIN(count - 1, (long)(random[r->free] * count))];
  completes(s, scan, r->free, x);
  return measure(s, r, x, weight * count, out);
}

/* Entry points. The table begins with its numbers of arrays, of slabs and of runs, and the
   offsets of its arrays and references. Each gives -1 once `work` is spent, and subtracts from it
   otherwise. */

static void begin(Search *s, const long *table, long work, long wanted_rows) {
  *s = (Search){table, (const Array *)(table + table[3]), (const Reference *)(table + table[4]),
                table[0], 0, work, wanted_rows};
  s->slabs = malloc(table[1] * sizeof(Slab)), s->runs = malloc(table[2] * sizeof(Run));
}

static long end(Search *s, long *work, long result) {
  free(s->slabs), free(s->runs), *work -= s->work;
  return result;
}

/* Up to two samples for each of `count` rows of random numbers. Gives how many there are. */
long sample(const long *table, long *work, long reference, const double *random, long count,
            double *out) {
  Search search, *s = &search;
  begin(s, table, *work, 0);
  if (setjmp(s->spent)) return end(s, work, -1);
  const Reference *r = s->references + reference;
  double *next = out;
  for (long n = 0; n < count; n++) next = draw(s, r, random + n * (r->free + 1), next);
  return end(s, work, (next - out) / 3);
}

/* The lines of one array that the whole run touches, from about `wanted_rows` of each run. */
long footprint(const long *table, long *work, long array, long wanted_rows, long *sampled) {
  Search search, *s = &search;
  begin(s, table, *work, wanted_rows);
  if (setjmp(s->spent)) return end(s, work, -1);
  double lines = lines_between(s, s->arrays + array, NULL, NULL);
  *sampled = s->sampled;
  return end(s, work, lines + 0.5);
}

/* The distances of a whole short trace, whose lines are numbered from 0. A Fenwick tree marks
   the last access to each line. `last` and `tree` are zeros, one more than the trace has. */
void traced(long count, const long *lines, long *last, int *tree, double *out) {
  for (long now = 1, marks = 0; now <= count; now++) {
    long before = last[lines[now - 1]], older = 0;
    for (long i = before; i; i -= i & -i) older += tree[i];
    out[now - 1] = before ? marks - older : -1;
    for (long i = before; i && i <= count; i += i & -i) tree[i]--;
    for (long i = now; i <= count; i += i & -i) tree[i]++;
    last[lines[now - 1]] = now, marks += !before;
  }
}
