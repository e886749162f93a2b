"""`ecc search`: the best model within the limits and the time. docs/search.md describes the method.

One process decides. To see how it picks the next trial, read these in order:

    loop.py         hands out tasks while there is time
    sharing.py      picks a budget (budgets.py), and a family's study within it
    studies.py      that study proposes the values, or promotes earlier ones
    time_budget.py  says how long the trial may take

Workers train. trials.py makes the values a learner (recipes.py), sizes it (caps.py, sizing.py, prefixes.py), trains it
and rates it (rating.py). interface.py sets all this up, and ends with the verdict.
"""
