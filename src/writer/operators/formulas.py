# What each of PyTorch's operators computes. The writer reads this file and never runs it: see docs/development.md.
#
# A function stands for the function, the tensor method and the layer of its name, and has PyTorch's parameters. A layer
# fills those that its call leaves out from its attributes. `tl` and `libdevice` are Triton's, and names that start with
# an underscore are in primitives.cpp. A local variable's name goes into the kernel. An `if` or an `assert` is decided
# by the values that were traced, and the launcher checks that the decision still holds.

# Operators that return their operand


def identity(input):
    return _inactive(input)


def dropout(input, p=0.5, training=True, inplace=False):
    return _inactive(input, training, p)


def contiguous(input):
    return _inactive(input)


def float(input):
    return _cast(input)


def to(input, dtype):
    return _cast(input)


dropout1d = dropout2d = dropout3d = alpha_dropout = dropout
detach = contiguous
type_as = type = to

# Arithmetic


def add(input, other, alpha=1):
    return input + alpha * other


def sub(input, other, alpha=1):
    return input - alpha * other


def mul(input, other):
    return input * other


def div(input, other, rounding_mode=None):
    assert rounding_mode is None
    return input / other


def neg(input):
    return -input


def pow(input, exponent):
    if _is_literal(exponent):
        if exponent == 2:
            return input * input
        if exponent == 3:
            return input * input * input
        if exponent == 0.5:
            return tl.sqrt(input)
        if exponent == -0.5:
            return tl.rsqrt(input)
    return libdevice.pow(_to_float(input), _to_float(exponent))


def square(input):
    return input * input


def reciprocal(input):
    return 1.0 / input


def addcmul(input, tensor1, tensor2, value=1):
    return input + value * tensor1 * tensor2


def addcdiv(input, tensor1, tensor2, value=1):
    return input + value * tensor1 / tensor2


def lerp(input, end, weight):
    return input + weight * (end - input)


def abs(input):
    return tl.abs(input)


def sign(input):
    return tl.where(input > 0, 1.0, tl.where(input < 0, -1.0, 0.0))


def floor(input):
    return tl.floor(input)


def ceil(input):
    return tl.ceil(input)


def round(input):
    return libdevice.rint(input)


def trunc(input):
    return libdevice.trunc(input)


def sqrt(input):
    return tl.sqrt(input)


def rsqrt(input):
    return tl.rsqrt(input)


def exp(input):
    return tl.exp(input)


def exp2(input):
    return tl.exp2(input)


def expm1(input):
    return libdevice.expm1(input)


def log(input):
    return tl.log(input)


def log2(input):
    return tl.log2(input)


def log10(input):
    return libdevice.log10(input)


def log1p(input):
    return libdevice.log1p(input)


def logaddexp(input, other):
    return tl.maximum(input, other) + libdevice.log1p(tl.exp(-tl.abs(input - other)))


def sin(input):
    return tl.sin(input)


def cos(input):
    return tl.cos(input)


def tan(input):
    return libdevice.tan(input)


def asin(input):
    return libdevice.asin(input)


def acos(input):
    return libdevice.acos(input)


def atan(input):
    return libdevice.atan(input)


def atan2(input, other):
    return libdevice.atan2(input, other)


def sinh(input):
    return libdevice.sinh(input)


def cosh(input):
    return libdevice.cosh(input)


def asinh(input):
    return libdevice.asinh(input)


def erf(input):
    return tl.erf(input)


def hypot(input, other):
    return libdevice.hypot(input, other)


subtract = sub
multiply = mul
divide = true_divide = div
negative = neg
absolute = abs
arcsin = asin
arccos = acos
arctan = atan

# Comparisons and choices


def eq(input, other):
    return input == other


def ne(input, other):
    return input != other


def lt(input, other):
    return input < other


def le(input, other):
    return input <= other


def gt(input, other):
    return input > other


def ge(input, other):
    return input >= other


def bitwise_and(input, other):
    return input & other


def bitwise_or(input, other):
    return input | other


def bitwise_not(input):
    return ~input


def bitwise_right_shift(input, other):
    return input >> other


def bitwise_left_shift(input, other):
    return input << other


def logical_and(input, other):
    return (input != 0) & (other != 0)


def logical_or(input, other):
    return (input != 0) | (other != 0)


def logical_not(input):
    return input == 0


def isnan(input):
    return input != input


def isinf(input):
    return tl.abs(input) == inf


