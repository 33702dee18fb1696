"""Clusters points that are spread over the ranks, with NumPy and no torch.

mpirun -n 2 python examples/numpy_kmeans.py
"""

import numpy as np

import collshim

TRUE_CENTRES = np.array([[-4.0, 0.0], [0.0, 4.0], [4.0, 0.0]])
POINTS_PER_CENTRE = 10_000

with collshim.init() as world:
    noise = np.random.default_rng(world.rank).normal(size=(POINTS_PER_CENTRE, *TRUE_CENTRES.shape))
    points = (TRUE_CENTRES + noise).reshape(-1, 2)

    centres = points[: len(TRUE_CENTRES)].copy()
    world.broadcast(centres, root=0)
    for _ in range(10):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        members = nearest[:, None] == np.arange(len(centres))
        sums, counts = members.T @ points, members.sum(axis=0)
        world.all_reduce(sums)
        world.all_reduce(counts)
        centres = sums / counts[:, None]

    if world.rank == 0:
        print(f"ranks: {world.size}, points: {counts.sum()}")
        print("centres:", (centres.round(1) + 0).tolist())
