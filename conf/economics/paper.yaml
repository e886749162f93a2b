# De Ridder, Pękalska and Duin's figures, for a server of 2002.
machine_cost: 10000  # a year
speed: 1.0e+7        # FLOPs a second
share: 0.25          # of its time that classifies
function_cost: 2.5   # FLOPs that exp, pow, sqrt or tanh is billed as
currency: €