def isfinite(input):
    return tl.abs(input) < inf


def where(condition, input, other):
    return tl.where(condition, input, other)


def tensor_where(input, condition, other):
    return tl.where(condition, input, other)


def masked_fill(input, mask, value):
    return tl.where(mask, value, input)


def maximum(input, other):
    return tl.maximum(input, other)


def minimum(input, other):
    return tl.minimum(input, other)


def clamp_min(input, min):
    return tl.maximum(input, min)


def clamp_max(input, max):
    return tl.minimum(input, max)


def clamp(input, min=None, max=None):
    if min is not None:
        input = clamp_min(input, min)
    if max is not None:
        input = clamp_max(input, max)
    return input


def tril(input, diagonal=0):
    return tl.where(_position(input, -1) <= _position(input, -2) + diagonal, input, 0)


def triu(input, diagonal=0):
    return tl.where(_position(input, -1) >= _position(input, -2) + diagonal, input, 0)


clip = clamp

# Activations


def relu(input, inplace=False):
    return tl.maximum(input, 0.0)


def relu6(input, inplace=False):
    return tl.clamp(_to_float(input), 0.0, 6.0)


def leaky_relu(input, negative_slope=0.01, inplace=False):
    return tl.where(input > 0, input, negative_slope * input)


def prelu(input, weight):
    return tl.where(input > 0, input, _along(weight, 1, input) * input)


def elu(input, alpha=1, inplace=False):
    return tl.where(input > 0, input, alpha * libdevice.expm1(input))


def celu(input, alpha=1.0, inplace=False):
    return tl.where(input > 0, input, alpha * libdevice.expm1(input / alpha))


def selu(input, inplace=False):
    return 1.0507009873554805 * elu(input, 1.6732632423543772)


def gelu(input, approximate="none"):
    if approximate == "tanh":
        return input * tl.sigmoid(1.5957691216057308 * (input + 0.044715 * input * input * input))
    return 0.5 * input * (1.0 + tl.erf(input * 0.7071067811865476))


def sigmoid(input):
    return tl.sigmoid(input)


def tanh(input):
    return libdevice.tanh(input)


def silu(input, inplace=False):
    return input * tl.sigmoid(input)


def softplus(input, beta=1, threshold=20.0):
    return tl.where(beta * input > threshold, input, libdevice.log1p(tl.exp(beta * input)) / beta)


def mish(input, inplace=False):
    rising = tl.exp(tl.minimum(input, 20.0))
    gap = rising * (rising + 2.0)
    return input * (gap / (gap + 2.0))


def softsign(input):
    return input / (1.0 + tl.abs(input))


def hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False):
    return tl.minimum(tl.maximum(input, min_val), max_val)


def hardsigmoid(input, inplace=False):
    return relu6(input + 3.0) / 6.0


def hardswish(input, inplace=False):
    return input * hardsigmoid(input)


def log_sigmoid(input):
    return tl.minimum(input, 0.0) - libdevice.log1p(tl.exp(-tl.abs(input)))


def tanhshrink(input):
    return input - libdevice.tanh(input)


def softshrink(input, lambd=0.5):
    return input - tl.minimum(tl.maximum(input, -lambd), lambd)


def hardshrink(input, lambd=0.5):
    return tl.where(tl.abs(input) > lambd, input, 0.0)


def threshold(input, threshold, value, inplace=False):
    return tl.where(input > threshold, input, value)


# Reductions


def sum(input, dim=None, keepdim=False):
    return _squeeze(_reduce("sum", input, dim), keepdim)


def mean(input, dim=None, keepdim=False):
    return _squeeze(_reduce("mean", input, dim), keepdim)


def prod(input, dim=None, keepdim=False):
    return _squeeze(_reduce("prod", input, dim), keepdim)


def amax(input, dim=None, keepdim=False):
    return _squeeze(_reduce("max", input, dim), keepdim)


def amin(input, dim=None, keepdim=False):
    return _squeeze(_reduce("min", input, dim), keepdim)


def any(input, dim=None, keepdim=False):
    return amax(tl.where(input != 0, 1.0, 0.0), dim, keepdim) > 0


def all(input, dim=None, keepdim=False):
    return amin(tl.where(input != 0, 1.0, 0.0), dim, keepdim) > 0


def max(input, other=None):
    if other is None:
        return amax(input)
    return tl.maximum(input, other)


