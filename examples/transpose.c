/* Transposes a square matrix in place. Both loops are parallel: the triangle that one
   subscript order covers never meets the other's, and each iteration has its own `saved`. */
void transpose(int n, double A[n][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      double saved = A[i][j];
      A[i][j] = A[j][i];
      A[j][i] = saved;
    }
#pragma endscop
}
