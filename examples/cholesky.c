#include <math.h>

/* Overwrites the lower triangle of a symmetric positive definite A with L, where A = L L^T.
   Each step finishes column k, and subtracts its outer product from the trailing matrix. */
void cholesky(int n, double A[n][n]) {
#pragma scop
  for (int k = 0; k < n; k++) {
    A[k][k] = sqrt(A[k][k]);
    for (int r = k + 1; r < n; r++)
      A[r][k] /= A[k][k];
    for (int i = k + 1; i < n; i++)
      for (int j = k + 1; j <= i; j++)
        A[i][j] -= A[i][k] * A[j][k];
  }
#pragma endscop
}
