# One row in twenty is a fault. A plain model is 95% accurate and finds few of them.
# Resampling and rescaling each mend that, and together they do not correct twice.
about: synthetic; 5% of the rows are faults
data:
  train: ../datasets/imbalance/parts.csv
  positive: fault

resample: [none, under, over, smote, easy-ensemble]
decision: [argmax, rescale]
metric: balanced_accuracy
repeats: 4
