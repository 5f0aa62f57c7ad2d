/* Solves U x = b for an upper triangular U, from the last row up.
   Each iteration of i has its own `rest`. */
void back_substitution(int n, double U[n][n], double b[n], double x[n]) {
#pragma scop
  for (int i = n - 1; i >= 0; i--) {
    double rest = b[i];
    for (int j = i + 1; j < n; j++)
      rest -= U[i][j] * x[j];
    x[i] = rest / U[i][i];
  }
#pragma endscop
}
