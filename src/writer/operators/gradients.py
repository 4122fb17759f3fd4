# Gradients, in the form of formulas.py. The writer differentiates a formula step by step, so only Triton's own operators
# need one here, and formulas that have a shorter or safer one.
#
# A function returns the gradient of each parameter in turn. `grad` is that of the result, and `out` the result. It may
# also name any parameter or variable of its formula. What was broadcast is summed afterwards.


# Triton's operators, of `x`, `y` and `z`


def plus(grad):
    return grad, grad


def minus(grad):
    return grad, -grad


def times(grad, x, y):
    return grad * y, grad * x


def squared(grad, x):
    return 2.0 * grad * x


def over(grad, x, y):
    return grad / y, -grad * (x / y) / y


def negated(grad):
    return -grad


def tl_where(grad, x):
    return None, tl.where(x, grad, 0.0), tl.where(x, 0.0, grad)


# As in PyTorch, a bound passes the gradient at a tie, and two tensors share it.
def tl_maximum(grad, x, y):
    if _is_number(y):
        return tl.where(x >= y, grad, 0.0), None
    share = tl.where(x == y, 0.5 * grad, grad)
    return tl.where(x < y, 0.0, share), tl.where(x > y, 0.0, share)


def tl_minimum(grad, x, y):
    if _is_number(y):
        return tl.where(x <= y, grad, 0.0), None
    share = tl.where(x == y, 0.5 * grad, grad)
    return tl.where(x > y, 0.0, share), tl.where(x < y, 0.0, share)


def tl_clamp(grad, out, y, z):
    return tl.where((out > y) & (out < z), grad, 0.0)


def tl_abs(grad, x):
    return tl.where(x > 0, grad, tl.where(x < 0, -grad, 0.0))


def tl_floor():
    return None


def tl_sqrt(grad, out):
    return 0.5 * grad / out


def tl_rsqrt(grad, out):
    return -0.5 * grad * out * out * out


def tl_exp(grad, out):
    return grad * out


def tl_exp2(grad, out):
    return grad * out * 0.6931471805599453


def libdevice_expm1(grad, out):
    return grad * (out + 1.0)


def tl_log(grad, x):
    return grad / x


def tl_log2(grad, x):
    return grad / (x * 0.6931471805599453)


def libdevice_log10(grad, x):
    return grad / (x * 2.302585092994046)


def libdevice_log1p(grad, x):
    return grad / (1.0 + x)


def libdevice_pow(grad, out, x, y):
    return grad * y * libdevice.pow(x, y - 1.0), tl.where(x == 0, 0.0, grad * out * tl.log(x))


def tl_sin(grad, x):
    return grad * tl.cos(x)


def tl_cos(grad, x):
    return -grad * tl.sin(x)


def libdevice_tan(grad, out):
    return grad * (1.0 + out * out)


def libdevice_asin(grad, x):
    return grad * tl.rsqrt(1.0 - x * x)


def libdevice_acos(grad, x):
    return -grad * tl.rsqrt(1.0 - x * x)


def libdevice_atan(grad, x):
    return grad / (1.0 + x * x)


def libdevice_atan2(grad, x, y):
    length_squared = x * x + y * y
    scaled = tl.where(length_squared == 0, 0.0, grad / length_squared)
    return scaled * y, -scaled * x


def libdevice_sinh(grad, x):
    return grad * libdevice.cosh(x)


def libdevice_cosh(grad, x):
    return grad * libdevice.sinh(x)


def libdevice_asinh(grad, x):
    return grad * tl.rsqrt(1.0 + x * x)


def libdevice_tanh(grad, out):
    return grad * (1.0 - out * out)


def libdevice_hypot(grad, out, x, y):
    return grad * x / out, grad * y / out


def tl_erf(grad, x):
    return grad * 1.1283791670955126 * tl.exp(-x * x)


def tl_sigmoid(grad, out):
    return grad * out * (1.0 - out)


tl_ceil = libdevice_rint = libdevice_trunc = tl_floor


# Reductions and scans of `x` along `dim`


def reduce_sum(grad, x):
    return _spread(grad, x)


def reduce_mean(grad, x, dim):
    return _spread(grad, x) / _size(x, dim)


def reduce_variance(grad, x, dim):
    return 2.0 * grad / _size(x, dim) * (x - _reduce("mean", x, dim))


# The extreme is found again in the same kernel, since another might round `x` otherwise.
def reduce_max(grad, x, dim):
    is_peak = tl.where(x == _reduce("max", x, dim), 1.0, 0.0)
    return _together(is_peak * (grad / _reduce("sum", is_peak, dim)))


def reduce_min(grad, x, dim):
    is_lowest = tl.where(x == _reduce("min", x, dim), 1.0, 0.0)
    return _together(is_lowest * (grad / _reduce("sum", is_lowest, dim)))


