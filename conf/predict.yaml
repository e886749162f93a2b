# ecc predict input=new.csv output=labels.csv
# ecc predict run=RUN_FOLDER input=new.xlsx output=labels.csv probabilities=true keep=id

run: null             # a folder or a model's id; by default the choice of the latest verdict
store: null           # where to look for that verdict or id; by default where the latest was given
input: null           # a file in any format that training reads, or a folder of images
output: null          # a CSV file, or TSV if it ends in .tsv
probabilities: false  # add a column p_CLASS for each class
rule: null            # a report's rule.json, in place of the rule that it was judged with
keep: []              # input columns to copy to the output
escape: true          # put ' before text that a spreadsheet would run as a formula
device: cpu
# Worked out from the file unless given:
range: null           # of pixel values
sep: null
decimal: null
dayfirst: null        # whether 01/02/2024 is in February
encoding: null
header: null
sheet: null
