# The study's first experiment: should chi-square or the weights choose the features?
#
# The label is `feature 0 or feature 3`; the other eight features are noise. The rows are synthetic,
# drawn with the class sizes and feature totals of the study's data. So the chi-square values equal
# the published ones, while the weights only come near them. original/lrone.yaml has the real file.
about: synthetic; the study's chi-square values, and weights near its own
data:
  train: ../datasets/lrone/train.txt   # relative to this file
  test: ../datasets/lrone/test.txt
  format: 0-1

solver: sgd   # the study's trainer
chi2: mass    # and its statistic

# A list is an axis of the grid: every combination is an arm.
selector: [none, chi2, weight-threshold, centered-weight]
keep: [1, 2]
bias: [off, on]
reweight: [none, balanced]

margin: 0.05   # the accuracy that fewer features may cost; 93 test rows cannot show 0.01
