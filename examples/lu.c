/* Gaussian elimination without pivoting. Afterwards A holds U, and below the diagonal the
   multipliers that form the unit lower triangular L, where A = L U. */
void lu(int n, double A[n][n]) {
#pragma scop
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      A[i][k] /= A[k][k];
      for (int j = k + 1; j < n; j++)
        A[i][j] -= A[i][k] * A[k][j];
    }
#pragma endscop
}
