# ecc calibrate machine_cost=900
# ecc evaluate economics=outputs/economics/local.yaml
# ecc calibrate target=uno cycles=52800
# ecc evaluate target=outputs/target/uno.yaml

out: null          # by default outputs/economics/local.yaml, or for a board outputs/target/BOARD.yaml
# This machine's prices:
machine_cost: 350  # a year, for the core that is measured
share: 0.5         # of its time that classifies
currency: €
# A board's timing:
cycles: null       # as the exported self-test printed them on the board
target: null       # by default the board that the model was judged on
run: null          # a folder or a model's id; by default the choice of the latest verdict
store: null        # where to look for that verdict or id
layout: auto       # if the export was given one
