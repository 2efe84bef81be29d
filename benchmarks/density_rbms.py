"""Train an rbms machine for density.py, in a Python that has rbms and PyTorch.

python density_rbms.py DATA.npz RATE SECONDS OUT.npz
"""

import sys
import time
from types import SimpleNamespace

import numpy as np
import torch
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.training.pcd import fit_batch_pcd

BATCH = 128


def main(data, rate, seconds, out):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = torch.from_numpy(np.load(data)["train"]).float()
    machine = BBRBM.init_parameters(100, SimpleNamespace(data=rows), "cpu", torch.float32)
    for parameter in machine.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimiser = torch.optim.SGD(machine.parameters(), float(rate), maximize=True)
    chains, weights = machine.init_chains(BATCH), torch.ones(BATCH)
    end = time.process_time() + float(seconds)
    with torch.no_grad():
        while time.process_time() < end:
            batch = rows[torch.randint(len(rows), (BATCH,))]
            optimiser.zero_grad(set_to_none=False)
            chains = fit_batch_pcd((batch, weights), chains, machine, 1, 1.0)[0]
            optimiser.step()
    parts = machine.weight_matrix, machine.vbias, machine.hbias
    np.savez(out, *(part.detach().numpy() for part in parts))


if __name__ == "__main__":
    main(*sys.argv[1:])
