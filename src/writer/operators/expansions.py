# Operators that take several kernels, or only views, as plain PyTorch. The writer copies a function into the task, and
# then treats it as the task's own: so branches that the task does not take become assertions. A function whose first
# parameter is `layer` stands for the layer of its name, less any "_layer". One whose name ends in "_in_general"
# serves the calls for which the shorter one has no parameters.


def glu(x, dim=-1):
    value, gate = x.chunk(2, dim)
    return value * torch.sigmoid(gate)


def glu_layer(layer, x):
    value, gate = x.chunk(2, layer.dim)
    return value * torch.sigmoid(gate)


def pixel_shuffle(x, factor):
    batch, _, height, width = x.shape
    x = x.reshape(batch, -1, factor, factor, height, width).permute(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, -1, height * factor, width * factor)


def pixel_shuffle_layer(layer, x):
    batch, _, height, width = x.shape
    factor = layer.upscale_factor
    x = x.reshape(batch, -1, factor, factor, height, width).permute(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, -1, height * factor, width * factor)


def unfold_layer(layer, x):
    size, stride, padding = layer.kernel_size, layer.stride, layer.padding
    assert layer.dilation == 1
    patches = F.pad(x, (padding,) * 4).unfold(2, size, stride).unfold(3, size, stride)
    return patches.permute(0, 1, 4, 5, 2, 3).flatten(4).flatten(1, 3)


def repeat_interleave(x, repeats, dim):
    dim %= x.ndim
    return x.unsqueeze(dim + 1).expand(*x.shape[: dim + 1], repeats, *x.shape[dim + 1 :]).flatten(dim, dim + 1)


