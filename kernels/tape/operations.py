"""The operations of a tape. Each takes two arguments, a and b; those named after a function ignore b."""

import numpy as np

MULTIPLY = 0
SQUARE = 1
DIVIDE = 2
POWER = 3  # a^b for a constant b
GENERAL_POWER = 4  # a^b for a > 0
ATAN2 = 5
SQRT = 6
EXP = 7
LOG = 8
SIN = 9
COS = 10
TAN = 11
ASIN = 12
ACOS = 13
ATAN = 14
SINH = 15
COSH = 16
TANH = 17
ASINH = 18
ACOSH = 19
ATANH = 20
# The rest are linear in pieces.
ABS = 21
MAX = 22  # min(a, b) is -max(-a, -b)
GATE = 23  # a if b is 1; and 0 if b is 0, even where a is undefined
POSITIVE = 24  # 1 if a > 0, else 0
NONZERO = 25  # 1 if a is not 0, else 0
FLOOR = 26

NAMES = (
    *("product", "square", "quotient", "power", "power", "atan2", "sqrt", "exp", "log", "sin", "cos", "tan"),
    *("asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "abs", "max", "if"),
    *("comparison", "comparison", "floor"),
)

# Which derivatives of each operation can be nonzero, as bits.
D_A, D_B, D_AA, D_BB, D_AB = 1, 2, 4, 8, 16
DERIVATIVES = np.full(len(NAMES), D_A | D_AA, np.int64)
DERIVATIVES[MULTIPLY] = D_A | D_B | D_AB
DERIVATIVES[DIVIDE] = D_A | D_B | D_BB | D_AB
DERIVATIVES[[GENERAL_POWER, ATAN2]] = D_A | D_B | D_AA | D_BB | D_AB
DERIVATIVES[[ABS, GATE]] = D_A
DERIVATIVES[MAX] = D_A | D_B
DERIVATIVES[[POSITIVE, NONZERO, FLOOR]] = 0