def min(input, other=None):
    if other is None:
        return amin(input)
    return tl.minimum(input, other)


def first_largest(input, dim):
    return _reduce("max", input, dim)


def first_smallest(input, dim):
    return _reduce("min", input, dim)


def max_values(input, dim, keepdim=False):
    return _squeeze(first_largest(input, dim), keepdim)


def min_values(input, dim, keepdim=False):
    return _squeeze(first_smallest(input, dim), keepdim)


def argmax(input, dim, keepdim=False):
    return _squeeze(_reduce("argmax", input, dim), keepdim)


def argmin(input, dim, keepdim=False):
    return _squeeze(_reduce("argmin", input, dim), keepdim)


def var(input, dim=None, unbiased=True, keepdim=False, correction=1):
    variance = _reduce("variance", input, dim)
    if unbiased and correction != 0:
        variance = variance * _size(input, dim) / (_size(input, dim) - correction)
    return _squeeze(variance, keepdim)


def root_of_variance(input):
    return tl.sqrt(input)


def std(input, dim=None, unbiased=True, keepdim=False, correction=1):
    return root_of_variance(var(input, dim, unbiased, keepdim, correction))


def log_of_exponentials(input, dim):
    return _reduce("max", input, dim) + tl.log(_reduce("sum_exp", input, dim))


def logsumexp(input, dim, keepdim=False):
    return _squeeze(log_of_exponentials(input, dim), keepdim)


def two_norm(input, dim):
    return tl.sqrt(_reduce("sum", input * input, dim))


def norm(input, p=2, dim=None, keepdim=False):
    if p == 2 or p == "fro":
        norm = two_norm(input, dim)
    elif p == 1:
        norm = _reduce("sum", tl.abs(input), dim)
    elif p == inf:
        norm = _reduce("max", tl.abs(input), dim)
    else:
        assert p > 0
        norm = pow(_reduce("sum", pow(tl.abs(input), p), dim), 1.0 / p)
    return _squeeze(norm, keepdim)


def vector_norm(input, ord=2, dim=None, keepdim=False):
    return norm(input, ord, dim, keepdim)


def cosine_similarity(x1, x2, dim=1, eps=1e-8):
    lengths = tl.maximum(norm(x1, 2, dim, True), eps) * tl.maximum(norm(x2, 2, dim, True), eps)
    return _squeeze(_reduce("sum", x1 * x2, dim) / lengths, False)


def median_values(input, dim=-1, keepdim=False):
    middle = (_size(input, dim) - 1) // 2
    return sum(tl.where(_position(input, dim) == middle, sort_values(input, dim), 0.0), dim, keepdim)


max_indices = argmax
min_indices = argmin
linalg_vector_norm = vector_norm

# Scans


def cumsum(input, dim):
    return _scan("sum", input, dim)


def cumprod(input, dim):
    return _scan("prod", input, dim)


def cummax_values(input, dim):
    return _scan("max", input, dim)


def logcumsumexp(input, dim):
    return _scan("logsumexp", input, dim)


def sort_values(input, dim=-1, descending=False):
    if descending:
        return -_scan("sort", -input, dim)
    return _scan("sort", input, dim)


# Normalisation


def given_axis(input, dim):
    if dim is not None:
        return dim
    if _rank(input) == 1 or _rank(input) == 3:
        return 0
    return 1


def softmax(input, dim=None, dtype=None):
    dim = given_axis(input, dim)
    weights = tl.exp(input - _reduce("max", input, dim))
    return _softmax(weights / _reduce("sum_exp", input, dim), input, dim)


def log_softmax(input, dim=None, dtype=None):
    dim = given_axis(input, dim)
    return input - _reduce("max", input, dim) - tl.log(_reduce("sum_exp", input, dim))


def softmin(input, dim=None):
    return softmax(-input, dim)


def normalize(input, p=2, dim=1, eps=1e-12):
    length = tl.maximum(norm(input, p, dim, True), eps)
    return input / length


def standardised(input, dim, eps, groups=None):
    centred = input - _reduce("mean", input, dim, groups)
    rstd = tl.rsqrt(_reduce("variance", input, dim, groups) + eps)
    normed = centred * rstd
    return normed


def channel_affine(input, weight, bias):
    if weight is not None:
        input = input * _along(weight, 1, input)
    if bias is not None:
        input = input + _along(bias, 1, input)
    return input


