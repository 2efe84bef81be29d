"""Marginals, log Z and draws: `infer` and `sample`, in `probabilities.py`.

`exact.py` answers by bucket elimination where that fits. Otherwise `sampling.py` runs `importance/`
and `parallel_tempering/` on the scheduler, by the rules in `policies.py`.
"""
