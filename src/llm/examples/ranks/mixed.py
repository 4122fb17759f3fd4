def solution(x):
    total = x.new_zeros(x.shape)
    add_square(total, x.contiguous())
    dist.all_reduce(total)
    return total
