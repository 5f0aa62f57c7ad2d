"""Integer constraint systems and boxes. Our own algorithms, so that isl can judge them."""
