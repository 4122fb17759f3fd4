def solution(x):
    shared = symmetric_memory.empty(x.shape, dtype=x.dtype, device=x.device)
    peers = symmetric_memory.rendezvous(shared, dist.group.WORLD)
    shared.copy_(x)
    peers.barrier()  # every rank has written
    total = x.new_zeros(x.shape)
    for rank in range(dist.get_world_size()):
        add_square(total, peers.get_buffer(rank, x.shape, x.dtype))
    peers.barrier()  # every rank has read
    return total
