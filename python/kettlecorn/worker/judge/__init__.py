"""The judge's workers: one holds a task's reference, and another runs a candidate. Both only measure and report."""


def warm_up() -> None:
    import kettlecorn.worker.judge.ranks.reference  # noqa: F401
    from kettlecorn.private_torch import collectives, dispatch
    from kettlecorn.worker.judge import candidate, cost, counts, extension, reference, warm  # noqa: F401

    dispatch.import_shape_functions()
    collectives.import_symmetric_memory()
    cost.warm_up()
    warm.run()
