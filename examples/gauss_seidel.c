/* Gauss-Seidel sweeps for Laplace's equation: each interior point becomes the mean of its four
   neighbours, in place. No loop is parallel, and tiling needs i and j skewed by t first. */
void gauss_seidel(int steps, int n, double A[n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        A[i][j] = 0.25 * (A[i - 1][j] + A[i + 1][j] + A[i][j - 1] + A[i][j + 1]);
#pragma endscop
}
