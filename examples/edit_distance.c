#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* Levenshtein's distance: D[i][j] is the fewest insertions, deletions and substitutions that
   turn the first i letters of a into the first j of b. Each antidiagonal is parallel. */
void edit_distance(int n, int m, int a[n], int b[m], int D[n + 1][m + 1]) {
#pragma scop
  for (int r = 0; r <= n; r++)
    D[r][0] = r;
  for (int c = 1; c <= m; c++)
    D[0][c] = c;
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++)
      D[i][j] = MIN(MIN(D[i - 1][j], D[i][j - 1]) + 1, D[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
#pragma endscop
}
