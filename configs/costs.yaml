# A missed fault costs twenty false alarms, so the least risk lies in raising the alarm at p > 1/21.
about: synthetic; 5% of the rows are faults, and missing one costs 20
data:
  train: ../datasets/imbalance/parts.csv
  positive: fault

decision: [argmax, min-risk]
costs: {false_positive: 1, false_negative: 20}
metric: risk   # the mean cost of a row; lower is better
margin: 0.05
