WINDOW = 2


def max_pool(image, out):
    """Each cell of `out` becomes the greatest value in its WINDOW by WINDOW block of `image`."""
    h, w = out.shape
    for y in range(h):
        for x in range(w):
            out[y, x] = image[WINDOW * y, WINDOW * x]
            for u in range(WINDOW):
                for v in range(WINDOW):
                    out[y, x] = max(out[y, x], image[WINDOW * y + u, WINDOW * x + v])
