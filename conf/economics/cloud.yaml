# One rented core today. These are assumptions, not measurements: edit them, or run `ecc calibrate`.
machine_cost: 350  # a year, at €0.04 an hour
speed: 5.0e+9      # FLOPs a second, for compiled code on one row at a time
share: 0.5         # of its time that classifies
function_cost: 20  # FLOPs that exp, pow, sqrt or tanh is billed as
currency: €
