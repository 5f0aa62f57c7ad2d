from tests.support.schedules import agrees, c_kernel, example


def test_legal_permutations():
    assert len(example("matmul.c").legal_permutations(["i", "j", "k"])) == 6
    assert example("gauss_seidel.c").legal_permutations(["t", "i", "j"]) == [
        ("t", "i", "j"),
        ("t", "j", "i"),
    ]


def test_tilable_bands_are_maximal():
    kernel = example("gauss_seidel.c")
    assert kernel.tilable_bands() == [("t",), ("i", "j")]
    skewed = kernel.schedule().skew("i", by="t")
    assert skewed.tilable_bands() == [("t", "i"), ("i", "j")]
    assert skewed.skew("j", by="t").tilable_bands() == [("t", "i", "j")]
    assert example("matmul.c").tilable_bands() == [("i", "j", "k")]


def test_fusable_loops():
    loops = """for (int i = 0; i < n; i++) x[i] = i;
    for (int j = 1; j < n; j++) y[j] = x[j - 1];
    for (int k = 1; k < n; k++) A[0][k] = y[n - k];"""
    assert c_kernel(loops).fusable_loops() == [("i", "j")]


def test_distribution_follows_the_components_of_the_graph():
    kernel = c_kernel("""for (int i = 1; i < n; i++) {
      A[0][i] = x[i - 1];
      x[i] = y[i - 1];
      y[i] = x[i] + 1;
      B[0][i] = 2;
    }""")
    groups = kernel.loop("i").distribution
    assert groups == (("S1", "S2"), ("S0",), ("S3",))
    assert not kernel.schedule().distribute("i").check()
    assert len(agrees(kernel.schedule().distribute("i", groups)).loops) == 3


def test_a_cycle_that_an_outer_loop_carries_does_not_bind():
    kernel = c_kernel("""for (int t = 0; t < n; t++) for (int i = 0; i < n; i++) {
      x[i] = y[i]; y[i] = x[i] + 1;
    }""")
    assert kernel.loop("t").distribution == (("S0", "S1"),)
    assert kernel.loop("i").distribution == (("S0",), ("S1",))
