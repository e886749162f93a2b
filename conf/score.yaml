# ecc score input=a-week-later.csv
# ecc score run=RUN_FOLDER input=new.csv against=OLD_FOLDER out=score.json

run: null             # a folder or a model's id; by default the choice of the latest verdict
store: null           # where to look for that verdict or id; by default where the latest was given
input: null           # labelled data, in any form that training reads
against: null         # another model, to compare with on the same rows
out: null             # a JSON file for the figures
label: null           # the column of labels, if it has another name than in training
group: null           # what keeps rows together, if it is not training's data.group
device: cpu
# Worked out from the file unless given:
range: null           # of pixel values
sep: null
decimal: null
dayfirst: null        # whether 01/02/2024 is in February
encoding: null
header: null
sheet: null
