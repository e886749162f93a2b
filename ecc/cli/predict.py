"""`ecc predict`."""

import ecc
from ecc.cli.config import Composer
from ecc.cli.overrides import Request
from ecc.cli.startup import load_torch
from ecc.cli.terminal import say
from ecc.errors import require


def main(request: Request, composer: Composer) -> int:
    config = composer.single(request.single())
    for key in ("run", "input", "output"):
        require(config[key], f"{key} is missing. Write: ecc predict run=FOLDER input=new.csv output=labels.csv")
    load_torch()
    for note in ecc.predict(**config).notes:
        say(note)
    return 0
