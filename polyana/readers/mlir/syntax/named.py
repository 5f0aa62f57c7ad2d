"""The structured operations of `linalg` that are modelled, with the indices of their operands.

A `Layout` is written as for `einsum`. In a convolution or a pooling, the letters `d`, `h` and `w`
run over the output and their capitals over the window, so the input is at `h * stride + H *
dilation`. The loops are in MLIR's order.
"""

from __future__ import annotations

from typing import NamedTuple


class Layout(NamedTuple):
    """`operands` ends with the output. A scalar, such as a zero point, has no letters."""

    loops: str
    operands: tuple[str, ...]
    slides: bool = False


def _product(operands: str, loops: str) -> Layout:
    return Layout(loops, tuple(operands.split(",")))


def _window(name: str) -> Layout:
    """Names such as `conv_2d_nhwc_hwcf` and `pooling_nchw_max` spell out their layouts."""
    words = name.removeprefix("depthwise_").split("_")
    if words[0] == "pooling":
        image = output = words[1]
        window = "".join(x for x in image if x in "dhw")
    elif len(words) == 2:
        image = output = window = "dhw"[-int(words[1][0]) :]
    else:
        image, window = words[2:4]
        output = image.replace("c", "f") if "f" in window else image + "m" * ("m" in window)
    window = "".join(x.upper() if x in "dhw" else x for x in window)
    loops = _LOOPS.get(name) or "".join(dict.fromkeys(output + window))
    return Layout(loops, (image, window, *[""] * 2 * (words[-1] == "q"), output), slides=True)


_LOOPS = {  # where they are not the output's and then the window's
    "depthwise_conv_1d_ncw_cw": "nwcW",
    "depthwise_conv_2d_nchw_chw": "nhwcHW",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwDHWc",
    "depthwise_conv_3d_ncdhw_cdhw": "ndhwDHWc",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmDHWc",
}
_WINDOWS = """
    conv_1d conv_2d conv_3d conv_1d_nwc_wcf conv_1d_ncw_fcw conv_2d_nhwc_hwcf conv_2d_nhwc_hwcf_q
    conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw
    conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q
    conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q conv_3d_ncdhw_fcdhw depthwise_conv_1d_nwc_wc
    depthwise_conv_1d_nwc_wcm depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q
    depthwise_conv_2d_nhwc_hwcm depthwise_conv_2d_nhwc_hwcm_q pooling_nwc_sum pooling_ncw_sum
    pooling_nwc_max pooling_ncw_max pooling_nwc_min pooling_nwc_max_unsigned
    pooling_nwc_min_unsigned pooling_nhwc_sum pooling_nchw_sum pooling_nhwc_max pooling_nchw_max
    pooling_nhwc_min pooling_nhwc_max_unsigned pooling_nhwc_min_unsigned pooling_ndhwc_sum
    pooling_ndhwc_max pooling_ndhwc_min
"""
LAYOUTS = {
    "dot": _product("k,k,", "k"),
    "matvec": _product("mk,k,m", "mk"),
    "vecmat": _product("k,kn,n", "nk"),
    "matmul": _product("mk,kn,mn", "mnk"),
    "matmul_transpose_a": _product("km,kn,mn", "mnk"),
    "matmul_transpose_b": _product("mk,nk,mn", "mnk"),
    "quantized_matmul": _product("mk,kn,,,mn", "mnk"),
    "mmt4d": _product("mkMK,nkNK,mnMN", "mnkMNK"),
    "batch_matvec": _product("bmk,bk,bm", "bmk"),
    "batch_vecmat": _product("bk,bkn,bn", "bnk"),
    "batch_matmul": _product("bmk,bkn,bmn", "bmnk"),
    "batch_matmul_transpose_a": _product("bkm,bkn,bmn", "bmnk"),
    "batch_matmul_transpose_b": _product("bmk,bnk,bmn", "bmnk"),
    "batch_reduce_matmul": _product("bmk,bkn,mn", "bmnk"),
    "quantized_batch_matmul": _product("bmk,bkn,,,bmn", "bmnk"),
    "batch_mmt4d": _product("bmkMK,bnkNK,bmnMN", "bmnkMNK"),
    **{name: _window(name) for name in [*_WINDOWS.split(), *_LOOPS]},
}
UNARY = (
    *("abs", "ceil", "erf", "exp", "floor", "log", "negf", "reciprocal", "round", "rsqrt"),
    *("sqrt", "square", "tanh"),
)
BINARY = ("add", "sub", "mul", "div", "div_unsigned", "max", "min", "powf")
_OTHERS = (
    *("generic", "fill", "copy", "map", "reduce", "transpose", "broadcast", "contract"),
    *("select", "elementwise", "elemwise_unary", "elemwise_binary"),
)
STRUCTURED = tuple(f"linalg.{name}" for name in (*LAYOUTS, *UNARY, *BINARY, *_OTHERS))
