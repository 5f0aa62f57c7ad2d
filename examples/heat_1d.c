/* Explicit Euler steps for u_t = u_xx, with r = dt / dx^2. Row t of u is the state at time t.
   The dependences have the distances (1, -1), (1, 0) and (1, 1). */
void heat_1d(int steps, int n, double r, double u[steps + 1][n]) {
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int x = 1; x < n - 1; x++)
      u[t + 1][x] = u[t][x] + r * (u[t][x - 1] - 2 * u[t][x] + u[t][x + 1]);
#pragma endscop
}
