"""One step of each ZeRO stage on CPU. It knows nothing of collshim."""

import os

import deepspeed
import regression
import torch

deepspeed.init_distributed("gloo")
rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
for stage in (1, 2, 3):
    model = regression.network()
    engine, *_ = deepspeed.initialize(
        model=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=regression.LEARNING_RATE),
        config={
            "train_batch_size": regression.BATCH,
            "gradient_clipping": 0,
            "zero_allow_untested_optimizer": True,
            "zero_optimization": {
                "stage": stage,
                "reduce_bucket_size": 10_000,
                "stage3_param_persistence_threshold": 0,
            },
        },
    )
    engine.backward(regression.loss_of(engine, slice(rank, None, size)))
    engine.step()
    regression.assert_took_one_step(engine)
    os.write(1, f"stepped ZeRO {stage} on {size} ranks\n".encode())
