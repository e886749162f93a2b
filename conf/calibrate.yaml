# ecc calibrate machine_cost=900
# ecc evaluate economics=outputs/economics/local.yaml

out: outputs/economics/local.yaml
machine_cost: 350  # a year, for the core that is measured
share: 0.5         # of its time that classifies
currency: €