def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    if weight is None:
        input = standardised(input, _last_axes(normalized_shape), eps)
    else:
        input = standardised(input, _last_axes(weight), eps) * weight
    if bias is not None:
        input = input + bias
    return input


def rms_norm(input, normalized_shape, weight=None, eps=None):
    if eps is None:
        eps = 1.1920928955078125e-07
    if weight is None:
        mean_square = _reduce("mean", input * input, _last_axes(normalized_shape))
        return input * tl.rsqrt(mean_square + eps)
    mean_square = _reduce("mean", input * input, _last_axes(weight))
    return input * tl.rsqrt(mean_square + eps) * weight


def group_norm(input, num_groups, weight=None, bias=None, eps=1e-5):
    return channel_affine(standardised(input, _axes_from(1, input), eps, num_groups), weight, bias)


def batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5):
    if running_mean is None:
        return channel_affine(standardised(input, _axes_but_channels(input), eps), weight, bias)
    assert not training
    normed = (input - _along(running_mean, 1, input)) * tl.rsqrt(_along(running_var, 1, input) + eps)
    return channel_affine(normed, weight, bias)


def instance_norm(
    input,
    running_mean=None,
    running_var=None,
    weight=None,
    bias=None,
    use_input_stats=True,
    momentum=0.1,
    eps=1e-5,
    training=True,
):
    if running_mean is not None:
        return batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
    return channel_affine(standardised(input, _axes_from(2, input), eps), weight, bias)


batch_norm1d = batch_norm2d = batch_norm3d = batch_norm
instance_norm1d = instance_norm2d = instance_norm3d = instance_norm

# Losses


def reduced(loss, reduction):
    if reduction == "none":
        return loss
    if reduction == "sum":
        return sum(loss)
    assert reduction == "mean"
    return mean(loss)


def mse_loss(input, target, reduction="mean"):
    error = input - target
    return reduced(error * error, reduction)


def l1_loss(input, target, reduction="mean"):
    return reduced(tl.abs(input - target), reduction)


def huber_loss(input, target, reduction="mean", delta=1.0):
    error = tl.abs(input - target)
    return reduced(tl.where(error < delta, 0.5 * error * error, delta * (error - 0.5 * delta)), reduction)


def smooth_l1_loss(input, target, reduction="mean", beta=1.0):
    error = tl.abs(input - target)
    return reduced(tl.where(error < beta, 0.5 * error * error / beta, error - 0.5 * beta), reduction)


def binary_cross_entropy_with_logits(input, target, weight=None, reduction="mean", pos_weight=None):
    assert weight is None and pos_weight is None
    return reduced((1.0 - target) * input - log_sigmoid(input), reduction)


def binary_cross_entropy(input, target, weight=None, reduction="mean"):
    assert weight is None
    log_yes = tl.maximum(tl.log(input), -100.0)
    log_no = tl.maximum(libdevice.log1p(-input), -100.0)
    return reduced((target - 1.0) * log_no - target * log_yes, reduction)


def kl_div(input, target, reduction="mean", log_target=False):
    assert not log_target
    divergence = tl.where(target == 0, 0.0, target * (tl.log(target) - input))
    if reduction == "batchmean":
        return _squeeze(_reduce("sum", divergence, None) / _size(divergence, 0), False)
    return reduced(divergence, reduction)


def cross_entropy(input, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0):
    assert weight is None and reduction == "none" and label_smoothing == 0 and _rank(input) == 2 and _rank(target) == 1
    label = _along(target, 0, input)
    is_ignored = label == ignore_index
    column = tl.where(is_ignored, 0, label)
    chosen = _gather(input, column, 1)
    log_total = log_of_exponentials(input, 1)
    return _squeeze(tl.where(is_ignored, 0.0, log_total - chosen), False)


bce_loss = binary_cross_entropy
bce_with_logits_loss = binary_cross_entropy_with_logits
cross_entropy_loss = cross_entropy
kl_div_loss = kl_div

# Products


def linear(input, weight, bias=None):
    if bias is None:
        return _contract("...k,nk->...n", input, weight)
    return _contract("...k,nk->...n", input, weight) + bias


def matmul(input, other):
    return _matmul(input, other)


def addmm(input, mat1, mat2, beta=1, alpha=1):
    return alpha * _matmul(mat1, mat2) + beta * input


def einsum(equation, first, second):
    return _contract(equation, first, second)


def einops_einsum(first, second, pattern):
    return _contract_words(pattern, first, second)


def scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None):
    assert dropout_p == 0
    scores = _matmul(query, _transposed(key))
    if scale is None:
        scores = scores * _summed_size(scores) ** -0.5
    else:
        scores = scores * scale
    if is_causal:
        scores = _causal(tl.where(_position(scores, -1) <= _position(scores, -2), scores, -inf))
    if attn_mask is not None:
        if _is_float(attn_mask):
            scores = _may_be_empty(scores + attn_mask)
        else:
            scores = _may_be_empty(tl.where(attn_mask, scores, -inf))
    return _matmul(softmax(scores, -1), value)


mm = bmm = mv = dot = matmul
baddbmm = addmm

# Convolutions and windows


def conv(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, padding_mode="zeros"):
    assert padding_mode == "zeros"
    out = _convolve(input, weight, groups, stride=stride, padding=padding, dilation=dilation)
    return channel_affine(out, None, bias)


def conv_transpose(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    assert _all_ones(dilation) or _all_ones(stride)
    out = _convolve(
        input, weight, groups, stride=stride, padding=padding, output_padding=output_padding, dilation=dilation
    )
    return channel_affine(out, None, bias)


def max_pool(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
    assert not return_indices
    if stride is None:
        stride = kernel_size
    kind = "max"
    if ceil_mode:
        kind = "overhanging_max"
    return _window(
        kind, input, _axes_from(2, input), size=kernel_size, stride=stride, padding=padding, dilation=dilation
    )


def avg_pool(
    input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None
):
    assert not ceil_mode and divisor_override is None
    if stride is None:
        stride = kernel_size
    if count_include_pad:
        return _window("mean", input, _axes_from(2, input), size=kernel_size, stride=stride, padding=padding)
    return _window("mean_inside", input, _axes_from(2, input), size=kernel_size, stride=stride, padding=padding)


def adaptive_avg_pool(input, output_size):
    if _all_ones(output_size):
        return _reduce("mean", input, _axes_from(2, input))
    return _window("adaptive_mean", input, _axes_from(2, input), output_size=output_size)


def adaptive_max_pool(input, output_size, return_indices=False):
    assert not return_indices
    if _all_ones(output_size):
        return _reduce("max", input, _axes_from(2, input))
    return _window("adaptive_max", input, _axes_from(2, input), output_size=output_size)


def resized(kind, input, size, scale_factor):
    if size is None:
        return _window(kind, input, _axes_from(2, input), scale_factor=scale_factor)
    return _window(kind, input, _axes_from(2, input), output_size=size)


def interpolate(input, size=None, scale_factor=None, mode="nearest", align_corners=None, recompute_scale_factor=None):
    assert not recompute_scale_factor
    if mode == "nearest":
        return resized("nearest", input, size, scale_factor)
    assert mode == "bilinear" or mode == "linear" or mode == "trilinear"
    if align_corners:
        return resized("linear_corners", input, size, scale_factor)
    return resized("linear", input, size, scale_factor)


def flip(input, dims):
    return _window("flip", input, dims)


def roll(input, shifts, dims):
    return _window("roll", input, dims, shift=shifts)


conv1d = conv2d = conv3d = conv
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose
max_pool1d = max_pool2d = max_pool3d = max_pool
avg_pool1d = avg_pool2d = avg_pool3d = avg_pool
adaptive_avg_pool1d = adaptive_avg_pool2d = adaptive_avg_pool3d = adaptive_avg_pool
adaptive_max_pool1d = adaptive_max_pool2d = adaptive_max_pool3d = adaptive_max_pool
upsample = upsampling_nearest2d = upsampling_bilinear2d = interpolate

# Gathers


def cat(first, second, dim=0):
    return _concatenate(first, second, dim)


concat = concatenate = cat


def repeat_interleave(input, repeats, dim):
    return _repeat(input, repeats, dim)


def embedding(input, weight, padding_idx=None, max_norm=None, scale_grad_by_freq=False):
    assert max_norm is None and not scale_grad_by_freq
    return _lookup(weight, input, padding_idx)


def gather(input, dim, index):
    return _gather(input, index, dim)


def index_select(input, dim, index):
    return _gather(input, _along(index, dim, input), dim)


# Scatters


def index_add(input, dim, index, source, alpha=1):
    return _scatter(alpha * source, _along(index, dim, input), input, dim)


def scatter_add(input, dim, index, src):
    return _scatter(src, index, input, dim)
