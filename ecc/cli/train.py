"""`ecc train`."""

from omegaconf import OmegaConf

from ecc.cli.config import Composer
from ecc.cli.overrides import Request
from ecc.cli.plan import plan
from ecc.cli.startup import load_torch
from ecc.errors import EccError


def main(request: Request, composer: Composer) -> int:
    rounds = plan(request, composer)
    if request.show:
        print("\n".join(OmegaConf.to_yaml(job.config) for jobs in rounds for job in jobs))
        return 0

    load_torch()
    from ecc.cli.launch import Launcher
    from ecc.cli.summary import show_run
    from ecc.cli.sweep import Sweep

    alone = not request.multirun and "experiment" not in request.axes and len(rounds[0]) == 1
    sweep = Sweep(Launcher(composer, request.hydra, rounds[0][0].config["device"]), alone)
    sweep.run(rounds)
    if not alone:
        return sweep.summarise()
    [entry] = sweep.entries
    assert entry.outcome
    if entry.outcome.kind == "failed" or not entry.slot or not (run := entry.slot.finished()):
        raise EccError(entry.outcome.detail)
    show_run(run, reused=entry.outcome.kind == "reused")
    return 0
