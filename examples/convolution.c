/* The convolution of an image with a size by size filter, where the filter fits whole. */
void convolution(int h, int w, int size, float image[h + size - 1][w + size - 1],
                 float filter[size][size], float out[h][w]) {
#pragma scop
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      out[y][x] = 0;
      for (int u = 0; u < size; u++)
        for (int v = 0; v < size; v++)
          out[y][x] += filter[u][v] * image[y + size - 1 - u][x + size - 1 - v];
    }
#pragma endscop
}
