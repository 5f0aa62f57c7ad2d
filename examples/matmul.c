/* Matrix product: C = A B, where A is n by p and B is p by m.
   Only the sum over k is serial, and all three loops can be tiled. */
void matmul(int n, int m, int p, double A[n][p], double B[p][m], double C[n][m]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      C[i][j] = 0;
      for (int k = 0; k < p; k++)
        C[i][j] += A[i][k] * B[k][j];
    }
#pragma endscop
}
