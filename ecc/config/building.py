"""From a config to its learner."""

from ecc.config.configs import Config
from ecc.config.instantiating import instantiate
from ecc.errors import one_of, require
from ecc.learners import Augmented, Integer, Learner, Pipeline, Quantised
from ecc.learners.users.wrapping import as_learner


def learner_of(config: Config) -> Learner:
    learner = as_learner(instantiate(config["model"], "model"))
    if config["features"]:
        learner = Pipeline(instantiate(config["features"], "features"), learner)
    copies = Augmented.copies if config["augment"] is True else config["augment"] or 0
    require(isinstance(copies, int), f"augment={copies} must be a whole number of copies, true or false.")
    if copies or config["teacher"]:
        teacher = as_learner(instantiate(config["teacher"], "teacher")) if config["teacher"] else None
        learner = Augmented(learner, copies, teacher)
    one_of("arithmetic", config["arithmetic"], ["float", "int"])
    one_of("bits", config["bits"], [32, 8, 4, 2])
    if config["arithmetic"] == "int":
        return Integer(learner, min(config["bits"], 8))
    require(config["bits"] >= 8, f"bits={config['bits']} needs arithmetic=int. With floats, weights have 32 or 8 bits.")
    return Quantised(learner) if config["bits"] == 8 else learner