def scan_sum(grad, dim):
    return _scan("reverse_sum", grad, dim)


# A zero cannot be divided out, so the product is taken without it.
def reduce_prod(grad, x, dim):
    zeros = _reduce("sum", tl.where(x == 0, 1.0, 0.0), dim)
    factor = tl.where(x == 0, 1.0, x)
    others = _reduce("prod", factor, dim) / factor
    return tl.where(zeros == tl.where(x == 0, 1.0, 0.0), grad * others, 0.0)


def scan_prod(grad, x, dim):
    is_zero = tl.where(x == 0, 1.0, 0.0)
    zeros = _scan("sum", is_zero, dim)
    factor = tl.where(x == 0, 1.0, x)
    weighted = grad * _scan("prod", factor, dim)
    before_zero = _scan("reverse_sum", tl.where(zeros == 0, weighted, 0.0), dim) / factor
    at_zero = _scan("reverse_sum", tl.where(zeros == 1, weighted, 0.0), dim)
    return tl.where(zeros == 0, before_zero, tl.where(zeros == 1, is_zero * at_zero, 0.0))


# What is added to a table's rows.
def lookup(grad, ids, padding_idx):
    if padding_idx is None:
        return grad
    assert padding_idx > -1
    return tl.where(ids == padding_idx, 0.0, grad)


# Formulas


def relu(grad, out):
    return tl.where(out > 0, grad, 0.0)


def leaky_relu(grad, input, negative_slope):
    return tl.where(input > 0, grad, grad * negative_slope)


def clamp_min(grad, input, min):
    return tl.where(input >= min, grad, 0.0), tl.where(input < min, grad, 0.0)


def clamp_max(grad, input, max):
    return tl.where(input <= max, grad, 0.0), tl.where(input > max, grad, 0.0)


def elu(grad, input, alpha):
    return tl.where(input > 0, grad, grad * alpha * tl.exp(input))


def celu(grad, input, alpha):
    return tl.where(input > 0, grad, grad * tl.exp(input / alpha))


def gelu(grad, input, approximate):
    if approximate == "tanh":
        gate = tl.sigmoid(1.5957691216057308 * (input + 0.044715 * input * input * input))
        slope = 1.5957691216057308 * (1.0 + 0.134145 * input * input)
        return grad * gate * (1.0 + input * (1.0 - gate) * slope)
    cdf = 0.5 * (1.0 + tl.erf(input * 0.7071067811865476))
    pdf = 0.3989422804014327 * tl.exp(-0.5 * input * input)
    return grad * (cdf + input * pdf)


def silu(grad, input):
    sigmoid = tl.sigmoid(input)
    return grad * sigmoid * (1.0 + input * (1.0 - sigmoid))


def softplus(grad, input, beta, threshold):
    return tl.where(beta * input > threshold, grad, grad * tl.sigmoid(beta * input))


def mish(grad, input, gap):
    squashed = gap / (gap + 2.0)
    return grad * (squashed + input * (1.0 - squashed * squashed) * tl.sigmoid(input))


def hardtanh(grad, input, min_val, max_val):
    return tl.where((input > min_val) & (input < max_val), grad, 0.0)


def softshrink(grad, input, lambd):
    return tl.where(tl.abs(input) > lambd, grad, 0.0)


def log_sigmoid(grad, input):
    return grad * tl.sigmoid(-input)


def logaddexp(grad, input, other):
    return grad * tl.sigmoid(input - other), grad * tl.sigmoid(other - input)


def first_largest(grad, input, dim):
    return _together(tl.where(_position(input, dim) == _reduce("argmax", input, dim), grad, 0.0))


def first_smallest(grad, input, dim):
    return _together(tl.where(_position(input, dim) == _reduce("argmin", input, dim), grad, 0.0))


def root_of_variance(grad, out):
    return tl.where(out == 0, 0.0, 0.5 * grad / out)


def two_norm(grad, out, input):
    return input * tl.where(out == 0, 0.0, grad / out)


def log_of_exponentials(grad, out, input):
    return grad * tl.exp(input - out)


def softmax(grad, out, dim):
    return out * (grad - _reduce("sum", grad * out, dim))


def log_softmax(grad, out, dim):
    return grad - tl.exp(out) * _reduce("sum", grad, dim)


def standardised(grad, out, dim, groups, rstd):
    mean_grad = _reduce("mean", grad, dim, groups)
    mean_along = _reduce("mean", grad * out, dim, groups)
    return _together((grad - mean_grad - out * mean_along) * rstd)


def cross_entropy(grad, input, is_ignored, column, log_total):
    probs = tl.exp(input - log_total)
    return tl.where(is_ignored, 0.0, _along(grad, 0, input)) * tl.where(
        _position(input, 1) == column, probs - 1.0, probs
    )
