"""The judge's workers: one holds a task's reference, and another runs a candidate. Both only measure and report."""


def warm_up() -> None:
    import kettlecorn.cpu
    import kettlecorn.worker.judge.ranks.reference
    from kettlecorn.private_torch import collectives, dispatch
    from kettlecorn.worker.judge import candidate, cost, counts, extension, reference  # noqa: F401

    dispatch.import_shape_functions()
    collectives.import_symmetric_memory()
    kettlecorn.cpu.warm_up()
    cost.warm_up()
