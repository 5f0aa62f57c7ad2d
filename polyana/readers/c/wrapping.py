def range_checks(loop, dtype, unwrapped):
    return (), loop


def settle_wraps(program, parameters, unit):
    return program