def local_response_norm(x, size, alpha=1e-4, beta=0.75, k=1.0):
    padded = F.pad(x.flatten(2), (0, 0, size // 2, (size - 1) // 2))
    neighbours = padded.unfold(1, size, 1).movedim(-1, 2)
    return (x.flatten(2) * (k + alpha * neighbours.square().mean(2)) ** -beta).reshape(x.shape)


def batch_norm_in_training(layer, x):
    assert layer.training and layer.momentum is not None and x.numel() > x.shape[1]
    axes = (0, *range(2, x.ndim))
    with torch.no_grad():
        layer.running_mean.copy_(torch.lerp(layer.running_mean, x.mean(axes), layer.momentum))
        layer.running_var.copy_(torch.lerp(layer.running_var, x.var(axes), layer.momentum))
        layer.num_batches_tracked += 1
    return F.batch_norm(x, None, None, layer.weight, layer.bias, True, eps=layer.eps)


batch_norm1d = batch_norm2d = batch_norm3d = batch_norm_in_training


def total_of(terms):
    total, *rest = terms
    for term in rest:
        total = total + term
    return total


def topk_values(x, k, dim=-1):
    return x.sort(dim, descending=True).values.narrow(dim, 0, k)


def lp_pool1d(x, power, kernel_size, stride=None):
    return (F.avg_pool1d(x**power, kernel_size, stride) * kernel_size) ** (1 / power)


def lp_pool2d(x, power, kernel_size, stride=None):
    return (F.avg_pool2d(x**power, kernel_size, stride) * kernel_size**2) ** (1 / power)


def lp_pool3d(x, power, kernel_size, stride=None):
    return (F.avg_pool3d(x**power, kernel_size, stride) * kernel_size**3) ** (1 / power)


def cross_entropy(logits, target):
    return F.cross_entropy(logits, target, reduction="none").sum() / (target != -100).sum()


def nll_loss(log_probs, target):
    is_counted = target != -100
    chosen = log_probs.gather(1, torch.where(is_counted, target, 0).unsqueeze(1)).squeeze(1)
    return (-torch.where(is_counted, chosen, 0.0).sum() / is_counted.float().sum()).to(log_probs.dtype)


def nll_loss_in_general(log_probs, target, weight=None, *, ignore_index=-100, reduction="mean"):
    is_counted = target != ignore_index
    labels = torch.where(is_counted, target, 0)
    shares = is_counted.to(log_probs.dtype)
    if weight is not None:
        shares = shares * F.embedding(labels, weight.unsqueeze(1)).squeeze(-1)
    losses = torch.where(is_counted, -shares * log_probs.gather(1, labels.unsqueeze(1)).squeeze(1), 0.0)
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    return losses.sum() / shares.sum()


def cross_entropy_in_general(logits, target, weight=None, *, ignore_index=-100, reduction="mean"):
    return F.nll_loss(logits.log_softmax(1), target, weight, ignore_index=ignore_index, reduction=reduction)


def cross_entropy_loss(layer, logits, target):
    assert not layer.label_smoothing
    return F.cross_entropy(logits, target, layer.weight, ignore_index=layer.ignore_index, reduction=layer.reduction)


def nll_loss_layer(layer, log_probs, target):
    return F.nll_loss(log_probs, target, layer.weight, ignore_index=layer.ignore_index, reduction=layer.reduction)


def one_hot(labels, num_classes=-1):
    count = int(labels.float().max()) + 1 if num_classes == -1 else num_classes
    return (labels.unsqueeze(-1) == torch.arange(count, device=labels.device)).long()


def sum_where(mask, x):
    return torch.where(mask, x, 0.0).sum()


def mean_where(mask, x):
    return torch.where(mask, x, 0.0).sum() / mask.sum()


def masked_dropout(x, p=0.5, training=True):
    # PyTorch draws the mask, so that a seed gives the same one. A GPU draws in the order of memory.
    assert x.is_contiguous()
    return x * F.dropout(x.new_ones(x.shape), p, training)


dropout = masked_dropout


def gumbel_softmax(logits, tau=1, hard=False, dim=-1):
    assert not hard
    noise = -logits.new_empty(logits.shape).exponential_().log()
    return ((logits + noise) / tau).softmax(dim)


class Gaussian:
    """Stands for `torch.distributions.Normal`, and makes the same draws."""

    def __init__(self, loc, scale):
        self.loc, self.scale = self.mean, self.stddev = torch.broadcast_tensors(loc, scale)

    def rsample(self):
        noise = torch.randn(self.loc.shape, dtype=self.loc.dtype, device=self.loc.device)
        return self.loc + noise * self.scale

    def sample(self):
        with torch.no_grad():
            return self.rsample()

    def log_prob(self, value):
        return -0.5 * ((value - self.loc) / self.scale) ** 2 - self.scale.log() - 0.9189385332046727

    def entropy(self):
        return 1.4189385332046727 + self.scale.log()


def normal_distribution(loc, scale):
    return Gaussian(loc, scale)


def rnn_cell(layer, x, state):
    assert layer.nonlinearity == "tanh"
    return torch.tanh(F.linear(x, layer.weight_ih, layer.bias_ih) + F.linear(state, layer.weight_hh, layer.bias_hh))


def gru_cell(layer, x, state):
    x_reset, x_update, x_new = F.linear(x, layer.weight_ih, layer.bias_ih).chunk(3, -1)
    state_reset, state_update, state_new = F.linear(state, layer.weight_hh, layer.bias_hh).chunk(3, -1)
    reset = torch.sigmoid(x_reset + state_reset)
    update = torch.sigmoid(x_update + state_update)
    new = torch.tanh(x_new + reset * state_new)
    return new + update * (state - new)


def lstm_cell(layer, x, state):
    hidden, cell = state
    gates = F.linear(x, layer.weight_ih, layer.bias_ih) + F.linear(hidden, layer.weight_hh, layer.bias_hh)
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)
    cell = torch.sigmoid(forget_gate) * cell + torch.sigmoid(input_gate) * torch.tanh(candidate)
    return torch.sigmoid(output_gate) * torch.tanh(cell), cell


# These two become launchers as a whole: see families/recurrence.cpp. One step shows a meta tensor's shapes, but
# not which tensors need gradients.


def lstm_steps(projected, hidden, cell, weight, bias):
    outputs = []
    for step in projected[:1] if projected.is_meta and not torch.is_grad_enabled() else projected:
        input_gate, forget_gate, candidate, output_gate = (F.linear(hidden, weight, bias) + step).chunk(4, -1)
        cell = torch.sigmoid(forget_gate) * cell + torch.sigmoid(input_gate) * torch.tanh(candidate)
        hidden = torch.sigmoid(output_gate) * torch.tanh(cell)
        outputs.append(hidden)
    return torch.stack(outputs).expand(len(projected), -1, -1).contiguous(), cell


def gru_steps(projected, hidden, weight, bias):
    outputs = []
    for step in projected[:1] if projected.is_meta and not torch.is_grad_enabled() else projected:
        x_reset, x_update, x_new = step.chunk(3, -1)
        state_reset, state_update, state_new = F.linear(hidden, weight, bias).chunk(3, -1)
        new = torch.tanh(x_new + torch.sigmoid(x_reset + state_reset) * state_new)
        hidden = new + torch.sigmoid(x_update + state_update) * (hidden - new)
        outputs.append(hidden)
    return torch.stack(outputs).expand(len(projected), -1, -1).contiguous()


def lstm(layer, x, state=None):
    assert not layer.proj_size and not (layer.training and layer.dropout)
    steps = x.transpose(0, 1) if layer.batch_first else x
    _, batch, _ = steps.shape
    state = state or (x.new_zeros(len(layer.all_weights), batch, layer.hidden_size),) * 2
    last = []
    passes = zip(layer.all_weights, *state)
    for (input_weight, state_weight, input_bias, state_bias), hidden, cell in passes:
        outputs, cell = lstm_steps(F.linear(steps, input_weight, input_bias), hidden, cell, state_weight, state_bias)
        last.append((outputs[-1], cell))
        if layer.bidirectional:
            (input_weight, state_weight, input_bias, state_bias), hidden, cell = next(passes)
            projected = F.linear(steps.flip(0), input_weight, input_bias)
            backward, cell = lstm_steps(projected, hidden, cell, state_weight, state_bias)
            last.append((backward[-1], cell))
            outputs = torch.cat((outputs, backward.flip(0)), -1)
        steps = outputs
    return steps.transpose(0, 1) if layer.batch_first else steps, tuple(torch.stack(part) for part in zip(*last))


def gru(layer, x, state=None):
    assert not (layer.training and layer.dropout)
    steps = x.transpose(0, 1) if layer.batch_first else x
    _, batch, _ = steps.shape
    state = x.new_zeros(len(layer.all_weights), batch, layer.hidden_size) if state is None else state
    last = []
    passes = zip(layer.all_weights, state)
    for (input_weight, state_weight, input_bias, state_bias), hidden in passes:
        outputs = gru_steps(F.linear(steps, input_weight, input_bias), hidden, state_weight, state_bias)
        last.append(outputs[-1])
        if layer.bidirectional:
            (input_weight, state_weight, input_bias, state_bias), hidden = next(passes)
            backward = gru_steps(F.linear(steps.flip(0), input_weight, input_bias), hidden, state_weight, state_bias)
            last.append(backward[-1])
            outputs = torch.cat((outputs, backward.flip(0)), -1)
        steps = outputs
    return steps.transpose(0, 1) if layer.batch_first else steps, torch.stack(last)


def pad_packed(sequence, batch_first=False, padding_value=0.0, total_length=None):
    data, sizes, _, inverse = sequence
    padded = data.new_full((total_length or len(sizes), sizes[0], *data.shape[1:]), padding_value)
    for time, step in enumerate(data.split(sizes.tolist())):
        padded[time, : len(step)] = step
    lengths = (sizes.unsqueeze(1) > torch.arange(sizes[0])).sum(0)
    if inverse is not None:
        padded, lengths = padded.index_select(1, inverse), lengths[inverse.cpu()]
    return padded.transpose(0, 1) if batch_first else padded, lengths


def packed_lstm(layer, x, state=None):
    assert not layer.proj_size and not (layer.training and layer.dropout)
    steps, sizes, order, inverse = x
    if state is None:
        state = (steps.new_zeros(len(layer.all_weights), sizes[0], layer.hidden_size),) * 2
    elif order is not None:
        state = [part.index_select(1, order) for part in state]
    last, directions = [], []
    for (input_weight, state_weight, input_bias, state_bias), hidden, cell in zip(layer.all_weights, *state):
        way = -1 if directions else 1
        outputs = []
        for step in F.linear(steps, input_weight, input_bias).split(sizes.tolist())[::way]:
            # The longest sequences come first, and those that have ended keep their state.
            live = len(step)
            gates = F.linear(hidden[:live], state_weight, state_bias) + step
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)
            new_cell = torch.sigmoid(forget_gate) * cell[:live] + torch.sigmoid(input_gate) * torch.tanh(candidate)
            new_hidden = torch.sigmoid(output_gate) * torch.tanh(new_cell)
            hidden, cell = torch.cat((new_hidden, hidden[live:])), torch.cat((new_cell, cell[live:]))
            outputs.append(new_hidden)
        last.append((hidden, cell))
        directions.append(torch.cat(outputs[::way]))
        if len(directions) > layer.bidirectional:
            steps, directions = torch.cat(directions, -1), []
    state = tuple(torch.stack(part) for part in zip(*last))
    if inverse is not None:
        state = tuple(part.index_select(1, inverse) for part in state)
    return nn.utils.rnn.PackedSequence(steps, sizes, order, inverse), state


def packed_gru(layer, x, state=None):
    assert not (layer.training and layer.dropout)
    steps, sizes, order, inverse = x
    if state is None:
        state = steps.new_zeros(len(layer.all_weights), sizes[0], layer.hidden_size)
    elif order is not None:
        state = state.index_select(1, order)
    last, directions = [], []
    for (input_weight, state_weight, input_bias, state_bias), hidden in zip(layer.all_weights, state):
        way = -1 if directions else 1
        outputs = []
        for step in F.linear(steps, input_weight, input_bias).split(sizes.tolist())[::way]:
            # The longest sequences come first, and those that have ended keep their state.
            live = len(step)
            x_reset, x_update, x_new = step.chunk(3, -1)
            state_reset, state_update, state_new = F.linear(hidden[:live], state_weight, state_bias).chunk(3, -1)
            new = torch.tanh(x_new + torch.sigmoid(x_reset + state_reset) * state_new)
            new_hidden = new + torch.sigmoid(x_update + state_update) * (hidden[:live] - new)
            hidden = torch.cat((new_hidden, hidden[live:]))
            outputs.append(new_hidden)
        last.append(hidden)
        directions.append(torch.cat(outputs[::way]))
        if len(directions) > layer.bidirectional:
            steps, directions = torch.cat(directions, -1), []
    state = torch.stack(last)
    if inverse is not None:
        state = state.index_select(1, inverse)
    return nn.utils.rnn.PackedSequence(steps, sizes, order, inverse), state


def scaled_dot_product_attention(q, k, v, is_causal=False, scale=None, enable_gqa=True):
    group = q.shape[-3] // k.shape[-3]
    k = k.repeat_interleave(group, -3)
    v = v.repeat_interleave(group, -3)
    return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, scale=scale)


def multihead_attention(layer, query, key, value, need_weights=True):
    assert layer.bias_k is None and not layer.add_zero_attn and not (layer.training and layer.dropout)
    order = (0, 2, 1, 3) if layer.batch_first else (1, 2, 0, 3)
    q, k, v = (
        F.linear(x, weight, bias).unflatten(-1, (layer.num_heads, -1)).permute(order)
        for x, weight, bias in zip((query, key, value), layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3))
    )
    weights = None
    if need_weights:
        weights = torch.softmax(q @ k.transpose(-1, -2) * layer.head_dim**-0.5, -1).mean(1)
    out = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    out = F.linear(out, layer.out_proj.weight, layer.out_proj.bias)
    return out if layer.batch_first else out.transpose(0, 1), weights
